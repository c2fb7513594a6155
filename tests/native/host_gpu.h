// Runs the CUDA launch plan and kernel bodies on the host, in shuffled thread order.
#pragma once

#include <memory>

#include "core/context.h"

namespace augfuse::testing {

class HostGpu final : public Gpu {
 public:
  HostGpu();
  void* stream() const override { return nullptr; }
  void* scratch(size_t bytes) override;
  const void* upload(std::span<const std::byte> bytes) override;

  // Of intermediates, rather than outputs.
  int64_t scratch_bytes_written() const;

 private:
  std::vector<std::unique_ptr<void, void (*)(void*)>> memory_;
  std::vector<std::span<const std::byte>> ranges_;
};

struct HostCounters {
  int64_t uploads = 0, launches = 0, waits = 0;
  int64_t bytes_written = 0, wide_bytes_written = 0;  // wide: by stores of 4 bytes or more
};

// Totals for the calling thread. A launch that writes any byte twice throws.
HostCounters& host_counters();

}  // namespace augfuse::testing
