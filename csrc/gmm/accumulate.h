#pragma once

#include "gmm/mixture.h"

namespace samevoice {

// Σ γ, Σ γx and Σ γx² for each component: what EM, MAP and i-vectors need to know of the frames.
struct Moments {
  std::span<double> counts;
  Matrix<double> sums;
  Matrix<double> squares;  // With no rows, they are left out, which saves time.
};

template <InstructionSet>
struct Accumulator {
  // Fills `moments` and returns the frames' total log-likelihood.
  static double compute(const Mixture& mixture, Frames frames, const Moments& moments);
  // A row for each `step` frames: the counts, the sums, then the log-likelihood.
  static void windows(const Mixture& mixture, Frames frames, size_t step, Matrix<float> rows);
};

}  // namespace samevoice
