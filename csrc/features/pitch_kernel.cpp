#include <bit>

#include "features/pitch.h"
#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace samevoice {
namespace {

constexpr size_t kBlockFrames = 4800, kFramesAtOnce = 24;

size_t highest(const float* values, size_t count) {
  Floats peaks = load(values);
  for (size_t i = kLanes; i < count; i += kLanes) peaks = xsimd::max(peaks, load(values + i));
  const Floats peak(xsimd::reduce_max(peaks));
  size_t found = 0;
  for (size_t i = count; i > 0;) {
    const uint64_t mask = (load(values + (i -= kLanes)) == peak).mask();
    found = mask ? i + static_cast<size_t>(std::countr_zero(mask)) : found;
  }
  return found;
}

}  // namespace

template <InstructionSet Set>
void Pitch<Set>::measure(const PitchPlan& plan, std::span<const float> samples, Matrix<float> result) {
  const size_t half = divide_up(plan.frame_samples, 2), width = plan.cosines.padded_outputs;
  const size_t candidates = plan.combs.outputs;
  require(plan.sines.outputs == plan.cosines.outputs && candidates == plan.values.size() &&
              candidates % kWidestVector == 0,
          "the pitch tables do not fit each other");
  for_each_block(result.rows, kBlockFrames, [&](size_t first, size_t block) {
    Buffer<float> sums(kFramesAtOnce * half), differences(sums.size());
    Buffer<float> levels(kFramesAtOnce * width), imaginary(levels.size()), fits(kFramesAtOnce * candidates);
    for (size_t t = first; t < first + block; t += kFramesAtOnce) {
      const size_t count = std::min(kFramesAtOnce, first + block - t);
      for (size_t f = 0; f < count; ++f) {
        const float *front = &samples[(t + f) * plan.shift], *back = front + plan.frame_samples - 1;
        for (size_t i = 0; i < half; ++i) sums[f * half + i] = front[i] + *(back - i);
        for (size_t i = 0; i < half; ++i) differences[f * half + i] = front[i] - *(back - i);
      }
      Product<Set>::apply(plan.cosines, {sums.data(), count, half}, {levels.data(), count, width});
      Product<Set>::apply(plan.sines, {differences.data(), count, half}, {imaginary.data(), count, width});
      // The root of the magnitude keeps one strong formant from outvoting the other harmonics.
      for (size_t i = 0; i < count * width; i += kLanes) {
        const Floats a = load(&levels[i]), b = load(&imaginary[i]);
        store(&levels[i], xsimd::sqrt(xsimd::sqrt(a * a + b * b)));
      }
      Product<Set>::apply(plan.combs, {levels.data(), count, width}, {fits.data(), count, candidates});
      for (size_t f = 0; f < count; ++f) {
        const size_t best = highest(&fits[f * candidates], candidates);
        const Floats total =
            add_up(width / kLanes, [&](size_t i) { return load(&levels[f * width + i * kLanes]); });
        const float mean = xsimd::reduce_add(total) / static_cast<float>(plan.cosines.outputs);
        result[t + f][0] = plan.values[best], result[t + f][1] = fits[f * candidates + best] / (mean + 1e-9f);
      }
    }
  });
}

template struct Pitch<kTarget>;

}  // namespace samevoice
