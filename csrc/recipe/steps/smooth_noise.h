// White noise under a Gaussian blur, drawn on a lattice and not at every pixel. A B-spline through
// its nodes has the same spread and smoothness, also near the image's edges.
#pragma once

#include "core/map.h"
#include "core/random.h"

namespace augfuse {

struct NoiseBlur {
  double sigma;
  // If so, the blur repeats the outer pixels, and runs over the noise of x with that of y below it,
  // as Albumentations' does. If not, it reflects each.
  bool repeats_edges;
  bool is_shared;  // by both axes
};

double spacing_for_noise(double sigma);
// Sets the nodes of a lattice of that spacing. `deviations` are the noise's, before the blur.
void displace_by_noise(Map& lattice, RandomStream& random, NoiseBlur blur, Point deviations);

// Of the Gaussian that leaves as much noise as one that is cut to so many taps.
double sigma_within(double sigma, int taps);
// The largest magnitude among so many standard normal numbers.
double largest_normal(RandomStream& random, double count);

}  // namespace augfuse
