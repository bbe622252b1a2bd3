#include "features/clipping.h"
#include "runtime/error.h"
#include "runtime/simd.h"

namespace samevoice {

template <InstructionSet Set>
void Peaks<Set>::measure(std::span<const float> samples, size_t shift, Matrix<float> peaks) {
  require(shift > 0 && peaks.rows <= samples.size() / shift, "there are too few samples for ", peaks.rows,
          " frames of ", shift);
  const size_t counted = shift - shift % kWidestVector;  // The same samples on every instruction set.
  std::ranges::fill(peaks.flat(), 0.f);
  for (size_t t = 0; t < peaks.rows && counted > 0; ++t) {
    const float* frame = &samples[t * shift];
    Floats highs = load(frame), lows = highs, near_high(0), near_low(0);
    for (size_t i = 0; i < counted; i += kLanes)
      highs = xsimd::max(highs, load(frame + i)), lows = xsimd::min(lows, load(frame + i));
    const float high = xsimd::reduce_max(highs), low = xsimd::reduce_min(lows);
    const float margin = kNearShare * (high - low);
    for (size_t i = 0; i < counted; i += kLanes) {
      near_high += xsimd::select(load(frame + i) > high - margin, Floats(1), Floats(0));
      near_low += xsimd::select(load(frame + i) < low + margin, Floats(1), Floats(0));
    }
    peaks[t][kHighest] = high, peaks[t][kLowest] = low;
    peaks[t][kNearHighest] = xsimd::reduce_add(near_high) / static_cast<float>(counted);
    peaks[t][kNearLowest] = xsimd::reduce_add(near_low) / static_cast<float>(counted);
  }
}

template struct Peaks<kTarget>;

}  // namespace samevoice
