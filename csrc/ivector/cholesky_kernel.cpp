// A = LLᵀ by the textbook's loops, with one matrix in each lane. LAPACK is several times slower on matrices
// of this size, since it has only the one matrix to fill its vectors with.
#include "ivector/cholesky.h"
#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/transpose.h"

namespace samevoice {
namespace {

constexpr size_t kBlockMatrices = 64;

// Where row i starts in a packed lower triangle.
constexpr size_t row_start(size_t i) { return i * (i + 1) / 2; }

XSIMD_INLINE Floats dot(const Floats* left, const Floats* right, size_t size) {
  return add_up(size, [&](size_t i) { return left[i] * right[i]; });
}

// Holds L below the diagonal, and 1 / L on it.
struct Factor {
  Floats* packed;
  size_t rank;

  Floats* row(size_t i) const { return packed + row_start(i); }

  // Overwrites A, and returns log det A.
  Floats decompose() const {
    Floats log_determinant(0);
    for (size_t i = 0; i < rank; ++i) {
      substitute_forward(row(i), 0, i);
      const Floats pivot = row(i)[i] - dot(row(i), row(i), i);
      row(i)[i] = 1.f / xsimd::sqrt(pivot);
      log_determinant += xsimd::log(pivot);
    }
    return log_determinant;
  }

  // x = L⁻¹x, where x holds only the entries from `first` to `end`, and those before are zero.
  void substitute_forward(Floats* x, size_t first, size_t end) const {
    for (size_t i = first, n = 0; i < end; ++i, ++n) x[n] = (x[n] - dot(row(i) + first, x, n)) * row(i)[i];
  }

  // x = L⁻ᵀx
  void substitute_back(Floats* x) const {
    for (size_t i = rank; i-- > 0;) {
      const Floats value = x[i] *= row(i)[i];
      for (size_t j = 0; j < i; ++j) x[j] -= row(i)[j] * value;
    }
  }

  // Overwrites L with L⁻ᵀL⁻¹ + wwᵀ. `inverse` is room for the columns of L⁻¹, each from its diagonal down.
  void make_moments(const Floats* w, Buffer<Floats>& inverse) const {
    const auto column = [&](size_t j) { return &inverse[row_start(rank) - row_start(rank - j)]; };
    std::ranges::fill(inverse, 0.f);
    for (size_t j = 0; j < rank; ++j) {
      column(j)[0] = 1;
      substitute_forward(column(j), j, rank);
    }
    for (size_t i = 0; i < rank; ++i) {
      for (size_t j = 0; j <= i; ++j) row(i)[j] = dot(column(i), column(j) + i - j, rank - i) + w[i] * w[j];
    }
  }
};

}  // namespace

template <InstructionSet Set>
void Cholesky<Set>::solve(Matrix<const float> matrices, Matrix<const float> vectors, Matrix<float> solutions,
                          std::span<float> log_determinants, Matrix<float> moments) {
  const size_t rank = vectors.columns, size = row_start(rank);
  require(rank > 0 && matrices.columns == size && matrices.rows == vectors.rows, matrices.rows,
          " triangles of ", matrices.columns, " entries do not fit ", vectors.rows, " vectors of ", rank);
  for_each_block(matrices.rows, kBlockMatrices, [&](size_t first, size_t count) {
    Buffer<Floats> packed(round_up(size, kLanes)), w(round_up(rank, kLanes)),
        inverse(moments.rows ? size : 0);
    const Factor factor{packed.data(), rank};
    for (size_t n = first; n < first + count; n += kLanes) {
      load_columns(matrices.flat(), n, size, size, packed.data());
      load_columns(vectors.flat(), n, rank, rank, w.data());
      float values[kLanes];
      store(values, factor.decompose());
      std::copy_n(values, std::min(kLanes, matrices.rows - n), &log_determinants[n]);
      factor.substitute_forward(w.data(), 0, rank);
      factor.substitute_back(w.data());
      store_rows(w.data(), solutions.slice(n, kLanes));
      if (moments.rows == 0) continue;
      factor.make_moments(w.data(), inverse);
      store_rows(packed.data(), moments.slice(n, kLanes));
    }
  });
}

template struct Cholesky<kTarget>;

}  // namespace samevoice
