// The box-car filter by running sums: one frame enters and one leaves, whatever the window's length.
//
// Dimensions lie across the lanes. The sums are float64 and start afresh in each block, so they do not drift.
#include "features/sliding_mean.h"
#include "features/window.h"
#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace samevoice {
namespace {

using Doubles = xsimd::batch<double>;
constexpr size_t kBlockFrames = 16384;
constexpr double kVarianceFloor = 1e-10;

// Rows are read and written in whole vectors that run on into the next row. Only at the very end, where there
// is no next row, does a vector go through a copy.
XSIMD_INLINE Doubles read(const float* source, const float* end) {
  if (end - source >= std::ptrdiff_t{Doubles::size}) [[likely]]
    return Doubles::load_unaligned(source);
  float copy[Doubles::size] = {};
  std::copy(source, end, copy);
  return Doubles::load_unaligned(copy);
}

XSIMD_INLINE void write(Doubles values, float* target, float* end) {
  if (end - target >= std::ptrdiff_t{Doubles::size}) [[likely]]
    return values.store_unaligned(target);
  float copy[Doubles::size];
  values.store_unaligned(copy);
  std::copy_n(copy, end - target, target);
}

template <bool NormalizeVariance>
void subtract_block(Frames frames, SlidingWindow window, size_t first, Matrix<float> result) {
  const size_t vectors = divide_up(frames.columns, Doubles::size);
  const float* const input_end = frames[frames.rows];
  const auto input = [&](size_t t, size_t v) { return read(frames[t] + v * Doubles::size, input_end); };
  const Doubles share(1.0 / static_cast<double>(window.length));
  Buffer<Doubles> sum_buffer(2 * vectors, 0.0);
  Doubles *const sums = sum_buffer.data(), *const squares = sums + vectors;

  size_t start = window.start(first);
  for (size_t t = start; t < start + window.length; ++t) {
    for (size_t v = 0; v < vectors; ++v) {
      const Doubles x = input(t, v);
      sums[v] += x, squares[v] += x * x;
    }
  }
  for (size_t t = 0; t < result.rows; ++t) {
    const bool moves = window.start(first + t) > start;
    for (size_t v = 0; v < vectors; ++v) {
      if (moves) {
        const Doubles entering = input(start + window.length, v), leaving = input(start, v);
        sums[v] += entering - leaving;
        if constexpr (NormalizeVariance) squares[v] += (entering - leaving) * (entering + leaving);
      }
      const Doubles mean = sums[v] * share;
      Doubles value = input(first + t, v) - mean;
      if constexpr (NormalizeVariance) {
        value /= xsimd::sqrt(xsimd::max(squares[v] * share - mean * mean, Doubles(kVarianceFloor)));
      }
      write(value, result[t] + v * Doubles::size, result[result.rows]);
    }
    start += moves;
  }
  // NaN and infinity never leave a running sum, so one look at the end finds them.
  require(std::all_of(sums, sums + vectors, [](Doubles sum) { return xsimd::all(xsimd::isfinite(sum)); }),
          "the features hold NaN or infinity between frames ", window.start(first), " and ",
          start + window.length);
}

}  // namespace

template <InstructionSet Set>
void SlidingMean<Set>::subtract(Frames frames, size_t length, bool normalize_variance, Matrix<float> result) {
  const SlidingWindow window(length, frames.rows);
  const auto subtract = normalize_variance ? subtract_block<true> : subtract_block<false>;
  for_each_block(frames.rows, std::max(kBlockFrames, 8 * window.length), [&](size_t first, size_t count) {
    subtract(frames, window, first, result.slice(first, count));
  });
}

template struct SlidingMean<kTarget>;

}  // namespace samevoice
