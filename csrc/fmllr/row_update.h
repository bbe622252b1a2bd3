#pragma once

#include "runtime/dispatch.h"
#include "runtime/matrix.h"

namespace samevoice {

template <InstructionSet>
struct RowUpdate {
  // Raises β·log|det A| + Σ_i (w_i·k_i - ½ w_i G_i w_iᵀ) over W = [A b], one row at a time.
  //   count      β
  //   inverses   (dims, (dims + 1)²): each G_i⁻¹
  //   solutions  (dims, dims + 1): each k_i G_i⁻¹
  //   transform  (dims, dims + 1): W, updated in place
  //   cofactors  (dims, dims): A⁻ᵀ, kept in step with it
  static void sweep(double count, Matrix<const double> inverses, Matrix<const double> solutions,
                    size_t sweeps, Matrix<double> transform, Matrix<double> cofactors);
};

}  // namespace samevoice
