// Ranks by counting. For a few hundred frames, vector comparisons beat keeping the window sorted.
#include "features/warping.h"
#include "features/window.h"
#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace samevoice {

template <InstructionSet Set>
void Warping<Set>::apply(Frames frames, std::span<const float> quantiles, Matrix<float> result) {
  constexpr size_t kBlockFrames = 2048;
  const SlidingWindow window(divide_up(quantiles.size(), 2), frames.rows);
  for_each_block(frames.rows, kBlockFrames, [&](size_t first, size_t count) {
    const size_t origin = window.start(first);
    std::vector<float> column(window.start(first + count - 1) + window.length - origin);
    for (size_t d = 0; d < frames.columns; ++d) {
      for (size_t i = 0; i < column.size(); ++i) column[i] = frames[origin + i][d];
      for (size_t t = first; t < first + count; ++t) {
        const float value = column[t - origin], *others = &column[window.start(t) - origin];
        int half_ranks = 0;
        for (size_t i = 0; i < window.length; ++i) half_ranks += (others[i] < value) + (others[i] <= value);
        require(half_ranks > 0, "frame ", t, " of the features holds NaN");
        result[t][d] = quantiles[half_ranks - 1];
      }
    }
  });
}

template struct Warping<kTarget>;

}  // namespace samevoice
