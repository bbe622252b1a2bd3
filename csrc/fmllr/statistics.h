#pragma once

#include "gmm/mixture.h"

namespace samevoice {

template <InstructionSet>
struct FmllrStatistics {
  // With ξ = [x; 1], and both x and the means μ taken from the mixture's center, fills
  //   linear[i]    = Σ γ μ_i/σ_i² · ξ    (dims, dims + 1)
  //   quadratic[i] = Σ γ / σ_i² · ξξᵀ    (dims, (dims + 1)²)
  // and returns the frames' total log-likelihood. The posteriors γ are those of the `aligned` frames.
  static double compute(const Mixture& mixture, const GmmParameters& parameters, Frames frames,
                        Frames aligned, Matrix<double> linear, Matrix<double> quadratic);
};

}  // namespace samevoice
