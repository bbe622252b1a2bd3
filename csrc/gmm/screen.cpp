#include "gmm/screen.h"

#include "gmm/mixture.h"

namespace samevoice {

Screen::Screen(const Mixture& mixture, const GmmParameters& parameters)
    : units(mixture.dims),
      usual(mixture.dims),
      offsets(mixture.offsets),
      codes(offsets.size() * mixture.dims),
      padded_dims(round_up(mixture.dims, kWidestVector)),
      rows(mixture.size * 2 * padded_dims) {
  constexpr size_t kGroup = Mixture::kGroup;
  const size_t size = mixture.size, dims = mixture.dims;
  const auto square = [](double value) { return value * value; };

  std::vector<double> variances(dims), widths(dims);
  for (size_t k = 0; k < size; ++k) {
    for (size_t d = 0; d < dims; ++d) {
      const float* pair = &mixture.coefficients[((k / kGroup * dims + d) * kGroup + k % kGroup) * 2];
      rows[2 * k * padded_dims + d] = pair[0], rows[(2 * k + 1) * padded_dims + d] = pair[1];
      const double weight = parameters.weights[k];
      variances[d] +=
          weight * (parameters.variances[k][d] + square(parameters.means[k][d] - mixture.center[d]));
      widths[d] += weight / pair[0];  // A mean of deviations, which a few narrow components do not sway.
    }
  }
  for (size_t d = 0; d < dims; ++d) {
    units[d] = static_cast<float>(1 / std::sqrt(variances[d]));
    usual[d] = static_cast<float>(variances[d] / square(widths[d]));
  }

  std::vector<std::pair<double, double>> weights(dims * kGroup);
  for (size_t first = 0; first < size; first += kGroup) {
    std::ranges::fill(weights, std::pair{0., 0.});
    double longest = 0, peak = 0;
    for (size_t k = first; k < std::min(first + kGroup, size); ++k) {
      double offset = offsets[k], squares = 0;
      for (size_t d = 0; d < dims; ++d) {
        const double scale = double{rows[2 * k * padded_dims + d]} / units[d];
        const double shift = rows[(2 * k + 1) * padded_dims + d];
        const auto [a, b] =
            weights[d * kGroup + k - first] = {-2 * scale * shift, 2 * (square(scale) - usual[d])};
        offset += square(shift) + b / 2, squares += square(a) + square(b);
        peak = std::max({peak, std::abs(a), std::abs(b)});
      }
      offsets[k] = static_cast<float>(offset), longest = std::max(longest, std::sqrt(squares));
    }
    const float step = steps.emplace_back(code_step(longest, peak));
    log_steps.push_back(std::log2(step));
    for (size_t i = 0; i < weights.size(); ++i)
      codes[first * dims + i] = code_pair(static_cast<float>(weights[i].first / step),
                                          static_cast<float>(weights[i].second / step));
  }
}

}  // namespace samevoice
