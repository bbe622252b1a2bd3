// In the flat array, the same dimension of the next frame is `dims` further on. So a filter runs over whole
// vectors of that array, whatever the width of a frame.
#include "features/filters.h"
#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace samevoice {
namespace {

constexpr size_t kBlockFrames = 16384, kCachedFrames = 256;
constexpr size_t kTileVectors = 8, kTile = kTileVectors * kLanes;

void filter_flat(const float* input, size_t dims, std::span<const float> taps, size_t count, float* output) {
  for (size_t i = 0; i < count; i += kTile) {
    Floats sums[1][kTileVectors];
    std::ranges::fill(sums[0], 0.f);
    multiply_add<1>({taps.data()}, input + i, dims, taps.size(), sums);
    SAMEVOICE_UNROLL
    for (size_t v = 0; v < kTileVectors; ++v) store(output + i + v * kLanes, sums[0][v]);
  }
}

}  // namespace

template <InstructionSet Set>
void Filters<Set>::apply_taps(Frames frames, Matrix<const float> taps, Matrix<float> result) {
  require(taps.columns > 0, "a filter needs at least one tap");
  const size_t dims = frames.columns, before = taps.columns / 2;
  for_each_block(frames.rows, kBlockFrames, [&](size_t first, size_t total) {
    const size_t most = std::min(total, kCachedFrames);
    Buffer<float> input((most + taps.columns) * dims + kTile), output(most * dims + kTile);
    for (size_t start = first; start < first + total; start += kCachedFrames) {
      const size_t count = std::min(kCachedFrames, frames.rows - start);
      for (size_t t = 0; t < count + taps.columns - 1; ++t) {
        const size_t source = std::clamp(start + t, before, before + frames.rows - 1) - before;
        std::copy_n(frames[source], dims, &input[t * dims]);
      }
      for (size_t f = 0; f < taps.rows; ++f) {
        filter_flat(input.data(), dims, taps.slice(f, 1).flat(), count * dims, output.data());
        for (size_t t = 0; t < count; ++t) std::copy_n(&output[t * dims], dims, result[start + t] + f * dims);
      }
    }
  });
}

template <InstructionSet Set>
void Filters<Set>::apply_pole(Matrix<float> frames, float pole) {
  for (size_t t = 1; t < frames.rows; ++t) {
    for (size_t d = 0; d < frames.columns; ++d) frames[t][d] += pole * frames[t - 1][d];
  }
}

template struct Filters<kTarget>;

}  // namespace samevoice
