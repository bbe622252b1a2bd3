// Gales's row update. With the other rows fixed, det A is proportional to w_i·c_i, where c_i is row i of A⁻ᵀ.
// So the best row is w_i = (α c_i + k_i) G_i⁻¹, with α a root of
//
//   (c_i G_i⁻¹ c_iᵀ) α² + (c_i G_i⁻¹ k_iᵀ) α - β = 0.
#include <cmath>

#include "fmllr/row_update.h"
#include "runtime/error.h"
#include "runtime/simd.h"

namespace samevoice {
namespace {

using Doubles = xsimd::batch<double>;

double dot(const double* left, const double* right, size_t size) {
  Doubles sums(0);
  size_t i = 0;
  for (; i + Doubles::size <= size; i += Doubles::size) {
    sums = xsimd::fma(Doubles::load_unaligned(left + i), Doubles::load_unaligned(right + i), sums);
  }
  double total = xsimd::reduce_add(sums);
  for (; i < size; ++i) total += left[i] * right[i];
  return total;
}

}  // namespace

template <InstructionSet Set>
void RowUpdate<Set>::sweep(double count, Matrix<const double> inverses, Matrix<const double> solutions,
                           size_t sweeps, Matrix<double> transform, Matrix<double> cofactors) {
  const size_t dims = transform.rows, width = dims + 1;
  require(transform.columns == width && inverses.rows == dims && inverses.columns == width * width &&
              solutions.rows == dims && solutions.columns == width && cofactors.rows == dims &&
              cofactors.columns == dims,
          "the fMLLR statistics do not fit a transform of ", dims, " dimensions");
  std::vector<double> direction(width);
  for (size_t step = 0; step < sweeps * dims; ++step) {
    const size_t i = step % dims;
    double *const row = transform[i], *const cofactor = cofactors[i];
    for (size_t a = 0; a < width; ++a) direction[a] = dot(inverses[i] + a * width, cofactor, dims);
    const double square = dot(direction.data(), cofactor, dims), linear = dot(solutions[i], cofactor, dims);
    // The better root has the sign of the linear term. This form of it does not cancel.
    const double alpha =
        2 * count / (linear + std::copysign(std::sqrt(linear * linear + 4 * square * count), linear));
    for (size_t a = 0; a < width; ++a) row[a] = alpha * direction[a] + solutions[i][a];

    // Restores A·A⁻¹ = I: the new row must give 1 with its own cofactors, and 0 with the others.
    const double scale = 1 / dot(row, cofactor, dims);
    for (size_t d = 0; d < dims; ++d) cofactor[d] *= scale;
    for (size_t j = 0; j < dims; ++j) {
      if (j == i) continue;
      const double overlap = dot(row, cofactors[j], dims);
      for (size_t d = 0; d < dims; ++d) cofactors[j][d] -= overlap * cofactor[d];
    }
  }
}

template struct RowUpdate<kTarget>;

}  // namespace samevoice
