// The comb of harmonics that fits each frame best. python/samevoice/features/pitch.py makes the tables.
#pragma once

#include "backend/linear.h"

namespace samevoice {

struct PitchPlan {
  size_t frame_samples, shift;
  // (first half of a frame, frequencies). Around a frame's middle, cosines are even and sines odd, so each
  // takes only the sums, or the differences, of mirrored samples.
  Linear cosines, sines;
  Linear combs;               // (frequencies, candidates), with the frequencies padded as the cosines' are
  std::vector<float> values;  // (candidates,): what each is reported as
};

template <InstructionSet>
struct Pitch {
  // Fills a row for each frame: the best candidate's value, and its fit over the spectrum's mean level.
  static void measure(const PitchPlan& plan, std::span<const float> samples, Matrix<float> result);
};

}  // namespace samevoice
