#include "gmm/mixture.h"

#include <cmath>
#include <limits>
#include <numbers>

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

  coefficients.resize(round_up(size, kGroup) * dims * 2);
  for (size_t k = 0; k < size; ++k) {
    log_heights[k] = std::log(weights[k]) - 0.5 * dims * std::log(2 * pi);
    for (size_t d = 0; d < dims; ++d) {
      float* pair = &coefficients[((k / kGroup * dims + d) * kGroup + k % kGroup) * 2];
      pair[0] = std::sqrt(static_cast<float>(0.5 * log2e) / variances[k][d]);
      pair[1] = pair[0] * (means[k][d] - center[d]);
      // Otherwise a cost could be NaN, which would rank behind the padding in a shortlist.
      require(std::isfinite(pair[1]), "component ", k, " has a mean of ", means[k][d],
              ", which is too large for its variance of ", variances[k][d]);
      log_heights[k] -= 0.5 * std::log(variances[k][d]);
    }
  }

  const double highest = std::ranges::max(log_heights);
  log_peak = static_cast<float>(highest);
  offsets.assign(round_up(size, kGroup), std::numeric_limits<float>::infinity());
  for (size_t k = 0; k < size; ++k) offsets[k] = static_cast<float>((highest - log_heights[k]) * log2e);
}

void Mixture::require_width(Frames frames) const {
  require(frames.columns == dims, "the model has ", dims, " dimensions, but the features have ",
          frames.columns);
}

}  // namespace samevoice
