// MFCCs as Kaldi defines them, one frame in each lane: remove the mean, take the energy, pre-emphasize,
// window, power spectrum, filter bank, logarithm, cosine transform.
#include <bit>
#include <limits>

#include "features/spectrum.h"
#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/transpose.h"

namespace samevoice {
namespace {

constexpr size_t kBlockFrames = 4096;
// Kaldi's energies and floor are in the units of 16-bit samples.
constexpr float kPowerScale = 32768.f * 32768.f;

XSIMD_INLINE Floats floored_log(Floats power) {
  return xsimd::log(xsimd::max(power * kPowerScale, Floats(std::numeric_limits<float>::epsilon())));
}

// Prepares the frame for the FFT, and returns its energy.
Floats condition(const MfccPlan& plan, Floats* x) {
  const size_t size = plan.window.size();
  const float* window = plan.window.data();
  const Floats mean = add_up(size, [&](size_t i) { return x[i]; }) / static_cast<float>(size);
  const Floats preemphasis(plan.preemphasis);
  Floats previous = x[0] - mean;
  const Floats energy = add_up(size, [&](size_t i) {
    const Floats sample = x[i] - mean;
    x[i] = xsimd::fnma(preemphasis, std::exchange(previous, sample), sample) * window[i];
    return sample * sample;
  });
  std::fill(x + size, x + 2 * plan.bins, Floats(0));
  return energy;
}

XSIMD_INLINE Floats weigh(const Floats* values, const float* weights, size_t count) {
  return add_up(count, [&](size_t i) { return values[i] * weights[i]; });
}

}  // namespace

template <InstructionSet Set>
void Mfcc<Set>::compute(const MfccPlan& plan, std::span<const float> samples, Matrix<float> cepstra,
                        std::span<float> log_energies) {
  const size_t filters = plan.bank.size(), width = round_up(plan.cepstra, kLanes);
  for_each_block(cepstra.rows, kBlockFrames, [&](size_t first, size_t count) {
    Buffer<Floats> frame(round_up(2 * plan.bins, kLanes)), power(plan.bins), bands(filters),
        columns(width, 0.f);
    for (size_t t = first; t < first + count; t += kLanes) {
      load_columns(samples, t, plan.shift, plan.window.size(), frame.data());
      const Floats energy = condition(plan, frame.data());
      const size_t bad_lane = std::countr_one((energy < 1e20f).mask());
      require(bad_lane >= kLanes, "the audio holds NaN, infinite or absurdly large samples near sample ",
              (t + bad_lane) * plan.shift);

      power_spectrum(plan, frame.data(), power.data());
      for (size_t f = 0; f < filters; ++f) {
        const auto& [first_bin, weights] = plan.bank[f];
        bands[f] = weigh(power.data() + first_bin, weights.data(), weights.size());
      }
      for (Floats& band : bands) band = floored_log(band);
      for (size_t c = 0; c < plan.cepstra; ++c)
        columns[c] = weigh(bands.data(), &plan.transform[c * filters], filters);

      float energies[kLanes];
      store(energies, floored_log(energy));
      std::copy_n(energies, std::min(kLanes, cepstra.rows - t), &log_energies[t]);
      store_rows(columns.data(), cepstra.slice(t, kLanes));
    }
  });
}

template struct Mfcc<kTarget>;

}  // namespace samevoice
