#include "backend/linear.h"

#include "runtime/error.h"

namespace samevoice {

Linear::Linear(Frames matrix)
    : inputs(matrix.rows), outputs(matrix.columns), padded_outputs(round_up(outputs, kWidestVector)) {
  require(inputs > 0 && outputs > 0, "a matrix of ", inputs, " x ", outputs, " is empty");
  weights = in_groups<float>(inputs, padded_outputs, [&](size_t i, size_t output) {
    return output < outputs ? matrix[i][output] : 0;
  });
}

}  // namespace samevoice
