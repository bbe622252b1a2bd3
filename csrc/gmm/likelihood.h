#pragma once

#include "gmm/mixture.h"

namespace samevoice {

template <InstructionSet>
struct Likelihood {
  // result[t] = log p(frames[t]).
  static void compute(const Mixture& mixture, Frames frames, std::span<float> result);
};

}  // namespace samevoice
