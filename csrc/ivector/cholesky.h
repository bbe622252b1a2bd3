#pragma once

#include "runtime/dispatch.h"
#include "runtime/matrix.h"

namespace samevoice {

// Many small symmetric positive-definite matrices A, each packed as the rows of its lower triangle.
template <InstructionSet>
struct Cholesky {
  // For each row of `matrices` and the same row b of `vectors`, fills
  //   solutions         w = A⁻¹b
  //   log_determinants  log det A, which is not finite unless A is positive definite
  //   moments           A⁻¹ + wwᵀ, packed. With no rows, they are left out, which saves most of the time.
  static void solve(Matrix<const float> matrices, Matrix<const float> vectors, Matrix<float> solutions,
                    std::span<float> log_determinants, Matrix<float> moments);
};

}  // namespace samevoice
