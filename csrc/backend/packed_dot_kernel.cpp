// Each lane loads four bytes of a row, and shifts their codes out two at a time: one from each half. The
// vectors become 16-bit codes in that order once, so the inner loop is a shift, a mask and a multiply-add.
#include "backend/packed_dot.h"
#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace samevoice {
namespace {

constexpr size_t kChunkBytes = 4 * kLanes, kTileRows = kRegisters / 8, kTileVectors = 4;
constexpr size_t kBlockBytes = 1 << 18;  // Of rows, which stay in the cache while all the vectors pass.

// Rows are multiplied as codes from 0 up, so this much is then taken off each.
template <size_t Bits>
constexpr float kMiddleCode = Bits == 8 ? 128 : 1.5;

struct CodedVectors {
  size_t length;           // Of each, in `pairs`.
  Buffer<Integers> pairs;  // (vectors, chunks, pairs in a lane), with zeros where a row has no more codes.
  std::vector<double> steps, sums;
};

template <size_t Bits>
CodedVectors encode(Frames vectors, size_t bytes) {
  constexpr size_t kInAByte = 8 / Bits;
  const size_t padded = round_up(bytes, kChunkBytes), length = padded / kChunkBytes * 2 * kInAByte;
  CodedVectors coded{length, Buffer<Integers>(vectors.rows * length), {}, {}};
  Buffer<float> parts(kInAByte * padded);
  for (size_t v = 0; v < vectors.rows; ++v) {
    for (size_t part = 0, at = 0; at < vectors.columns; ++part, at += bytes)
      std::copy_n(vectors[v] + at, std::min(bytes, vectors.columns - at), &parts[part * padded]);
    Floats peaks(0), sizes(0);
    for (size_t i = 0; i < parts.size(); i += kLanes) {
      const Floats size = xsimd::abs(load(&parts[i]));
      peaks = xsimd::max(peaks, size), sizes += size;
    }
    // The sum of all the products must fit in 32 bits too. NaN passes into the step, and so to the results.
    const float step = std::max(
        {xsimd::reduce_add(sizes) * (1 << Bits) / 2e9f, xsimd::reduce_max(peaks) / kLargestCode, 1e-30f});
    Integers sum(0);
    for (size_t at = 0; at < padded; at += kChunkBytes) {
      for (size_t part = 0; part < kInAByte; ++part) {
        float bytes_of_lanes[4][kLanes];
        for (size_t lane = 0; lane < kLanes; ++lane) {
          for (size_t byte = 0; byte < 4; ++byte)
            bytes_of_lanes[byte][lane] = parts[part * padded + at + 4 * lane + byte];
        }
        for (size_t byte = 0; byte < 2; ++byte) {
          const Integers pairs = code_pairs(load(bytes_of_lanes[byte]) * (1 / step),
                                            load(bytes_of_lanes[byte + 2]) * (1 / step));
          coded.pairs[v * length + (at / kChunkBytes * 2 + byte) * kInAByte + part] = pairs;
          sum = multiply_add(pairs, Integers(0x10001), sum);
        }
      }
    }
    coded.steps.push_back(step), coded.sums.push_back(xsimd::reduce_add(sum));
  }
  return coded;
}

template <size_t Bits, size_t Vectors>
void multiply_tile(Matrix<const int8_t> rows, const CodedVectors& coded, size_t first, float* result,
                   size_t pitch) {
  constexpr int kPairs = 16 / Bits, kBits = Bits, kMask = ((1 << Bits) - 1) * 0x10001;
  const size_t bytes = rows.columns - kStepBytes;
  const Integers* vectors = &coded.pairs[first * coded.length];
  Integers sums[kTileRows][Vectors];
  for (auto& row : sums) std::ranges::fill(row, Integers(0));
  for (size_t at = 0; at < bytes; at += kChunkBytes, vectors += kPairs) {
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
      words[r] = load(chunk) ^ Integers(Bits == 8 ? ~0x7f7f7f7f : 0);
    }
    SAMEVOICE_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      SAMEVOICE_UNROLL
      for (size_t r = 0; r < kTileRows; ++r) {
        const Integers codes = words[r] >> (kBits * pair) & kMask;
        SAMEVOICE_UNROLL
        for (size_t v = 0; v < Vectors; ++v)
          sums[r][v] = multiply_add(codes, vectors[v * coded.length + pair], sums[r][v]);
      }
    }
  }
  SAMEVOICE_UNROLL
  for (size_t r = 0; r < kTileRows; ++r) {
    if (r >= rows.rows) break;
    float step;
    std::memcpy(&step, rows[r] + bytes, kStepBytes);
    SAMEVOICE_UNROLL
    for (size_t v = 0; v < Vectors; ++v) {
      const double sum = xsimd::reduce_add(sums[r][v]) - kMiddleCode<Bits> * coded.sums[first + v];
      result[r * pitch + first + v] = static_cast<float>(sum * coded.steps[first + v] * step);
    }
  }
}

template <size_t Bits>
void multiply(Matrix<const int8_t> rows, Frames vectors, Matrix<float> result) {
  const size_t bytes = rows.columns - kStepBytes, block = round_up(divide_up(kBlockBytes, bytes), kTileRows);
  const CodedVectors coded = encode<Bits>(vectors, bytes);
  for_each_block(rows.rows, block, [&](size_t first, size_t count) {
    for (size_t v = 0; v < vectors.rows; v += kTileVectors) {
      with_constant<kTileVectors>(vectors.rows - v, [&](auto width) {
        for (size_t r = first; r < first + count; r += kTileRows)
          multiply_tile<Bits, width>(rows.slice(r, kTileRows), coded, v, result[r], result.columns);
      });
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
