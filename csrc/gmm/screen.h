// A large mixture in 16-bit codes, which estimate a frame's costs in half the time.
//
// With y the centered frame in units of the data's deviation,
//
//   cost[k] = offset[k] + Σ_d usual[d] · y[d]² + Σ_d (a[k][d] · y[d] + b[k][d] · (y[d]² - 1) / 2)
//
// Only the last sum is in codes. Its error grows with the lengths of its two vectors, so what the components
// have in common is kept out of it.
#pragma once

#include "runtime/codes.h"

namespace samevoice {

struct GmmParameters;
struct Mixture;

struct Screen {
  // Smaller mixtures gain less than 1.4 times, since the work around the product stays.
  static bool pays(size_t size, size_t dims) { return kCodesAreFaster && size >= 1024 && dims >= 48; }

  Screen(const Mixture& mixture, const GmmParameters& parameters);

  std::vector<float> units, usual;      // (dims,): 1 / deviation, and the usual weight of y²
  std::vector<float> offsets;           // (groups, kGroup)
  std::vector<float> steps, log_steps;  // (groups,); the logarithm is to base 2
  std::vector<CodePair> codes;          // (groups, dims, kGroup): a and b
  // The exact coefficients again, a row for each component, to rescore one frame at a time.
  size_t padded_dims;
  Buffer<float> rows;  // (components, [scales, shifts], padded_dims)
};

}  // namespace samevoice
