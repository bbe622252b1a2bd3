#include "backend/linear.h"
#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace samevoice {
namespace {

constexpr size_t kTileRows = 6, kTileVectors = kRegisters / 8, kBlockRows = 16 * kTileRows;

template <size_t Rows, size_t Vectors>
void multiply_tile(Frames rows, const float* weights, size_t group_width, Matrix<float> result,
                   size_t column) {
  Floats sums[Rows][Vectors];
  std::array<const float*, Rows> inputs;
  SAMEVOICE_UNROLL
  for (size_t r = 0; r < Rows; ++r) {
    inputs[r] = rows[std::min(r, rows.rows - 1)];
    SAMEVOICE_UNROLL
    for (size_t v = 0; v < Vectors; ++v) sums[r][v] = 0;
  }
  multiply_add(inputs, weights, group_width, rows.columns, sums);
  float values[Rows][Vectors * kLanes];
  SAMEVOICE_UNROLL
  for (size_t r = 0; r < Rows; ++r) {
    SAMEVOICE_UNROLL
    for (size_t v = 0; v < Vectors; ++v) store(values[r] + v * kLanes, sums[r][v]);
  }
  for (size_t r = 0; r < rows.rows; ++r) {
    if (column + Vectors * kLanes <= result.columns) {
      std::memcpy(result[r] + column, values[r], sizeof values[r]);
    } else {
      std::copy_n(values[r], result.columns - column, result[r] + column);
    }
  }
}

}  // namespace

template <InstructionSet Set>
void Product<Set>::apply(const Linear& linear, Frames rows, Matrix<float> result) {
  require(rows.columns == linear.inputs, "the matrix takes ", linear.inputs, " values, not ", rows.columns);
  for_each_block(rows.rows, kBlockRows, [&](size_t first, size_t count) {
    for (size_t column = 0; column < result.columns; column += kTileVectors * kLanes) {
      const size_t group = column - column % kOutputGroup;
      const size_t width = std::min(kOutputGroup, linear.padded_outputs - group);
      const float* weights = &linear.weights[group * linear.inputs + column - group];
      with_constant<kTileVectors>(divide_up(result.columns - column, kLanes), [&](auto vectors) {
        for (size_t r = first; r < first + count; r += kTileRows) {
          const auto tile =
              r + 1 == rows.rows ? multiply_tile<1, vectors> : multiply_tile<kTileRows, vectors>;
          tile(rows.slice(r, kTileRows), weights, width, result.slice(r, kTileRows), column);
        }
      });
    }
  });
}

template struct Product<kTarget>;

}  // namespace samevoice
