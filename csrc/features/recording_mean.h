#pragma once

#include "runtime/dispatch.h"
#include "runtime/matrix.h"

namespace samevoice {

template <InstructionSet>
struct RecordingMean {
  // Subtracts the mean of the frames that are `counted` from all, and can divide by their deviation.
  static void subtract(Frames frames, std::span<const bool> counted, bool normalize_variance,
                       Matrix<float> result);
};

}  // namespace samevoice
