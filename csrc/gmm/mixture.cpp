#include "gmm/mixture.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <tuple>

#include "runtime/error.h"

namespace samevoice {

void GmmParameters::require_shape(size_t size, size_t dims) const {
  require(size > 0 && dims > 0 && weights.size() == size && means.rows == size && means.columns == dims &&
              variances.rows == size && variances.columns == dims,
          "expected a mixture of ", size, " x ", dims, ", but got ", weights.size(), " weights, ", means.rows,
          " x ", means.columns, " means and ", variances.rows, " x ", variances.columns, " variances");
}

Mixture::Mixture(const GmmParameters& parameters)
    : size(parameters.means.rows), dims(parameters.means.columns), center(dims) {
  using std::numbers::log2e, std::numbers::pi;
  parameters.require_shape(size, dims);
  const auto& [weights, means, variances] = parameters;

  std::vector<double> mean(dims), log_heights(size);
  for (size_t k = 0; k < size; ++k) {
    for (size_t d = 0; d < dims; ++d) mean[d] += double{weights[k]} * means[k][d];
  }
  std::ranges::copy(mean, center.begin());

  const auto coefficients_of = [&](size_t k, size_t d) {
    const float mean_of_k = parameters.means[k][d], variance = parameters.variances[k][d];
    const float scale = std::sqrt(static_cast<float>(0.5 * log2e) / variance),
                shift = scale * (mean_of_k - center[d]);
    // Otherwise a cost could be NaN, which would rank behind the padding in a shortlist.
    require(std::isfinite(shift), "component ", k, " has a mean of ", mean_of_k,
            ", which is too large for its variance of ", variance);
    return std::pair{scale, shift};
  };
  for (size_t d = 0; d < dims; ++d) {
    size_t alike = 1;
    while (alike < size && means[alike][d] == means[0][d] && variances[alike][d] == variances[0][d]) ++alike;
    if (alike < size || d == 0) {  // The kernels need one.
      varying.push_back(d);
    } else {
      const auto [scale, shift] = coefficients_of(0, d);
      shared.push_back({d, scale, shift});
    }
  }

  coefficients.resize(round_up(size, kGroup) * varying.size() * 2);
  for (size_t k = 0; k < size; ++k) {
    log_heights[k] = std::log(weights[k]) - 0.5 * dims * std::log(2 * pi);
    for (size_t d = 0; d < dims; ++d) log_heights[k] -= 0.5 * std::log(variances[k][d]);
    for (size_t i = 0; i < varying.size(); ++i) {
      float* pair = &coefficients[((k / kGroup * varying.size() + i) * kGroup + k % kGroup) * 2];
      std::tie(pair[0], pair[1]) = coefficients_of(k, varying[i]);
    }
  }

  const double highest = std::ranges::max(log_heights);
  log_peak = static_cast<float>(highest);
  offsets.assign(round_up(size, kGroup), std::numeric_limits<float>::infinity());
  for (size_t k = 0; k < size; ++k) offsets[k] = static_cast<float>((highest - log_heights[k]) * log2e);
  if (shared.empty() && Screen::pays(size, dims)) screen.emplace(*this, parameters);
}

void Mixture::require_width(Frames frames) const {
  require(frames.columns == dims, "the model has ", dims, " dimensions, but the features have ",
          frames.columns);
}

}  // namespace samevoice
