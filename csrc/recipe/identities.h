// What tells one sample's draws from another's.
#pragma once

#include "core/tensor.h"

namespace augfuse {

// Each has one entry, or one per sample. Without `ids`, a sample's place in the batch stands in.
struct Identities {
  std::optional<std::vector<int64_t>> ids;
  std::vector<int64_t> epochs = {0}, views = {0};

  // Reads one integer, or a vector of them.
  static void append(std::vector<int64_t>& values, const Tensor& tensor, std::string_view name);
  int64_t id_of(int64_t sample) const { return ids ? entry(*ids, sample) : sample; }
  int64_t epoch_of(int64_t sample) const { return entry(epochs, sample); }
  void require_samples(int64_t samples) const;
  // The key of all of a sample's random streams. Saved runs rely on it never changing. Each view
  // may be cut into `parts` views of their own.
  uint64_t key(uint64_t seed, int64_t sample, int parts = 1, int part = 0) const;

  static int64_t entry(const std::vector<int64_t>& values, int64_t sample) {
    return values[values.size() > 1 ? sample : 0];
  }
};

}  // namespace augfuse
