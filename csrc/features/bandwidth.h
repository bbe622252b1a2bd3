// What tells telephone speech that was saved at a higher sample rate from speech with a real high band.
#pragma once

#include "features/mfcc.h"

namespace samevoice {

// The columns of `measures`.
enum BandMeasure { kHighBand, kTotal, kLowDetail, kMirrorDetail, kSharedDetail, kTopBand, kBandMeasures };

template <InstructionSet>
struct Bandwidth {
  // For each frame: the log power in the plan's first filter, the log energy, and the three products of the
  // spectrum's fine detail at f and at 8 kHz - f, for f from 500 to 3000 Hz. Repeating or interpolating the
  // samples of a call makes those two alike; in speech they are unrelated. Last comes the log power from 6.5
  // to 7.5 kHz. `mirror` is the bin of 8 kHz, or 0 to leave these four at 0.
  static void measure(const MfccPlan& plan, std::span<const float> samples, size_t mirror,
                      Matrix<float> measures);
};

}  // namespace samevoice
