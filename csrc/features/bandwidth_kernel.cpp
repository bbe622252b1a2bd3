#include "features/bandwidth.h"
#include "features/framing.h"

namespace samevoice {

template <InstructionSet Set>
void Bandwidth<Set>::measure(const MfccPlan& plan, std::span<const float> samples, size_t mirror,
                             Matrix<float> measures) {
  require(!plan.bank.empty() && mirror <= plan.bins, "the spectrum lacks a filter or the bin ", mirror);
  FrameSpectra spectra(plan);
  Buffer<Floats> columns(round_up(kBandMeasures, kLanes));
  for (size_t t = 0; t < measures.rows; t += kLanes) {
    std::ranges::fill(columns, 0.f);
    columns[kTotal] = floored_log(spectra.analyze(samples, t));
    columns[kHighBand] = floored_log(spectra.filtered(0) / static_cast<float>(plan.window.size()));
    const auto step = [&](size_t from, size_t to) {
      return (spectra.power(to) - spectra.power(from)) / (spectra.power(to) + spectra.power(from) + 1e-20f);
    };
    for (size_t k = mirror / 16; k < mirror * 3 / 8 && k > 0; ++k) {
      const Floats low = step(k, k + 1), high = step(mirror - k, mirror - k - 1);
      columns[kLowDetail] += low * low, columns[kMirrorDetail] += high * high;
      columns[kSharedDetail] += low * high;
    }
    if (const size_t first = mirror * 13 / 16; first > 0) {
      const Floats top = add_up(mirror / 8, [&](size_t k) { return spectra.power(first + k); });
      columns[kTopBand] = floored_log(top / static_cast<float>(plan.window.size()));
    }
    store_rows(columns.data(), measures.slice(t, kLanes));
  }
}

template struct Bandwidth<kTarget>;

}  // namespace samevoice
