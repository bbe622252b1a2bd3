// The costs of a large mixture for a tile of frames: all are estimated from 16-bit codes, with a bound on the
// error, and those that can matter are computed again exactly. No frame's result depends on its neighbors.
#pragma once

#include <memory>

#include "gmm/frame_tile.h"

namespace samevoice {
inline namespace SAMEVOICE_TARGET {

class Screening {
 public:
  static constexpr size_t kFrames = FrameTile::kFrames, kMostPlaces = 16;
  struct Exact {
    uint32_t component, frame;
    float cost;
  };

  // With half the registers and no fused instruction, AVX2 gains under 1.4 times.
  static bool pays(const Mixture& mixture) { return kTarget == InstructionSet::avx512vnni && mixture.screen; }

  explicit Screening(const Mixture& mixture)
      : mixture_(mixture),
        screen_(*mixture.screen),
        codes_(mixture.dims * FrameTile::kVectors),
        columns_(screen_.padded_dims, 0.f),
        rows_(kFrames * screen_.padded_dims),
        estimates_(mixture.offsets.size() * kFrames),
        masks_(mixture.offsets.size()),
        wanted_(mixture.size) {}

  // totals = Σ_k 2^(lowest - cost[k]). An estimate stands only if its error is under kOneError of the total,
  // and that of all such under kAllErrors. These are bounds; real errors are a twentieth as large, or less.
  template <size_t Vectors>
  void sum(const FrameTile& tile, Floats (&lowest)[Vectors], Floats (&totals)[Vectors]) {
    estimate<Vectors>(tile, 1);
    Floats margins[Vectors], tails[Vectors], doubts[Vectors];
    for (size_t v = 0; v < Vectors; ++v) margins[v] = xsimd::log2(slacks_[v] / kOneError);
    for (bool again = true; std::exchange(again, false);) {
      mark<Vectors, true>(margins, tails, doubts);
      float least[kFrames], sums[kFrames] = {};
      std::ranges::fill(least, kLargestCost);
      for (const auto [k, t, cost] : rescore()) least[t] = std::min(least[t], cost);
      for (const auto [k, t, cost] : marked_) sums[t] += std::exp2(least[t] - cost);
      for (size_t v = 0; v < Vectors; ++v) {
        lowest[v] = load(least + v * kLanes);
        const Floats factor = xsimd::select(tails[v] > 0, xsimd::exp2(lowest[v] - ceilings_[v]), Floats(0));
        totals[v] = xsimd::fma(tails[v], factor, load(sums + v * kLanes));
        const auto in_doubt = doubts[v] * slacks_[v] * factor > totals[v] * kAllErrors;
        margins[v] = xsimd::select(in_doubt, margins[v] + 2, margins[v]), again |= xsimd::any(in_doubt);
      }
    }
  }

  // Every component that may be among a frame's best `places`, in the order of the components.
  template <size_t Vectors>
  std::span<const Exact> contenders(const FrameTile& tile, size_t places) {
    estimate<Vectors>(tile, places);
    mark<Vectors, false>(nullptr, nullptr, nullptr);
    return rescore();
  }

 private:
  static constexpr size_t kGroup = Mixture::kGroup;
  static constexpr float kOneError = 0x1p-13f, kAllErrors = 0x1p-8f;

  // Codes vector v of the tile, and returns its step. `shared` is the part of the cost that has no codes.
  Floats encode(const FrameTile& tile, size_t v, Floats& shared) {
    const size_t dims = mixture_.dims;
    Floats squares(0), peak(0);
    shared = 0;
    for (size_t d = 0; d < dims; ++d) {
      const Floats y = (columns_[d] = tile.column(d, v)) * screen_.units[d], z = (y * y - 1.f) * 0.5f;
      shared += y * y * screen_.usual[d], squares += y * y + z * z;
      peak = xsimd::max(peak, xsimd::max(xsimd::abs(y), xsimd::abs(z)));
    }
    store_rows(columns_.data(), {&rows_[v * kLanes * columns_.size()], kLanes, columns_.size()});
    const Floats step = xsimd::max(peak / kLargestCode, xsimd::sqrt(squares) / kLongestCodes),
                 scale = 1.f / step;
    for (size_t d = 0; d < dims; ++d) {
      const Floats y = columns_[d] * screen_.units[d], z = (y * y - 1.f) * 0.5f;
      codes_[d * FrameTile::kVectors + v] = code_pairs(y * scale, z * scale);
    }
    // Each of the 2·dims codes on either side is off by half a step at most.
    slacks_[v] = step * (1.01f * kLongestCodes * std::sqrt(2.f * static_cast<float>(dims)));
    return step;
  }

  // Fills `estimates_`, and `ceilings_`: at least `places` components truly cost no more than that.
  template <size_t Vectors>
  void estimate(const FrameTile& tile, size_t places) {
    Floats steps[Vectors], shared[Vectors], best[kMostPlaces][Vectors];
    for (size_t v = 0; v < Vectors; ++v) steps[v] = encode(tile, v, shared[v]);
    for (size_t n = 0; n < places; ++n) std::ranges::fill(best[n], std::numeric_limits<float>::infinity());
    const size_t dims = mixture_.dims;
    for (size_t k = 0; k < mixture_.size; k += kGroup) {
      const float* offsets = &screen_.offsets[k];
      float* costs = &estimates_[k * kFrames];
      Integers sums[kGroup][Vectors];
      std::array<const CodePair*, kGroup> weights;
      SAMEVOICE_UNROLL
      for (size_t c = 0; c < kGroup; ++c) {
        weights[c] = &screen_.codes[k * dims + c];
        SAMEVOICE_UNROLL
        for (size_t v = 0; v < Vectors; ++v) sums[c][v] = 0;
      }
      multiply_add<kGroup>(weights, reinterpret_cast<const CodePair*>(codes_.data()), kFrames, dims, sums);
      const Floats step(screen_.steps[k / kGroup]);
      SAMEVOICE_UNROLL
      for (size_t v = 0; v < Vectors; ++v) {
        Floats group[kGroup];
        SAMEVOICE_UNROLL
        for (size_t c = 0; c < kGroup; ++c) {
          group[c] = xsimd::fma(xsimd::to_float(sums[c][v]), step * steps[v], shared[v] + offsets[c]);
          store(costs + c * kFrames + v * kLanes, group[c]);
        }
        Floats upper = xsimd::fma(step, slacks_[v], lowest_of(group));
        for (size_t n = 0; n < places; ++n)
          upper = xsimd::max(upper, std::exchange(best[n][v], xsimd::min(upper, best[n][v])));
      }
    }
    // The last term covers the rounding of floats.
    for (size_t v = 0; v < Vectors; ++v)
      ceilings_[v] = best[places - 1][v] + (xsimd::abs(best[places - 1][v]) + shared[v]) * 0x1p-18f;
  }

  // Marks each cost that may lie under the ceiling. For sums, a cost with the error e must clear it by
  // log2(e / kOneError) more. `tails` adds up 2^(ceiling - cost) for those that do, and `doubts` that times
  // the step.
  template <size_t Vectors, bool ForSums>
  void mark(const Floats* margins, Floats* tails, Floats* doubts) {
    Floats sums[Vectors], weighted[Vectors];
    std::ranges::fill(sums, 0.f), std::ranges::fill(weighted, 0.f);
    for (size_t k = 0; k < mixture_.size; k += kGroup) {
      const Floats step(screen_.steps[k / kGroup]), log_step(screen_.log_steps[k / kGroup]);
      uint64_t masks[kGroup] = {};
      SAMEVOICE_UNROLL
      for (size_t v = 0; v < Vectors; ++v) {
        Floats limit = xsimd::fma(slacks_[v], step, ceilings_[v]), sum(0);
        if constexpr (ForSums) limit += xsimd::max(margins[v] + log_step, Floats(0));
        SAMEVOICE_UNROLL
        for (size_t c = 0; c < kGroup; ++c) {
          const Floats cost = load(&estimates_[(k + c) * kFrames + v * kLanes]);
          const auto stands =
              cost > limit;  // Not if either is NaN, so a bad frame is found by its exact costs.
          masks[c] |= stands.mask() << v * kLanes;
          if constexpr (ForSums) sum = xsimd::select(stands, sum + power_of_two(ceilings_[v] - cost), sum);
        }
        sums[v] += sum, weighted[v] = xsimd::fma(sum, step, weighted[v]);
      }
      for (size_t c = 0; c < kGroup; ++c) masks_[k + c] = ~masks[c] & ~uint64_t{0} >> (64 - Vectors * kLanes);
    }
    if constexpr (ForSums) std::ranges::copy(sums, tails), std::ranges::copy(weighted, doubts);
  }

  // The marks become a list first, by loops with few branches to guess, so that rows can be fetched ahead.
  std::span<const Exact> rescore() {
    constexpr size_t kAhead = 6;
    size_t components = 0, count = 0;
    for (uint32_t k = 0; k < mixture_.size; ++k) wanted_[components] = k, components += masks_[k] != 0;
    for (const uint32_t k : std::span(wanted_).first(components)) {
      if (count + kFrames + kAhead > room_.size()) room_.resize(2 * (count + kFrames));
      for (uint64_t mask = masks_[k]; mask;) {
        SAMEVOICE_UNROLL
        for (int i = 0; i < 3; ++i) {
          room_[count] = {k, static_cast<uint32_t>(std::countr_zero(mask)), 0};
          count += mask != 0, mask &= mask - 1;
        }
      }
    }
    const size_t width = screen_.padded_dims;
    for (Exact& each : marked_ = std::span(room_).first(count)) {
      const float *row = &screen_.rows[2 * each.component * width], *frame = &rows_[each.frame * width];
      const float* later = &screen_.rows[2 * (&each)[kAhead].component * width];
      Floats sum(0);
      for (size_t d = 0; d < width; d += kLanes) {
        prefetch(later + d), prefetch(later + width + d);
        const Floats distance = xsimd::fms(load(frame + d), load(row + d), load(row + width + d));
        sum = xsimd::fma(distance, distance, sum);
      }
      each.cost = mixture_.offsets[each.component] + xsimd::reduce_add(sum);
    }
    return marked_;
  }

  const Mixture& mixture_;
  const Screen& screen_;
  Buffer<Integers> codes_;  // (dims, FrameTile::kVectors)
  Buffer<Floats> columns_;
  Buffer<float> rows_;           // (kFrames, padded_dims), centered
  Buffer<float> estimates_;      // (components, kFrames)
  std::vector<uint64_t> masks_;  // (components,): the frames to rescore
  std::vector<uint32_t> wanted_;
  std::vector<Exact> room_;
  std::span<Exact> marked_;
  Floats slacks_[FrameTile::kVectors] = {};  // Times a group's step, it bounds the error of an estimate.
  Floats ceilings_[FrameTile::kVectors] = {};
};

}  // namespace SAMEVOICE_TARGET
}  // namespace samevoice
