// Floats as 16-bit codes times a step. `multiply_add` takes two codes in each lane, so their products go
// twice as fast as those of floats.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "runtime/matrix.h"

namespace samevoice {

// Two codes: the first in the low half.
using CodePair = int32_t;

// NEON takes longer for a pair of codes than for two floats.
#ifdef SAMEVOICE_X86
constexpr bool kCodesAreFaster = true;
#else
constexpr bool kCodesAreFaster = false;
#endif

constexpr float kLargestCode = 32767;
// The inner product of two vectors of codes no longer than this fits in 32 bits, with room for rounding.
constexpr float kLongestCodes = 46000;

// The finest step for a vector of this length and this largest magnitude.
inline float code_step(double length, double peak) {
  return static_cast<float>(std::max({length / kLongestCodes, peak / kLargestCode, 1e-30}));
}

// The values are in steps already.
inline CodePair code_pair(float first, float second) {
  // Adding 1.5 · 2^23 leaves the nearest integer in the low bits.
  const auto code = [](float value) { return std::bit_cast<uint32_t>(value + 0x1.8p23f) & 0xffff; };
  return static_cast<CodePair>(code(first) | code(second) << 16);
}

}  // namespace samevoice
