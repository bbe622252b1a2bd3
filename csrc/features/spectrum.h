// The power spectrum of one real frame in each lane, by a complex FFT of half the length.
#pragma once

#include "features/mfcc.h"
#include "runtime/simd.h"

namespace samevoice {
inline namespace SAMEVOICE_TARGET {

using Complex = xsimd::batch<std::complex<float>>;

// A frame's samples, taken in pairs as complex numbers.
struct Paired {
  Floats* samples;

  XSIMD_INLINE Complex operator[](size_t i) const { return {samples[2 * i], samples[2 * i + 1]}; }
  XSIMD_INLINE void set(size_t i, Complex z) const {
    samples[2 * i] = z.real(), samples[2 * i + 1] = z.imag();
  }
};

XSIMD_INLINE Complex times_minus_i(Complex z) { return {z.imag(), -z.real()}; }

// Two radix-2 steps of decimation in frequency, on blocks of `length`.
inline void split_in_four(const MfccPlan& plan, Paired z, size_t length) {
  const size_t quarter = length / 4, step = 2 * plan.bins / length, end = plan.bins;
  const auto butterflies = [&](size_t j, auto&& rotate) {
    for (size_t i = j; i < end; i += length) {
      const Complex a = z[i], b = z[i + quarter], c = z[i + 2 * quarter], d = z[i + 3 * quarter];
      const Complex even_sum = a + c, odd_sum = b + d, even_gap = a - c, odd_gap = times_minus_i(b - d);
      z.set(i, even_sum + odd_sum);
      z.set(i + quarter, rotate(even_sum - odd_sum, 2));
      z.set(i + 2 * quarter, rotate(even_gap + odd_gap, 1));
      z.set(i + 3 * quarter, rotate(even_gap - odd_gap, 3));
    }
  };
  butterflies(0, [](Complex value, size_t) { return value; });
  for (size_t j = 1; j < quarter; ++j) {
    const Complex roots[] = {plan.roots[j * step], plan.roots[2 * j * step], plan.roots[3 * j * step]};
    butterflies(j, [&](Complex value, size_t power) { return value * roots[power - 1]; });
  }
}

// Overwrites `samples` (2·bins), and fills `power` from bin 1 on.
inline void power_spectrum(const MfccPlan& plan, Floats* samples, Floats* power) {
  const Paired z{samples};
  size_t length = plan.bins;
  for (; length >= 4; length /= 4) split_in_four(plan, z, length);
  for (size_t i = 0; length == 2 && i < plan.bins; i += 2) {
    const Complex a = z[i], b = z[i + 1];
    z.set(i, a + b), z.set(i + 1, a - b);
  }
  // Bins k and bins - k hold the spectra of the even and the odd samples between them.
  for (size_t k = 1, bins = plan.bins; k <= bins / 2; ++k) {
    const Complex low = z[plan.bit_reversed[k]], high = xsimd::conj(z[plan.bit_reversed[bins - k]]);
    const Complex even = low + high, odd = times_minus_i(low - high) * Complex(plan.roots[k]);
    power[k] = 0.25f * xsimd::norm(even + odd);
    power[bins - k] = 0.25f * xsimd::norm(even - odd);
  }
}

}  // namespace SAMEVOICE_TARGET
}  // namespace samevoice
