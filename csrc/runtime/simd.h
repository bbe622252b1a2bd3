// Vector types and helpers for *_kernel.cpp files, in a namespace for each instruction set.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>
#include <xsimd/xsimd.hpp>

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
XSIMD_INLINE void store(float* target, Floats values) { values.store_unaligned(target); }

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

// sums[r][v] += Σ_i left[r][i] · right[i][v]: the register tile of a matrix product.
template <size_t Rows, size_t Vectors>
XSIMD_INLINE void multiply_add(const std::array<const float*, Rows>& left, const float* right,
                               size_t right_stride, size_t depth, Floats (&sums)[Rows][Vectors]) {
  for (size_t i = 0; i < depth; ++i, right += right_stride) {
    SAMEVOICE_UNROLL
    for (size_t r = 0; r < Rows; ++r) {
      const Floats factor(left[r][i]);
      SAMEVOICE_UNROLL
      for (size_t v = 0; v < Vectors; ++v)
        sums[r][v] = xsimd::fma(factor, load(right + v * kLanes), sums[r][v]);
    }
  }
}

}  // namespace SAMEVOICE_TARGET
}  // namespace samevoice
