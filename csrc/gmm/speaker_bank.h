// Many speakers adapted from one UBM, laid out for top-N scoring.
//
// For each component, a speaker's base-2 log-density differs from the UBM's by a constant plus a product with
// the centered frame x, or with [x, x²] if variances were adapted. The bank holds those coefficients with the
// speakers side by side. Its first speaker is the UBM itself, all zeros: the other side of each ratio.
#pragma once

#include "gmm/mixture.h"

namespace samevoice {

struct SpeakerBank {
  static constexpr size_t kSideBySide = kWidestVector;

  SpeakerBank(const GmmParameters& background, const std::vector<GmmParameters>& speakers);

  Mixture ubm;
  size_t size;                 // speakers, without the UBM
  size_t terms;                // dims, or twice that
  Buffer<float> coefficients;  // (shelves, components, 1 + terms, kSideBySide)
};

template <InstructionSet>
struct TopScoring {
  // sums[i][s] = speaker s's log-likelihood ratios over the UBM's best `top` components, added over frames
  // i·step to (i + 1)·step.
  static void compute(const SpeakerBank& bank, Frames frames, size_t top, size_t step, Matrix<float> sums);
};

}  // namespace samevoice
