// The inner loop of every Gaussian kernel: the costs of a few components for a panel of frames.
//
// Frames lie across the lanes and parameters are broadcast. Callers reduce each tile while it is still in
// registers, so nothing holds frames × components.
#pragma once

#include <bit>
#include <limits>
#include <numbers>

#include "gmm/mixture.h"
#include "runtime/error.h"
#include "runtime/transpose.h"

namespace samevoice {
inline namespace SAMEVOICE_TARGET {

constexpr float kLargestCost = std::numeric_limits<float>::max();

class Panel {
 public:
  // Half of the registers hold costs; the rest hold frames, parameters and differences.
  static constexpr size_t kVectors = kRegisters / 2 / Mixture::kGroup;
  static constexpr size_t kFrames = kVectors * kLanes;
  using Costs = Floats[kVectors][Mixture::kGroup];

  explicit Panel(const Mixture& mixture)
      : mixture_(mixture), columns_(round_up(mixture.dims, kLanes) * kVectors) {}

  // Takes kFrames frames, from `first` on. Past the end, the last one repeats.
  void read(Frames frames, size_t first) {
    first_ = first, last_ = frames.rows - 1;
    for (size_t v = 0; v < kVectors; ++v) {
      load_columns(frames.flat(), first + v * kLanes, frames.columns, frames.columns, &columns_[v], kVectors);
    }
    for (size_t d = 0; d < mixture_.dims; ++d) {
      for (size_t v = 0; v < kVectors; ++v) columns_[d * kVectors + v] -= mixture_.center[d];
    }
  }

  // Dimension d of vector v's frames, centered.
  Floats column(size_t d, size_t v) const { return columns_[d * kVectors + v]; }

  // The costs of the group that starts at component k.
  XSIMD_INLINE void compute(size_t k, Costs& costs) const {
    SAMEVOICE_UNROLL
    for (size_t c = 0; c < Mixture::kGroup; ++c) {
      SAMEVOICE_UNROLL
      for (size_t v = 0; v < kVectors; ++v) costs[v][c] = mixture_.offsets[k + c];
    }
    const float* pair = &mixture_.coefficients[k * mixture_.dims * 2];
    const Floats *x = columns_.data(), *end = x + mixture_.dims * kVectors;
    do {
      SAMEVOICE_UNROLL
      for (size_t c = 0; c < Mixture::kGroup; ++c, pair += 2) {
        const Floats scale(pair[0]), shift(pair[1]);
        SAMEVOICE_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          const Floats distance = xsimd::fms(x[v], scale, shift);
          costs[v][c] = xsimd::fma(distance, distance, costs[v][c]);
        }
      }
    } while ((x += kVectors) != end);
  }

  // A frame that holds NaN or infinity has no finite cost, so checking the lowest checks the input.
  void require_finite(Floats lowest, size_t v) const {
    const uint64_t finite = (lowest < kLargestCost).mask();
    const size_t lane = std::countr_one(finite);
    require(lane >= kLanes, "frame ", std::min(first_ + v * kLanes + lane, last_),
            " of the features holds NaN, infinity or a value too large to square");
  }

  // log p(x), given Σ_k 2^(reference - cost[k]).
  Floats log_likelihood(Floats reference, Floats total) const {
    return xsimd::log(total) +
           xsimd::fnma(reference, Floats(std::numbers::ln2_v<float>), Floats(mixture_.log_peak));
  }

 private:
  const Mixture& mixture_;
  Buffer<Floats> columns_;  // (dims, kVectors)
  size_t first_ = 0, last_ = 0;
};

XSIMD_INLINE Floats lowest_of(const Floats (&costs)[Mixture::kGroup]) {
  return xsimd::min(xsimd::min(costs[0], costs[1]), xsimd::min(costs[2], costs[3]));
}

}  // namespace SAMEVOICE_TARGET
}  // namespace samevoice
