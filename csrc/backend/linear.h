// A matrix that is laid out once for many products. BLAS lays it out anew for each, which takes longer than
// multiplying a few rows.
#pragma once

#include "runtime/dispatch.h"
#include "runtime/matrix.h"

namespace samevoice {

// Outputs come in groups of up to this many, so that a register tile reads its weights in one run.
constexpr size_t kOutputGroup = 4 * kWidestVector;

// -> (groups, depth, outputs of the group), of `weight(input, output)`.
template <class Value, class Weight>
Buffer<Value> in_groups(size_t depth, size_t outputs, Weight&& weight) {
  Buffer<Value> values(depth * outputs);
  Value* next = values.data();
  for (size_t first = 0; first < outputs; first += kOutputGroup) {
    const size_t end = std::min(first + kOutputGroup, outputs);
    for (size_t i = 0; i < depth; ++i) {
      for (size_t output = first; output < end; ++output) *next++ = weight(i, output);
    }
  }
  return values;
}

struct Linear {
  // `matrix` is (inputs, outputs).
  explicit Linear(Frames matrix);

  size_t inputs, outputs, padded_outputs;
  Buffer<float> weights;
};

template <InstructionSet>
struct Product {
  // result = rows · matrix. Columns of `result` past the outputs, up to the padded ones, get zeros.
  static void apply(const Linear& linear, Frames rows, Matrix<float> result);
};

}  // namespace samevoice
