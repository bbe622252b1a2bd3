// MFCCs, one frame in each lane: power spectrum, filter bank, logarithm, cosine transform.
#include "features/framing.h"
#include "runtime/parallel.h"

namespace samevoice {

template <InstructionSet Set>
void Mfcc<Set>::compute(const MfccPlan& plan, std::span<const float> samples, Matrix<float> cepstra,
                        std::span<float> log_energies) {
  constexpr size_t kBlockFrames = 4096;
  const size_t filters = plan.bank.size(), width = round_up(plan.cepstra, kLanes);
  for_each_block(cepstra.rows, kBlockFrames, [&](size_t first, size_t count) {
    FrameSpectra spectra(plan);
    Buffer<Floats> bands(filters), columns(width, 0.f);
    for (size_t t = first; t < first + count; t += kLanes) {
      const Floats energy = spectra.analyze(samples, t);
      for (size_t f = 0; f < filters; ++f) bands[f] = spectra.filtered(f);
      for (Floats& band : bands) band = floored_log(band);
      for (size_t c = 0; c < plan.cepstra; ++c)
        columns[c] =
            plan.transform.empty() ? bands[c] : weigh(bands.data(), &plan.transform[c * filters], filters);

      float energies[kLanes];
      store(energies, floored_log(energy));
      std::copy_n(energies, std::min(kLanes, cepstra.rows - t), &log_energies[t]);
      store_rows(columns.data(), cepstra.slice(t, kLanes));
    }
  });
}

template struct Mfcc<kTarget>;

}  // namespace samevoice
