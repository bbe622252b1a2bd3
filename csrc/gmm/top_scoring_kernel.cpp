// Top-N scoring of one recording against every speaker in a bank.
//
// The UBM shortlists each frame once. The (frame, component) pairs are then sorted by component, so that each
// component's coefficients are read once, with speakers across the lanes.
#include <numbers>
#include <numeric>

#include "gmm/shortlist.h"
#include "gmm/speaker_bank.h"
#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace samevoice {
namespace {

constexpr size_t kBlockFrames = 4096;
constexpr size_t kShelfVectors = SpeakerBank::kSideBySide / kLanes;
constexpr size_t kTilePairs = 8 / kShelfVectors;  // Eight independent sums keep the FMA units busy.

// What the speakers share: one block's frames and shortlists. Pair t·top + n is frame t's n-th component.
struct Block {
  Block(const SpeakerBank& bank, Frames frames, size_t first, size_t count, size_t top)
      : rows(count * bank.terms), costs(count * top), starts(bank.ubm.size + 1), sorted(costs.size()) {
    std::vector<int32_t> components(costs.size());
    Shortlist<kTarget>::compute(bank.ubm, frames, first, {components.data(), count, top}, costs.data());

    for (const int32_t k : components) ++starts[k + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<uint32_t> next = starts;
    const size_t dims = frames.columns;
    for (uint32_t t = 0; t < count; ++t) {
      float* row = &rows[t * bank.terms];
      for (size_t d = 0; d < dims; ++d) row[d] = frames[first + t][d] - bank.ubm.center[d];
      for (size_t d = dims; d < bank.terms; ++d) row[d] = row[d - dims] * row[d - dims];
      const float lowest = costs[t * top];
      for (auto pair = static_cast<uint32_t>(t * top); pair < (t + 1) * top; ++pair) {
        costs[pair] -= lowest;
        sorted[next[components[pair]]++] = {t, pair};
      }
    }
  }

  struct Entry {
    uint32_t frame, pair;
  };
  std::vector<float> rows;       // (frames, terms)
  std::vector<float> costs;      // (pairs,), above the frame's lowest
  std::vector<uint32_t> starts;  // (components + 1,), into `sorted`
  std::vector<Entry> sorted;     // (pairs,)
};

template <size_t Pairs>
void score_tile(const Block& block, const Block::Entry* entries, const float* coefficients, size_t terms,
                Floats* densities) {
  std::array<const float*, Pairs> rows;
  Floats sums[Pairs][kShelfVectors];
  SAMEVOICE_UNROLL
  for (size_t p = 0; p < Pairs; ++p) {
    rows[p] = &block.rows[entries[p].frame * terms];
    SAMEVOICE_UNROLL
    for (size_t v = 0; v < kShelfVectors; ++v) sums[p][v] = load(coefficients + v * kLanes);
  }
  multiply_add(rows, coefficients + SpeakerBank::kSideBySide, SpeakerBank::kSideBySide, terms, sums);
  SAMEVOICE_UNROLL
  for (size_t p = 0; p < Pairs; ++p) {
    SAMEVOICE_UNROLL
    for (size_t v = 0; v < kShelfVectors; ++v) densities[entries[p].pair * kShelfVectors + v] = sums[p][v];
  }
}

// densities[pair] = each speaker's base-2 log-density above the UBM's.
void score_pairs(const SpeakerBank& bank, size_t shelf, const Block& block, Floats* densities) {
  const size_t stride = (1 + bank.terms) * SpeakerBank::kSideBySide;
  const float* coefficients = &bank.coefficients[shelf * bank.ubm.size * stride];
  for (size_t k = 0; k < bank.ubm.size; ++k, coefficients += stride) {
    for (size_t i = block.starts[k], end = block.starts[k + 1]; i < end; i += kTilePairs) {
      with_constant<kTilePairs>(end - i, [&](auto pairs) {
        score_tile<pairs>(block, &block.sorted[i], coefficients, bank.terms, densities);
      });
    }
  }
}

// One frame's log Σ_n 2^(density[n] - cost[n]).
XSIMD_INLINE Floats add_components(const Floats* densities, const float* costs, size_t top) {
  Floats peak = densities[0], total(0);
  for (size_t n = 1; n < top; ++n) peak = xsimd::max(peak, densities[n * kShelfVectors] - costs[n]);
  for (size_t n = 0; n < top; ++n) total += power_of_two(densities[n * kShelfVectors] - costs[n] - peak);
  return xsimd::fma(peak, Floats(std::numbers::ln2_v<float>), xsimd::log(total));
}

}  // namespace

template <InstructionSet Set>
void TopScoring<Set>::compute(const SpeakerBank& bank, Frames frames, size_t top, size_t step,
                              Matrix<float> sums) {
  require(top > 0 && top <= bank.ubm.size, "cannot score the top ", top, " of ", bank.ubm.size,
          " components");
  require(step > 0 && step <= kBlockFrames, "the step must be 1 to ", kBlockFrames, " frames, not ", step);
  const size_t width = round_up(bank.size + 1, SpeakerBank::kSideBySide);
  constexpr size_t kShelvesAtOnce = 8;

  for_each_block(frames.rows, kBlockFrames / step * step, [&](size_t first, size_t count) {
    const Block block(bank, frames, first, count, top);
    Buffer<float> totals(divide_up(count, step) * width);
    for_each_block(width / SpeakerBank::kSideBySide, kShelvesAtOnce, [&](size_t first_shelf, size_t shelves) {
      Buffer<Floats> densities(count * top * kShelfVectors);
      for (size_t shelf = first_shelf; shelf < first_shelf + shelves; ++shelf) {
        score_pairs(bank, shelf, block, densities.data());
        for (size_t start = 0; start < count; start += step) {
          for (size_t v = 0; v < kShelfVectors; ++v) {
            Floats total(0);
            for (size_t t = start; t < std::min(start + step, count); ++t) {
              total += add_components(&densities[t * top * kShelfVectors + v], &block.costs[t * top], top);
            }
            store(&totals[start / step * width + (shelf * kShelfVectors + v) * kLanes], total);
          }
        }
      }
    });
    for (size_t i = 0; i < divide_up(count, step); ++i) {
      const float* row = &totals[i * width];
      for (size_t s = 0; s < bank.size; ++s) sums[first / step + i][s] = row[1 + s] - row[0];
    }
  });
}

template struct TopScoring<kTarget>;

}  // namespace samevoice
