// Log-sum-exp over the components in one pass: total = Σ_k 2^(reference - cost[k]).
#include "gmm/likelihood.h"
#include "gmm/screening.h"
#include "runtime/parallel.h"

namespace samevoice {
namespace {

constexpr size_t kBlockFrames = 2048;
// The reference need not be the lowest cost, only near enough to rule out overflow, so it seldom moves.
constexpr float kHeadroom = 64;

template <size_t Vectors>
void sum_components(const FrameTile& tile, size_t size, Floats (&references)[Vectors],
                    Floats (&totals)[Vectors]) {
  std::ranges::fill(references, kLargestCost);
  std::ranges::fill(totals, 0.f);
  for (size_t k = 0; k < size; k += Mixture::kGroup) {
    FrameTile::Costs<Vectors> costs;
    tile.compute(k, costs);
    SAMEVOICE_UNROLL
    for (size_t v = 0; v < Vectors; ++v) {
      const Floats lowest = lowest_of(costs[v]);
      if (const auto overflows = references[v] - lowest > kHeadroom; xsimd::any(overflows)) [[unlikely]] {
        const Floats moved = xsimd::select(overflows, lowest, references[v]);
        totals[v] *= xsimd::exp2(moved - references[v]);
        references[v] = moved;
      }
      SAMEVOICE_UNROLL
      for (const Floats& cost : costs[v]) totals[v] += power_of_two(references[v] - cost);
    }
  }
}

template <size_t Vectors>
void score_tile(const FrameTile& tile, size_t size, Screening* screening, float* result) {
  Floats references[Vectors], totals[Vectors];
  screening ? screening->sum(tile, references, totals) : sum_components(tile, size, references, totals);
  for (size_t v = 0; v < Vectors; ++v) {
    tile.require_finite(references[v], v);
    store(result + v * kLanes, tile.log_likelihood(references[v], totals[v], v));
  }
}

}  // namespace

template <InstructionSet Set>
void Likelihood<Set>::compute(const Mixture& mixture, Frames frames, std::span<float> result) {
  mixture.require_width(frames);
  for_each_block(frames.rows, kBlockFrames, [&](size_t first, size_t count) {
    FrameTile tile(mixture);
    const auto screening = Screening::pays(mixture) ? std::make_unique<Screening>(mixture) : nullptr;
    for (size_t t = first; t < first + count; t += FrameTile::kFrames) {
      float values[FrameTile::kFrames];
      tile.read(frames, t,
                [&](auto vectors) { score_tile<vectors>(tile, mixture.size, screening.get(), values); });
      std::copy_n(values, std::min(FrameTile::kFrames, frames.rows - t), &result[t]);
    }
  });
}

template struct Likelihood<kTarget>;

}  // namespace samevoice
