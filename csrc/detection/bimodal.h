#pragma once

#include "runtime/dispatch.h"
#include "runtime/matrix.h"

namespace samevoice {

template <InstructionSet>
struct Bimodal {
  // Fits two Gaussians to each column of `scores` (windows, targets), and gives the higher of the two means.
  static void upper_means(Matrix<const float> scores, size_t iterations, std::span<float> result);
};

}  // namespace samevoice
