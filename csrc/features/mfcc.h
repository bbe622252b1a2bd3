#pragma once

#include <complex>
#include <cstdint>

#include "runtime/dispatch.h"
#include "runtime/matrix.h"

namespace samevoice {

// The tables for one MFCC configuration.
struct MfccPlan {
  // `filters` is (filters, bins), with a power of two of bins from 0 Hz up to, but without, the Nyquist
  // frequency. `cosines` is (cepstra, filters); with no rows, the log filter bank itself is the result.
  MfccPlan(std::span<const float> taper, size_t shift_samples, float preemphasis_factor,
           Matrix<const float> filters, Matrix<const float> cosines);

  // Only whole frames count.
  size_t count_frames(size_t samples) const {
    return samples < window.size() ? 0 : 1 + (samples - window.size()) / shift;
  }

  struct Filter {
    size_t first_bin;
    std::vector<float> weights;
  };
  std::vector<float> window;
  size_t shift, bins, cepstra;
  float preemphasis;
  std::vector<Filter> bank;
  std::vector<float> transform;            // (cepstra, filters)
  std::vector<std::complex<float>> roots;  // exp(-2πi·k / (2·bins)) for k below 2·bins
  std::vector<uint32_t> bit_reversed;      // (bins,)
};

template <InstructionSet>
struct Mfcc {
  // Fills a row of `cepstra` and one log energy for each frame of `samples`, whose full scale is 1.
  static void compute(const MfccPlan& plan, std::span<const float> samples, Matrix<float> cepstra,
                      std::span<float> log_energies);
};

}  // namespace samevoice
