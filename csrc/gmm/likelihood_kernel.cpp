// Log-sum-exp over the components in one pass: total = Σ_k 2^(reference - cost[k]).
#include "gmm/likelihood.h"
#include "gmm/panel.h"
#include "runtime/parallel.h"

namespace samevoice {
namespace {

constexpr size_t kBlockFrames = 2048;
// The reference need not be the lowest cost, only near enough to rule out overflow, so it seldom moves.
constexpr float kHeadroom = 64;

template <size_t Vectors>
void sum_components(const Panel& panel, size_t size, float* result) {
  Floats references[Vectors], totals[Vectors];
  std::ranges::fill(references, kLargestCost);
  std::ranges::fill(totals, 0.f);
  for (size_t k = 0; k < size; k += Mixture::kGroup) {
    Panel::Costs<Vectors> costs;
    panel.compute(k, costs);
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
  for (size_t v = 0; v < Vectors; ++v) {
    panel.require_finite(references[v], v);
    store(result + v * kLanes, panel.log_likelihood(references[v], totals[v]));
  }
}

}  // namespace

template <InstructionSet Set>
void Likelihood<Set>::compute(const Mixture& mixture, Frames frames, std::span<float> result) {
  mixture.require_width(frames);
  for_each_block(frames.rows, kBlockFrames, [&](size_t first, size_t count) {
    Panel panel(mixture);
    for (size_t t = first; t < first + count; t += Panel::kFrames) {
      float values[Panel::kFrames];
      panel.read(frames, t, [&](auto vectors) { sum_components<vectors>(panel, mixture.size, values); });
      std::copy_n(values, std::min(Panel::kFrames, frames.rows - t), &result[t]);
    }
  });
}

template struct Likelihood<kTarget>;

}  // namespace samevoice
