// Random shares of a whole.
#pragma once

#include "core/random.h"

namespace augfuse {

// The logarithm of a number from the gamma distribution, by Marsaglia and Tsang's method (2000).
// The number itself underflows for a small shape.
inline double log_of_gamma(RandomStream& random, double shape) {
  const double boost = std::log(1 - random.next()) / shape, d = shape + 2.0 / 3;
  while (true) {
    const double z = random.normal(), root = 1 + z / std::sqrt(9 * d), v = root * root * root;
    if (v > 0 && std::log(1 - random.next()) <= z * z / 2 + d * (1 - v + std::log(v))) {
      return std::log(d * v) + boost;
    }
  }
}

inline double symmetric_beta(RandomStream& random, double alpha) {
  const double first = log_of_gamma(random, alpha), second = log_of_gamma(random, alpha);
  return 1 / (1 + std::exp(second - first));
}

}  // namespace augfuse
