// The inner loop of every Gaussian kernel: the costs of a few components for a tile of frames.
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

class FrameTile {
 public:
  // Half of the registers hold costs; the rest hold frames, parameters and differences.
  static constexpr size_t kVectors = kRegisters / 2 / Mixture::kGroup;
  static constexpr size_t kFrames = kVectors * kLanes;
  template <size_t Vectors>
  using Costs = Floats[Vectors][Mixture::kGroup];

  explicit FrameTile(const Mixture& mixture)
      : mixture_(mixture),
        columns_(round_up(mixture.dims, kLanes) * kVectors),
        varying_(mixture.varying.size() * kVectors) {}

  // Takes up to kFrames frames, from `first` on, and calls `job` with the number of vectors that they fill,
  // as a compile-time constant. So a short call pays for one vector, not for a whole tile. In the last
  // vector, the last frame repeats.
  template <class Job>
  void read(Frames frames, size_t first, Job&& job) {
    first_ = first, last_ = frames.rows - 1;
    const size_t vectors = std::min(kVectors, divide_up(frames.rows - first, kLanes));
    for (size_t v = 0; v < vectors; ++v) {
      load_columns(frames.flat(), first + v * kLanes, frames.columns, frames.columns, &columns_[v], kVectors);
      for (size_t d = 0; d < mixture_.dims; ++d) columns_[d * kVectors + v] -= mixture_.center[d];
      for (size_t i = 0; i < mixture_.varying.size(); ++i)
        varying_[i * kVectors + v] = column(mixture_.varying[i], v);
      shared_costs_[v] = 0;
      for (const auto& [d, scale, shift] : mixture_.shared) {
        const Floats distance = column(d, v) * scale - shift;
        shared_costs_[v] += distance * distance;
      }
    }
    with_constant<kVectors>(vectors, job);
  }

  // Dimension d of vector v's frames, centered.
  Floats column(size_t d, size_t v) const { return columns_[d * kVectors + v]; }

  // The costs of the group that starts at component k.
  template <size_t Vectors>
  XSIMD_INLINE void compute(size_t k, Costs<Vectors>& costs) const {
    SAMEVOICE_UNROLL
    for (size_t c = 0; c < Mixture::kGroup; ++c) {
      SAMEVOICE_UNROLL
      for (size_t v = 0; v < Vectors; ++v) costs[v][c] = mixture_.offsets[k + c];
    }
    const float* pair = &mixture_.coefficients[k * mixture_.varying.size() * 2];
    const Floats *x = varying_.data(), *end = x + varying_.size();
    do {
      SAMEVOICE_UNROLL
      for (size_t c = 0; c < Mixture::kGroup; ++c, pair += 2) {
        const Floats scale(pair[0]), shift(pair[1]);
        SAMEVOICE_UNROLL
        for (size_t v = 0; v < Vectors; ++v) {
          const Floats distance = xsimd::fms(x[v], scale, shift);
          costs[v][c] = xsimd::fma(distance, distance, costs[v][c]);
        }
      }
    } while ((x += kVectors) != end);
  }

  // A frame that holds NaN or infinity has no finite cost, so checking the lowest checks the input.
  void require_finite(Floats lowest, size_t v) const {
    const uint64_t finite = (lowest + shared_costs_[v] < kLargestCost).mask();
    const size_t lane = std::countr_one(finite);
    require(lane >= kLanes, "frame ", std::min(first_ + v * kLanes + lane, last_),
            " of the features holds NaN, infinity or a value too large to square");
  }

  // log p(x), given Σ_k 2^(reference - cost[k]).
  Floats log_likelihood(Floats reference, Floats total, size_t v) const {
    return xsimd::log(total) + xsimd::fnma(reference + shared_costs_[v], Floats(std::numbers::ln2_v<float>),
                                           Floats(mixture_.log_peak));
  }

 private:
  const Mixture& mixture_;
  Buffer<Floats> columns_, varying_;  // (dims or varying ones, kVectors)
  Floats shared_costs_[kVectors] = {};
  size_t first_ = 0, last_ = 0;
};

XSIMD_INLINE Floats lowest_of(const Floats (&costs)[Mixture::kGroup]) {
  return xsimd::min(xsimd::min(costs[0], costs[1]), xsimd::min(costs[2], costs[3]));
}

}  // namespace SAMEVOICE_TARGET
}  // namespace samevoice
