// Overdriven audio has flat tops. Its distortion is the same for every voice, so strangers sound alike.
#pragma once

#include "runtime/dispatch.h"
#include "runtime/matrix.h"

namespace samevoice {

// The columns of `peaks`: a frame's extreme samples, and the share of its samples that lie near each.
enum Peak { kHighest, kLowest, kNearHighest, kNearLowest, kPeakMeasures };

// What counts as near, as a share of the whole swing. Resampling or coding blurs flat tops by about this
// much.
constexpr float kNearShare = 0.06f;

template <InstructionSet>
struct Peaks {
  // Fills a row for each `shift` samples.
  static void measure(std::span<const float> samples, size_t shift, Matrix<float> peaks);
};

// The share of the samples in these frames that lie at the extremes of them all. A click is no extreme.
float clipped_share(Frames peaks);

}  // namespace samevoice
