// The fill of a pass's last map, as its operations leave it. It is worked out for one row, which
// is then copied wherever no image shows.
#pragma once

#include "cpu/kernel.h"

namespace augfuse {

class FillRow {
 public:
  // The operations must not read positions. `run` runs a pass that has no maps.
  FillRow(const PackedPass& pass, const Tables& tables, cpu::Kernel* run);
  FillRow(const FillRow&) = delete;
  ~FillRow();

  void copy_to(const Rect& rect) const;

 private:
  const Image out_;
  const bool is_packed_;
  uint64_t* const memory_;  // not a vector, whose code the kernels may not share
  Image row_;
};

}  // namespace augfuse
