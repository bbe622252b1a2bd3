// Each lane loads four bytes of a row, and shifts their codes out one after another. The vectors are put in
// that order once, so the inner loop is a shift, a conversion and a multiply-add.
#include <numeric>

#include "backend/packed_dot.h"
#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace samevoice {
namespace {

constexpr size_t kChunkBytes = 4 * kLanes, kTileRows = kRegisters / 8, kTileVectors = 4;
constexpr size_t kBlockBytes = 1 << 18;  // Of rows, which stay in the cache while all the vectors pass.

// -> (vectors, chunks, codes in a lane), with zeros where a row has no more codes.
template <size_t Bits>
Buffer<Floats> in_lane_order(Frames vectors, size_t bytes) {
  constexpr size_t kInAByte = 8 / Bits;
  const size_t length = divide_up(bytes, kChunkBytes) * 4 * kInAByte;
  Buffer<Floats> ordered(vectors.rows * length, 0.f);
  for (size_t v = 0; v < vectors.rows; ++v) {
    float* target = reinterpret_cast<float*>(&ordered[v * length]);
    for (size_t part = 0; part < kInAByte; ++part) {
      for (size_t byte = 0; byte < bytes && part * bytes + byte < vectors.columns; ++byte) {
        const size_t code = (byte / kChunkBytes * 4 + byte % 4) * kInAByte + part;
        target[code * kLanes + byte % kChunkBytes / 4] = vectors[v][part * bytes + byte];
      }
    }
  }
  return ordered;
}

template <size_t Bits, size_t Vectors>
void multiply_tile(Matrix<const int8_t> rows, const Floats* vectors, size_t length, float* result,
                   size_t pitch) {
  constexpr int kCodes = 32 / Bits, kBits = Bits;
  const size_t bytes = rows.columns - kStepBytes;
  Floats sums[kTileRows][Vectors];
  for (auto& row : sums) std::ranges::fill(row, Floats(0));
  for (size_t at = 0; at < bytes; at += kChunkBytes, vectors += kCodes) {
    Integers words[kTileRows];
    SAMEVOICE_UNROLL
    for (size_t r = 0; r < kTileRows; ++r) {
      const int8_t* source = rows[std::min(r, rows.rows - 1)] + at;
      int32_t chunk[kLanes] = {};
      if (at + kChunkBytes <= bytes) [[likely]] {
        std::memcpy(chunk, source, kChunkBytes);
      } else {
        std::memcpy(chunk, source, bytes - at);
      }
      words[r] = Integers::load_unaligned(chunk);
    }
    SAMEVOICE_UNROLL
    for (int code = 0; code < kCodes; ++code) {
      SAMEVOICE_UNROLL
      for (size_t r = 0; r < kTileRows; ++r) {
        const Integers bits = words[r] >> (kBits * code);
        const Floats value = xsimd::to_float(Bits == 8 ? (bits << 24) >> 24 : bits & 3);
        SAMEVOICE_UNROLL
        for (size_t v = 0; v < Vectors; ++v)
          sums[r][v] = xsimd::fma(value, vectors[v * length + code], sums[r][v]);
      }
    }
  }
  for (size_t r = 0; r < rows.rows; ++r) {
    for (size_t v = 0; v < Vectors; ++v) result[r * pitch + v] = xsimd::reduce_add(sums[r][v]);
  }
}

template <size_t Bits>
void multiply(Matrix<const int8_t> rows, Frames vectors, Matrix<float> result) {
  const size_t bytes = rows.columns - kStepBytes;
  const Buffer<Floats> ordered = in_lane_order<Bits>(vectors, bytes);
  const size_t length = ordered.size() / vectors.rows;
  std::vector<float> offsets(vectors.rows);  // Codes of two bits are multiplied as 0 to 3.
  for (size_t v = 0; Bits == 2 && v < vectors.rows; ++v)
    offsets[v] = 1.5f * std::reduce(vectors[v], vectors[v + 1]);

  for_each_block(rows.rows, round_up(divide_up(kBlockBytes, bytes), kTileRows),
                 [&](size_t first, size_t count) {
                   for (size_t v = 0; v < vectors.rows; v += kTileVectors) {
                     with_constant<kTileVectors>(vectors.rows - v, [&](auto width) {
                       for (size_t r = first; r < first + count; r += kTileRows)
                         multiply_tile<Bits, width>(rows.slice(r, kTileRows), &ordered[v * length], length,
                                                    result[r] + v, result.columns);
                     });
                   }
                   for (size_t r = first; r < first + count; ++r) {
                     float step;
                     std::memcpy(&step, rows[r] + bytes, kStepBytes);
                     for (size_t v = 0; v < vectors.rows; ++v)
                       result[r][v] = (result[r][v] - offsets[v]) * step;
                   }
                 });
}

}  // namespace

template <InstructionSet Set>
void PackedDot<Set>::products(Matrix<const int8_t> rows, size_t bits, Frames vectors, Matrix<float> result) {
  require((bits == 2 || bits == 8) && vectors.columns > 0 &&
              rows.columns == divide_up(vectors.columns * bits, 8) + kStepBytes,
          "rows of ", rows.columns, " bytes do not hold ", vectors.columns, " codes of ", bits, " bits");
  if (vectors.rows > 0) (bits == 2 ? multiply<2> : multiply<8>)(rows, vectors, result);
}

template struct PackedDot<kTarget>;

}  // namespace samevoice
