// Each frame becomes a row [1, x, x²], centered, and each component adds up the rows that count for it.
#include <numeric>

#include "gmm/accumulate.h"
#include "gmm/posteriors.h"
#include "runtime/parallel.h"

namespace samevoice {
namespace {

constexpr size_t kBlockFrames = 4096;
constexpr size_t kMostVectors = 8;  // of a row, in registers at once

void expand_rows(const Posteriors& posteriors, size_t dims, bool squares, Buffer<Floats>& columns,
                 float* rows) {
  for (size_t v = 0; v < posteriors.vectors(); ++v) {
    columns[0] = posteriors.scale(v);
    for (size_t d = 0; d < dims; ++d) {
      columns[1 + d] = columns[0] * posteriors.column(d, v);
      if (squares) columns[1 + dims + d] = columns[1 + d] * posteriors.column(d, v);
    }
    store_rows(columns.data(), {rows + v * kLanes * columns.size(), kLanes, columns.size()});
  }
}

template <size_t Vectors>
void add_rows(const Posteriors& posteriors, size_t size, const float* rows, size_t width, float* totals) {
  for (size_t k = 0; k < size; ++k, totals += width) {
    if (!posteriors.any_frame(k)) continue;
    Floats sums[Vectors];
    SAMEVOICE_UNROLL
    for (size_t v = 0; v < Vectors; ++v) sums[v] = load(totals + v * kLanes);
    posteriors.for_each_frame(k, [&](size_t t, Floats share) {
      SAMEVOICE_UNROLL
      for (size_t v = 0; v < Vectors; ++v)
        sums[v] = xsimd::fma(share, load(rows + t * width + v * kLanes), sums[v]);
    });
    SAMEVOICE_UNROLL
    for (size_t v = 0; v < Vectors; ++v) store(totals + v * kLanes, sums[v]);
  }
}

void restore_center(const Mixture& mixture, Matrix<const double> centered, const Moments& moments) {
  for (size_t k = 0; k < mixture.size; ++k) {
    const double count = centered[k][0], *sums = centered[k] + 1, *squares = sums + mixture.dims;
    moments.counts[k] = count;
    for (size_t d = 0; d < mixture.dims; ++d) moments.sums[k][d] = sums[d] + count * mixture.center[d];
    if (moments.squares.rows == 0) continue;
    for (size_t d = 0; d < mixture.dims; ++d) {
      moments.squares[k][d] = squares[d] + (sums[d] + moments.sums[k][d]) * mixture.center[d];
    }
  }
}

}  // namespace

template <InstructionSet Set>
double Accumulator<Set>::compute(const Mixture& mixture, Frames frames, const Moments& moments) {
  mixture.require_width(frames);
  const bool squares = moments.squares.rows > 0;
  const size_t width = round_up(1 + mixture.dims * (squares ? 2 : 1), kLanes);
  std::vector<double> log_likelihoods(divide_up(frames.rows, kBlockFrames));

  const auto add_block = [&](size_t first, size_t count, float* totals) {
    Posteriors posteriors(mixture);
    Buffer<Floats> columns(width, 0.f);
    Buffer<float> rows(Posteriors::kFrames * width);
    for (size_t t = first; t < first + count; t += Posteriors::kFrames) {
      log_likelihoods[first / kBlockFrames] += posteriors.compute(frames, t);
      expand_rows(posteriors, mixture.dims, squares, columns, rows.data());
      for (size_t column = 0; column < width; column += kMostVectors * kLanes) {
        with_constant<kMostVectors>((width - column) / kLanes, [&](auto vectors) {
          add_rows<vectors>(posteriors, mixture.size, &rows[column], width, totals + column);
        });
      }
    }
  };
  const auto centered = sum_over_blocks(frames.rows, kBlockFrames, mixture.size * width, add_block);
  restore_center(mixture, {centered.data(), mixture.size, width}, moments);
  return std::accumulate(log_likelihoods.begin(), log_likelihoods.end(), 0.0);
}

template struct Accumulator<kTarget>;

}  // namespace samevoice
