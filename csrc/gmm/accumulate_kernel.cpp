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

class Adder {
 public:
  Adder(const Mixture& mixture, bool squares)
      : mixture_(mixture),
        squares_(squares),
        posteriors_(mixture),
        columns_(width(mixture, squares), 0.f),
        rows_(Posteriors::kFrames * columns_.size()) {}

  static size_t width(const Mixture& mixture, bool squares) {
    return round_up(1 + mixture.dims * (squares ? 2 : 1), kLanes);
  }

  // Adds the frames from `first` on to (components, width) totals, and returns their log-likelihood.
  double add(Frames frames, size_t first, size_t count, float* totals) {
    const size_t columns = columns_.size();
    double log_likelihood = 0;
    for (size_t t = first; t < first + count; t += Posteriors::kFrames) {
      log_likelihood += posteriors_.compute(frames.slice(0, first + count), t);
      expand_rows(posteriors_, mixture_.dims, squares_, columns_, rows_.data());
      for (size_t column = 0; column < columns; column += kMostVectors * kLanes) {
        with_constant<kMostVectors>((columns - column) / kLanes, [&](auto vectors) {
          add_rows<vectors>(posteriors_, mixture_.size, &rows_[column], columns, totals + column);
        });
      }
    }
    return log_likelihood;
  }

 private:
  const Mixture& mixture_;
  bool squares_;
  Posteriors posteriors_;
  Buffer<Floats> columns_;
  Buffer<float> rows_;
};

template <class T>
void restore_center(const Mixture& mixture, Matrix<const T> centered, T* counts, Matrix<T> sums,
                    Matrix<T> squares) {
  const size_t dims = mixture.dims;
  for (size_t k = 0; k < mixture.size; ++k) {
    const T count = counts[k] = centered[k][0], *firsts = centered[k] + 1, *seconds = firsts + dims;
    for (size_t d = 0; d < dims; ++d) sums[k][d] = firsts[d] + count * mixture.center[d];
    if (squares.rows == 0) continue;
    for (size_t d = 0; d < dims; ++d)
      squares[k][d] = seconds[d] + (firsts[d] + sums[k][d]) * mixture.center[d];
  }
}

}  // namespace

template <InstructionSet Set>
double Accumulator<Set>::compute(const Mixture& mixture, Frames frames, const Moments& moments) {
  mixture.require_width(frames);
  const bool squares = moments.squares.rows > 0;
  const size_t width = Adder::width(mixture, squares);
  std::vector<double> log_likelihoods(divide_up(frames.rows, kBlockFrames));
  const auto add_block = [&](size_t first, size_t count, float* totals) {
    log_likelihoods[first / kBlockFrames] = Adder(mixture, squares).add(frames, first, count, totals);
  };
  const auto centered = sum_over_blocks(frames.rows, kBlockFrames, mixture.size * width, add_block);
  restore_center<double>(mixture, {centered.data(), mixture.size, width}, moments.counts.data(), moments.sums,
                         moments.squares);
  return std::accumulate(log_likelihoods.begin(), log_likelihoods.end(), 0.0);
}

template <InstructionSet Set>
void Accumulator<Set>::windows(const Mixture& mixture, Frames frames, size_t step, Matrix<float> rows) {
  mixture.require_width(frames);
  const size_t size = mixture.size, width = Adder::width(mixture, false);
  if (rows.rows == 1 && frames.rows > kBlockFrames) {  // So many need doubles, and are worth threads.
    std::vector<double> row(rows.columns);
    row.back() = compute(mixture, frames, {{row.data(), size}, {&row[size], size, mixture.dims}, {}});
    std::ranges::transform(row, rows.data, [](double total) { return static_cast<float>(total); });
    return;
  }
  for_each_block(frames.rows, round_up(kBlockFrames, step), [&](size_t first, size_t count) {
    Adder adder(mixture, false);
    Buffer<float> totals(size * width);
    for (size_t t = first; t < first + count; t += step) {
      float* const row = rows[t / step];
      row[rows.columns - 1] =
          static_cast<float>(adder.add(frames, t, std::min(step, frames.rows - t), totals.data()));
      restore_center<float>(mixture, {totals.data(), size, width}, row, {row + size, size, mixture.dims}, {});
      std::ranges::fill(totals, 0.f);
    }
  });
}

template struct Accumulator<kTarget>;

}  // namespace samevoice
