// Component posteriors for a tile of 64 frames, as a bit mask of the frames that count for each component.
#pragma once

#include "gmm/frame_tile.h"

namespace samevoice {
inline namespace SAMEVOICE_TARGET {

class Posteriors {
 public:
  static constexpr size_t kFrames = 64, kVectors = kFrames / kLanes;
  // Posteriors below this share of the frame's largest are dropped, and the rest still add up to one.
  static constexpr float kSmallestShare = 1e-5f;

  explicit Posteriors(const Mixture& mixture)
      : mixture_(mixture),
        tile_(mixture),
        shares_(mixture.offsets.size() * kFrames),
        masks_(mixture.size),
        columns_(mixture.dims * kVectors) {}

  // Takes up to kFrames frames, from `first` on, and returns their total log-likelihood.
  double compute(Frames frames, size_t first) {
    std::ranges::fill(masks_, 0);
    float log_likelihoods[kFrames];
    const size_t count = std::min(kFrames, frames.rows - first);
    vectors_ = divide_up(count, kLanes);
    for (size_t v = 0; v < vectors_; v += FrameTile::kVectors) {
      tile_.read(frames, first + v * kLanes,
                 [&](auto vectors) { this->template compute_tile<vectors>(v, log_likelihoods); });
    }
    present_ = ~uint64_t{0} >> (kFrames - count);
    double total = 0;
    for (size_t t = 0; t < count; ++t) total += log_likelihoods[t];
    return total;
  }

  // Calls `job(t, share)` for the frames that count for component k. The posterior is share · scale.
  template <class Job>
  XSIMD_INLINE void for_each_frame(size_t k, Job&& job) const {
    for (uint64_t mask = masks_[k] & present_; mask; mask &= mask - 1) {
      const size_t t = std::countr_zero(mask);
      job(t, Floats(shares_[k * kFrames + t]));
    }
  }

  // How many vectors hold frames.
  size_t vectors() const { return vectors_; }
  bool any_frame(size_t k) const { return masks_[k] != 0; }
  Floats scale(size_t v) const { return scales_[v]; }
  // Dimension d of vector v's frames, centered.
  Floats column(size_t d, size_t v) const { return columns_[d * kVectors + v]; }

 private:
  template <size_t Vectors>
  void compute_tile(size_t first_vector, float* log_likelihoods) {
    float* const shares = &shares_[first_vector * kLanes];
    Floats lowest[Vectors], totals[Vectors], kept[Vectors];
    std::ranges::fill(lowest, kLargestCost);
    for (size_t k = 0; k < mixture_.size; k += Mixture::kGroup) {
      FrameTile::Costs<Vectors> costs;
      tile_.compute(k, costs);
      SAMEVOICE_UNROLL
      for (size_t v = 0; v < Vectors; ++v) {
        lowest[v] = xsimd::min(lowest[v], lowest_of(costs[v]));
        SAMEVOICE_UNROLL
        for (size_t c = 0; c < Mixture::kGroup; ++c)
          store(shares + (k + c) * kFrames + v * kLanes, costs[v][c]);
      }
    }

    std::ranges::fill(totals, 0.f);
    std::ranges::fill(kept, 0.f);
    for (size_t k = 0, size = mixture_.size; k < size; ++k) {
      uint64_t mask = 0;
      SAMEVOICE_UNROLL
      for (size_t v = 0; v < Vectors; ++v) {
        float* const slot = shares + k * kFrames + v * kLanes;
        const Floats share = power_of_two(lowest[v] - load(slot));
        const auto counts = share > kSmallestShare;
        store(slot, share);
        totals[v] += share;
        kept[v] = xsimd::select(counts, kept[v] + share, kept[v]);
        mask |= counts.mask() << v * kLanes;
      }
      masks_[k] |= mask << first_vector * kLanes;
    }

    for (size_t v = 0, at = first_vector; v < Vectors; ++v, ++at) {
      tile_.require_finite(lowest[v], v);
      store(log_likelihoods + at * kLanes, tile_.log_likelihood(lowest[v], totals[v], v));
      scales_[at] = 1.f / kept[v];
      for (size_t d = 0; d < mixture_.dims; ++d) columns_[d * kVectors + at] = tile_.column(d, v);
    }
  }

  const Mixture& mixture_;
  FrameTile tile_;
  Buffer<float> shares_;         // (components, kFrames)
  std::vector<uint64_t> masks_;  // (components,)
  Buffer<Floats> columns_;       // (dims, kVectors)
  Floats scales_[kVectors] = {};
  size_t vectors_ = 0;
  uint64_t present_ = 0;
};

}  // namespace SAMEVOICE_TARGET
}  // namespace samevoice
