// Moves frames into the vector lanes and back. With one frame in each lane, kernels need no shuffles.
#pragma once

#include "runtime/simd.h"

namespace samevoice {
inline namespace SAMEVOICE_TARGET {

// Swaps the off-diagonal blocks of side `Side`, then of twice that, and so on. (xsimd's own transpose goes
// through memory on AVX-512.)
template <uint32_t Side = 1, uint32_t... Lane>
XSIMD_INLINE void transpose(Floats (&square)[kLanes], std::integer_sequence<uint32_t, Lane...> lanes) {
  using Upper =
      xsimd::batch_constant<uint32_t, Floats::arch_type, (Lane & Side ? Lane - Side : kLanes + Lane)...>;
  using Lower =
      xsimd::batch_constant<uint32_t, Floats::arch_type, (Lane & Side ? Lane : kLanes + Lane + Side)...>;
  SAMEVOICE_UNROLL
  for (size_t row = 0; row < kLanes; ++row) {
    if (row & Side) continue;
    const Floats upper = square[row], lower = square[row | Side];
    // The lower row comes first, since xsimd 14 mistakes the pattern 0, n, 2, n + 2... for a zip.
    square[row] = xsimd::shuffle(lower, upper, Upper{});
    square[row | Side] = xsimd::shuffle(lower, upper, Lower{});
  }
  if constexpr (2 * Side < kLanes) transpose<2 * Side>(square, lanes);
}

// columns[c * step] = column c of kLanes rows, from `first` on. The rows lie `stride` apart in `source`, and
// the last one fills lanes past the end. `columns` has room for `width` rounded up to kLanes.
inline void load_columns(std::span<const float> source, size_t first, size_t stride, size_t width,
                         Floats* columns, size_t step = 1) {
  const size_t last = (source.size() - width) / stride, padded = round_up(width, kLanes);
  const float* rows = source.data() + std::min(first, last) * stride;
  Buffer<float> copy;
  if ((first + kLanes - 1) * stride + padded > source.size()) {
    copy.resize(kLanes * padded);
    for (size_t row = 0; row < kLanes; ++row) {
      std::copy_n(source.data() + std::min(first + row, last) * stride, width, &copy[row * padded]);
    }
    rows = copy.data(), stride = padded;
  }
  for (size_t column = 0; column < width; column += kLanes) {
    Floats square[kLanes];
    SAMEVOICE_UNROLL
    for (size_t row = 0; row < kLanes; ++row) square[row] = load(rows + row * stride + column);
    transpose(square, std::make_integer_sequence<uint32_t, kLanes>{});
    SAMEVOICE_UNROLL
    for (size_t lane = 0; lane < kLanes; ++lane) columns[(column + lane) * step] = square[lane];
  }
}

// The way back, for up to kLanes rows. `columns` has their width, rounded up to kLanes.
inline void store_rows(const Floats* columns, Matrix<float> rows) {
  for (size_t column = 0; column < rows.columns; column += kLanes) {
    Floats square[kLanes];
    SAMEVOICE_UNROLL
    for (size_t lane = 0; lane < kLanes; ++lane) square[lane] = columns[column + lane];
    transpose(square, std::make_integer_sequence<uint32_t, kLanes>{});
    if (rows.rows == kLanes && column + kLanes <= rows.columns) {
      SAMEVOICE_UNROLL
      for (size_t row = 0; row < kLanes; ++row) store(rows[row] + column, square[row]);
    } else {
      float copy[kLanes][kLanes];
      SAMEVOICE_UNROLL
      for (size_t row = 0; row < kLanes; ++row) store(copy[row], square[row]);
      for (size_t row = 0; row < rows.rows; ++row) {
        std::copy_n(copy[row], std::min(kLanes, rows.columns - column), rows[row] + column);
      }
    }
  }
}

}  // namespace SAMEVOICE_TARGET
}  // namespace samevoice
