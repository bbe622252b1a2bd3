#include "features/clipping.h"

#include <cmath>
#include <functional>

#include "runtime/error.h"

namespace samevoice {
namespace {

// The extremes are those that this share of the frames reach, and at least so many, since clicks are fewer.
constexpr double kExtremeShare = 0.04;
constexpr size_t kFewestExtremeFrames = 4;

}  // namespace

float clipped_share(Frames peaks) {
  require(peaks.columns == kPeakMeasures, "expected ", +kPeakMeasures, " measures, not ", peaks.columns);
  require(std::ranges::all_of(peaks.flat(), [](float value) { return std::isfinite(value); }),
          "the audio holds NaN or infinity");
  if (peaks.rows <= kFewestExtremeFrames) return 0;
  const auto frames = static_cast<double>(peaks.rows);
  const size_t rank = std::max(kFewestExtremeFrames, static_cast<size_t>(kExtremeShare * frames));
  const auto extreme = [&](Peak column, auto order) {
    std::vector<float> values(peaks.rows);
    for (size_t t = 0; t < peaks.rows; ++t) values[t] = peaks[t][column];
    std::ranges::nth_element(values, values.begin() + static_cast<std::ptrdiff_t>(rank), order);
    return values[rank];
  };
  const float high = extreme(kHighest, std::greater()), low = extreme(kLowest, std::less());
  const float margin = kNearShare * (high - low);
  double near = 0;
  for (size_t t = 0; t < peaks.rows; ++t) {
    near += std::abs(peaks[t][kHighest] - high) < margin ? peaks[t][kNearHighest] : 0;
    near += std::abs(peaks[t][kLowest] - low) < margin ? peaks[t][kNearLowest] : 0;
  }
  return static_cast<float>(near / frames);
}

}  // namespace samevoice
