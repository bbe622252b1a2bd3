#pragma once

#include "runtime/dispatch.h"
#include "runtime/matrix.h"

namespace samevoice {

template <InstructionSet>
struct Warping {
  // Replaces each value by quantiles[2·smaller + equal - 1], counting within the window around its frame.
  // A window of W frames has 2W - 1 quantiles, since ties give half ranks.
  static void apply(Frames frames, std::span<const float> quantiles, Matrix<float> result);
};

}  // namespace samevoice
