// Plain loops along a frame, which the compiler vectorizes. The sums are float64.
#include <cmath>

#include "features/recording_mean.h"
#include "runtime/error.h"
#include "runtime/simd.h"

namespace samevoice {

template <InstructionSet Set>
void RecordingMean<Set>::subtract(Frames frames, std::span<const bool> counted, bool normalize_variance,
                                  Matrix<float> result) {
  constexpr double kVarianceFloor = 1e-10;
  const size_t dims = frames.columns;
  require(counted.size() == frames.rows, "there are ", counted.size(), " flags for ", frames.rows, " frames");
  const auto count = static_cast<double>(std::ranges::count(counted, true));
  require(count > 0, "speech must mark at least one frame");

  std::vector<double> means(dims), squares(dims);
  for (size_t t = 0; t < frames.rows; ++t) {
    // NaN survives a weight of 0, so the means show it wherever it is.
    const double weight = counted[t] / count;
    for (size_t d = 0; d < dims; ++d) means[d] += weight * frames[t][d];
  }
  for (size_t t = 0; normalize_variance && t < frames.rows; ++t) {
    if (!counted[t]) continue;
    for (size_t d = 0; d < dims; ++d) squares[d] += (frames[t][d] - means[d]) * (frames[t][d] - means[d]);
  }
  std::vector<double> scales(dims, 1);
  for (size_t d = 0; d < dims; ++d) {
    for (size_t t = 0; !std::isfinite(means[d]) && t < frames.rows; ++t) {
      require(std::isfinite(frames[t][d]), "frame ", t, " of the features holds NaN or infinity");
    }
    if (normalize_variance) scales[d] /= std::sqrt(std::max(squares[d] / count, kVarianceFloor));
  }
  for (size_t t = 0; t < frames.rows; ++t) {
    for (size_t d = 0; d < dims; ++d)
      result[t][d] = static_cast<float>((frames[t][d] - means[d]) * scales[d]);
  }
}

template struct RecordingMean<kTarget>;

}  // namespace samevoice
