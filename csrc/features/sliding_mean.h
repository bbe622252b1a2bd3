#pragma once

#include "runtime/dispatch.h"
#include "runtime/matrix.h"

namespace samevoice {

template <InstructionSet>
struct SlidingMean {
  // Subtracts from each frame the mean of the `window` frames around it, and divides by their standard
  // deviation if asked to.
  static void subtract(Frames frames, size_t window, bool normalize_variance, Matrix<float> result);
};

}  // namespace samevoice
