// Vector types and helpers for *_kernel.cpp files, in a namespace for each instruction set.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>
#include <xsimd/xsimd.hpp>

#include "runtime/codes.h"
#include "runtime/dispatch.h"
#include "runtime/matrix.h"

// Arrays of vectors stay in registers only if the loops over them are unrolled.
#ifdef __GNUC__
#define SAMEVOICE_UNROLL _Pragma("GCC unroll 16")
#else
#define SAMEVOICE_UNROLL
#endif

namespace samevoice {
inline namespace SAMEVOICE_TARGET {

constexpr InstructionSet kTarget = InstructionSet::SAMEVOICE_TARGET;

using Floats = xsimd::batch<float>;
using Integers = xsimd::batch<int32_t>;
constexpr size_t kLanes = Floats::size;
constexpr size_t kRegisters = kLanes == 16 || XSIMD_WITH_NEON64 ? 32 : 16;

XSIMD_INLINE Floats load(const float* source) { return Floats::load_unaligned(source); }
XSIMD_INLINE Integers load(const CodePair* source) { return Integers::load_unaligned(source); }
XSIMD_INLINE void store(float* target, Floats values) { values.store_unaligned(target); }

XSIMD_INLINE void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

// 2^x for x below 127, within 3e-6 of its value and exact at 0. Results stop at 2^-100, clear of denormals.
XSIMD_INLINE Floats power_of_two(Floats x) {
  const Floats rounder(0x1.8p23f);  // Adding it leaves the nearest integer in the low bits.
  x = xsimd::max(x, Floats(-100));
  const Floats rounded = x + rounder, fraction = x - (rounded - rounder);
  Floats power = xsimd::fma(fraction, Floats(0.00958285345f), Floats(0.0559064276f));
  power = xsimd::fma(power, fraction, Floats(0.240240986f));
  power = xsimd::fma(power, fraction, Floats(0.693124193f));
  power = xsimd::fma(power, fraction, Floats(1));
  const Integers exponent = xsimd::bitwise_cast<int32_t>(rounded) << 23;
  return xsimd::bitwise_cast<float>(xsimd::bitwise_cast<int32_t>(power) + exponent);
}

// Σ_i term(i), as four sums so that each addition need not wait for the last.
template <class Term>
XSIMD_INLINE Floats add_up(size_t count, Term&& term) {
  Floats a(0), b(0), c(0), d(0);
  size_t i = 0;
  for (; i + 4 <= count; i += 4) a += term(i), b += term(i + 1), c += term(i + 2), d += term(i + 3);
  for (; i < count; ++i) a += term(i);
  return (a + b) + (c + d);
}

// Calls `job` with `value`, from 1 to `Most`, as a compile-time constant.
template <size_t Most, class Job>
void with_constant(size_t value, Job&& job) {
  if constexpr (Most > 1) {
    if (value < Most) return with_constant<Most - 1>(value, job);
  }
  job(std::integral_constant<size_t, Most>{});
}

// The values are in steps already.
XSIMD_INLINE Integers code_pairs(Floats first, Floats second) {
  return (xsimd::nearbyint_as_int(first) & 0xffff) | xsimd::nearbyint_as_int(second) << 16;
}

XSIMD_INLINE Floats multiply_add(Floats left, Floats right, Floats sums) {
  return xsimd::fma(left, right, sums);
}

// Adds both products of each lane's pair of codes. This is all that differs between instruction sets.
XSIMD_INLINE Integers multiply_add(Integers left, Integers right, Integers sums) {
#if XSIMD_WITH_AVX512F
  if constexpr (kTarget == InstructionSet::avx512vnni) {
#ifdef __GNUC__
    asm("vpdpwssd %2, %1, %0" : "+v"(sums.data) : "v"(left.data), "v"(right.data));
#else
    sums = _mm512_dpwssd_epi32(sums, left, right);
#endif
  } else {
    sums += Integers(_mm512_madd_epi16(left, right));
  }
#elif XSIMD_WITH_AVX2
  sums += Integers(_mm256_madd_epi16(left, right));
#elif XSIMD_WITH_SSE2
  sums += Integers(_mm_madd_epi16(left, right));
#elif XSIMD_WITH_NEON64
  const int16x8_t first = vreinterpretq_s16_s32(left), second = vreinterpretq_s16_s32(right);
  sums += Integers(
      vpaddq_s32(vmull_s16(vget_low_s16(first), vget_low_s16(second)), vmull_high_s16(first, second)));
#else
  sums += (left << 16 >> 16) * (right << 16 >> 16) + (left >> 16) * (right >> 16);
#endif
#if defined(__GNUC__) && defined(SAMEVOICE_X86)
  asm("" : "+v"(sums.data));  // Or GCC keeps two copies of each sum, one for each type that it is seen as.
#endif
  return sums;
}

// sums[r][v] += Σ_i left[r][i] · right[i][v]: the register tile of a matrix product, of floats or of codes.
template <size_t LeftStride = 1, class Value, size_t Rows, size_t Vectors>
XSIMD_INLINE void multiply_add(const std::array<const Value*, Rows>& left, const Value* right,
                               size_t right_stride, size_t depth,
                               xsimd::batch<Value> (&sums)[Rows][Vectors]) {
  for (size_t i = 0; i < depth; ++i, right += right_stride) {
    SAMEVOICE_UNROLL
    for (size_t r = 0; r < Rows; ++r) {
      const xsimd::batch<Value> factor(left[r][i * LeftStride]);
      SAMEVOICE_UNROLL
      for (size_t v = 0; v < Vectors; ++v)
        sums[r][v] = multiply_add(factor, load(right + v * kLanes), sums[r][v]);
    }
  }
}

}  // namespace SAMEVOICE_TARGET
}  // namespace samevoice
