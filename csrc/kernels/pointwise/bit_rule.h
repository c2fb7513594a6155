// Many byte tables only invert, mask or shift, which takes far fewer instructions than a look-up.
#pragma once

#include "cpu/runs.h"
#include "cpu/vectors.h"

namespace augfuse::AUGFUSE_SIMD {

// ((x ^ flip) & keep) + add - subtract, saturating. B is a byte or a vector of them.
template <class B>
struct BitRule {
  B flip, keep, add, subtract;

  AF_INLINE B operator()(B x) const {
    const B raised = lesser<B>((x ^ flip) & keep, ~add) + add;
    return greater(raised, subtract) - subtract;
  }
};

// Returns whether a rule gives the table.
inline bool find_rule(const uint8_t* table, BitRule<uint8_t>& rule) {
  const uint8_t flip = table[0] > table[255] ? 255 : 0, low = table[flip], high = table[255 - flip];
  const BitRule<uint8_t> candidates[] = {
      {flip, high, 0, 0}, {flip, 255, low, uint8_t(255 - high)}, {0, 0, low, 0}};
  for (const BitRule<uint8_t> candidate : candidates) {
    uint8_t misses = 0;
    for (int x = 0; x < 256; ++x) misses |= candidate(uint8_t(x)) ^ table[x];
    rule = candidate;
    if (!misses) return true;
  }
  return false;
}

// Element i follows rule i % N.
template <int N>
class RuleRuns {
 public:
  explicit RuleRuns(const BitRule<uint8_t>* rules) {
    for (int i = 0; i < N * kBytes; ++i) {
      BitRule<Bytes>& wide = wide_[i / kBytes];
      const BitRule<uint8_t> rule = rules_[i % N] = rules[i % N];
      wide.flip[i % kBytes] = rule.flip, wide.keep[i % kBytes] = rule.keep;
      wide.add[i % kBytes] = rule.add, wide.subtract[i % kBytes] = rule.subtract;
    }
  }

  // `to` may be `from`.
  void apply(const uint8_t* from, uint8_t* to, int64_t count) const {
    const RuleRuns own = *this;
    int64_t at = 0;
    for (; at + N * kBytes <= count; at += N * kBytes) {
      AF_UNROLL
      for (int v = 0; v < N; ++v)
        store(to + at + v * kBytes, own.wide_[v](load<Bytes>(from + at + v * kBytes)));
    }
    for (; at < count; ++at) to[at] = own.rules_[at % N](from[at]);
  }

 private:
  static constexpr int kBytes = sizeof(Floats);
  using Bytes = Vector<uint8_t, kBytes>;

  BitRule<Bytes> wide_[N];
  BitRule<uint8_t> rules_[N];
};

}  // namespace augfuse::AUGFUSE_SIMD
