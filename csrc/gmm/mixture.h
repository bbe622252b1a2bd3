// A mixture of diagonal Gaussians, laid out for the kernels.
//
// Kernels work with a component's cost, its negative base-2 log-density plus a constant:
//
//   cost[k] = offset[k] + Σ_d (scale[k][d] · (x[d] - center[d]) - shift[k][d])²
//   log(weight[k] · N(x; k)) = log_peak - ln 2 · cost[k]
//
// That takes the same two FMAs for each dimension as the usual product with [x, x²], and does not cancel
// when a component is narrow or far from the others. Costs are never negative.
#pragma once

#include <cstdint>
#include <optional>

#include "gmm/screen.h"
#include "runtime/dispatch.h"
#include "runtime/matrix.h"

namespace samevoice {

struct GmmParameters {
  std::span<const float> weights;
  Matrix<const float> means, variances;

  // Throws unless the three arrays describe `size` components of `dims` dimensions.
  void require_shape(size_t size, size_t dims) const;
};

struct Mixture {
  // Components that share a register tile. The last group is padded with components of infinite cost.
  static constexpr size_t kGroup = 4;

  explicit Mixture(const GmmParameters& parameters);
  void require_width(Frames frames) const;

  size_t size, dims;
  float log_peak;
  std::vector<float> center;        // (dims,)
  std::vector<float> offsets;       // (groups, kGroup)
  std::vector<float> coefficients;  // (groups, varying, kGroup, [scale, shift])
  // A dimension in which all components are alike adds the same to every cost, so it is kept out of them.
  struct SharedDimension {
    size_t index;
    float scale, shift;
  };
  std::vector<size_t> varying;
  std::vector<SharedDimension> shared;
  std::optional<Screen> screen;  // Where it pays.
};

}  // namespace samevoice
