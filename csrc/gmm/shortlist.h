#pragma once

#include "gmm/mixture.h"

namespace samevoice {

template <InstructionSet>
struct Shortlist {
  // Fills row t of `components` with the likeliest components of frame `first + t`, best first, and the same
  // row of `costs`, unless that is null, with their costs, less what all share. Costs within 2^-16 of each
  // other count as equal.
  static void compute(const Mixture& mixture, Frames frames, size_t first, Matrix<int32_t> components,
                      float* costs);
};

}  // namespace samevoice
