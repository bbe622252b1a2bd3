// From samples to power spectra as Kaldi defines them, one frame in each lane: remove the mean, take the
// energy, pre-emphasize, window, transform.
#pragma once

#include <bit>
#include <limits>

#include "features/spectrum.h"
#include "runtime/error.h"
#include "runtime/transpose.h"

namespace samevoice {
inline namespace SAMEVOICE_TARGET {

// Kaldi's energies and floor are in the units of 16-bit samples.
XSIMD_INLINE Floats floored_log(Floats power) {
  return xsimd::log(xsimd::max(power * (32768.f * 32768.f), Floats(std::numeric_limits<float>::epsilon())));
}

XSIMD_INLINE Floats weigh(const Floats* values, const float* weights, size_t count) {
  return add_up(count, [&](size_t i) { return values[i] * weights[i]; });
}

class FrameSpectra {
 public:
  explicit FrameSpectra(const MfccPlan& plan)
      : plan_(plan), frame_(round_up(2 * plan.bins, kLanes)), power_(plan.bins) {}

  // Takes kLanes frames, from `first` on, and returns their energies.
  Floats analyze(std::span<const float> samples, size_t first) {
    load_columns(samples, first, plan_.shift, plan_.window.size(), frame_.data());
    const Floats energy = condition(frame_.data());
    const size_t bad_lane = std::countr_one((energy < 1e20f).mask());
    require(bad_lane >= kLanes, "the audio holds NaN, infinite or absurdly large samples near sample ",
            (first + bad_lane) * plan_.shift);
    power_spectrum(plan_, frame_.data(), power_.data());
    return energy;
  }

  Floats power(size_t bin) const { return power_[bin]; }

  XSIMD_INLINE Floats filtered(size_t filter) const {
    const auto& [first_bin, weights] = plan_.bank[filter];
    return weigh(power_.data() + first_bin, weights.data(), weights.size());
  }

 private:
  // Prepares the frame for the FFT, and returns its energy.
  Floats condition(Floats* x) const {
    const size_t size = plan_.window.size();
    const float* window = plan_.window.data();
    const Floats mean = add_up(size, [&](size_t i) { return x[i]; }) / static_cast<float>(size);
    const Floats preemphasis(plan_.preemphasis);
    Floats previous = x[0] - mean;
    const Floats energy = add_up(size, [&](size_t i) {
      const Floats sample = x[i] - mean;
      x[i] = xsimd::fnma(preemphasis, std::exchange(previous, sample), sample) * window[i];
      return sample * sample;
    });
    std::fill(x + size, x + 2 * plan_.bins, Floats(0));
    return energy;
  }

  const MfccPlan& plan_;
  Buffer<Floats> frame_, power_;
};

}  // namespace SAMEVOICE_TARGET
}  // namespace samevoice
