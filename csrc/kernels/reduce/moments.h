// Statistic::kMoments, of one channel of a volume. Each slice is a part.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

// Of the finite values. The sums are doubles, since the spread may be tiny beside the mean.
struct Moments {
  double count, sum, squares;
  float least, most;

  AF_INLINE static Moments of_nothing() { return {0, 0, 0, __builtin_inff(), -__builtin_inff()}; }
  AF_INLINE void add(const Moments& other) {
    count += other.count, sum += other.sum, squares += other.squares;
    least = lesser(other.least, least), most = greater(other.most, most);
  }
};

AF_INLINE bool takes_moments(const PackedPass& pass) {
  return pass.measurement.statistic == Statistic::kMoments;
}

AF_INLINE Moments* moments_of_slices(const PackedPass& pass) {
  return static_cast<Moments*>(pass.out.data);
}

// Joins the slices, and calls put(index, number) for all of the table that `MeasuredLine` reads.
template <class Put>
AF_INLINE void join_moments(const PackedPass& pass, Put put) {
  Moments all = Moments::of_nothing();
  for (int part = 0; part < pass.parts; ++part) all.add(moments_of_slices(pass)[part]);
  if (all.count == 0) all = {1, 0, 0, 0, 0};
  const double mean = quotient(all.sum, all.count);
  const float variance = float(quotient(all.squares, all.count) - mean * mean);
  const float range = all.most - all.least;
  const float spread = range > 0 && variance > 0 ? square_root(variance) : 0;
  const auto inverse = [](float x) { return x >= 0x1p-126f ? quotient(1.0f, x) : 0; };
  const auto line = [&](int use, float origin, float slope, float offset, float low, float high) {
    const int first = use * MeasuredLine::kNumbers;
    put(first, origin), put(first + 1, slope), put(first + 2, offset);
    put(first + 3, low), put(first + 4, high);
  };
  const float any = __builtin_inff();
  line(MeasuredLine::kToUnit, all.least, inverse(range), 0, 0, 1);
  line(MeasuredLine::kFromUnit, 0, range, all.least, -any, any);
  line(MeasuredLine::kToStandard, float(mean), inverse(spread), 0, -any, any);
  line(MeasuredLine::kFromStandard, 0, spread, float(mean), -any, any);
  line(MeasuredLine::kFromStandardWithinRange, 0, spread, float(mean), all.least, all.most);
}

AF_DECLARE_SIMD(void tally_slice(const PackedPass& pass, int part))

cuda::Kernel tally_slices_cuda_kernel();
cuda::Kernel join_moments_cuda_kernel();

}  // namespace augfuse
