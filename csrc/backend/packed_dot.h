// Inner products with rows of packed codes, which are never unpacked in memory: a gallery's search, and a
// supervector cohort. python/samevoice/backend/quantization.py defines the packing.
#pragma once

#include <cstdint>

#include "runtime/dispatch.h"
#include "runtime/matrix.h"

namespace samevoice {

// A row is its codes, then the float32 step between two codes.
constexpr size_t kStepBytes = sizeof(float);

template <InstructionSet>
struct PackedDot {
  // `result` is (rows, vectors). With 8 `bits`, a code is a signed byte. With 2, it is one of -1.5 to 1.5,
  // and a byte holds one from each quarter of the row.
  static void products(Matrix<const int8_t> rows, size_t bits, Frames vectors, Matrix<float> result);
};

}  // namespace samevoice
