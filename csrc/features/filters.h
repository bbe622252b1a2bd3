// Linear filters along time, the same for each dimension. Past the ends, the first and last frames repeat.
#pragma once

#include "runtime/dispatch.h"
#include "runtime/matrix.h"

namespace samevoice {

template <InstructionSet>
struct Filters {
  // Applies each row of `taps`, centered, and sets the outputs side by side (that is how deltas are made):
  //   result[t][f·dims + d] = Σ_j taps[f][j] · frames[t + j - taps.columns / 2][d]
  static void apply_taps(Frames frames, Matrix<const float> taps, Matrix<float> result);

  // frames[t] += pole · frames[t - 1], in place: RASTA's feedback.
  static void apply_pole(Matrix<float> frames, float pole);
};

}  // namespace samevoice
