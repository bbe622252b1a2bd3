#include "gmm/speaker_bank.h"

#include <cmath>
#include <numbers>

#include "runtime/parallel.h"

namespace samevoice {
namespace {

// Writes component k's [constant, x terms, x² terms], kSideBySide apart.
void write_difference(const GmmParameters& ubm, const GmmParameters& speaker, size_t k,
                      std::span<const float> center, float* column) {
  using std::numbers::log2e;
  const size_t dims = center.size();
  const auto write = [&](size_t row, double value) {
    column[row * SpeakerBank::kSideBySide] = static_cast<float>(log2e * value);
  };
  const auto log_ratio = [](float own, float other) {
    constexpr double kTiny = 1e-30;  // A weight may be zero.
    return own == other ? 0 : std::log((own + kTiny) / (other + kTiny));
  };
  double constant = log_ratio(speaker.weights[k], ubm.weights[k]);
  for (size_t d = 0; d < dims; ++d) {
    const double mean = double{speaker.means[k][d]} - center[d],
                 ubm_mean = double{ubm.means[k][d]} - center[d];
    const double precision = 1.0 / speaker.variances[k][d], ubm_precision = 1.0 / ubm.variances[k][d];
    constant -= 0.5 * (mean * mean * precision - ubm_mean * ubm_mean * ubm_precision +
                       log_ratio(speaker.variances[k][d], ubm.variances[k][d]));
    write(1 + d, mean * precision - ubm_mean * ubm_precision);
    if (precision != ubm_precision) write(1 + dims + d, 0.5 * (ubm_precision - precision));
  }
  write(0, constant);
}

}  // namespace

SpeakerBank::SpeakerBank(const GmmParameters& background, const std::vector<GmmParameters>& speakers)
    : ubm(background), size(speakers.size()), terms(ubm.dims) {
  for (const auto& speaker : speakers) {
    speaker.require_shape(ubm.size, ubm.dims);
    if (!std::ranges::equal(speaker.variances.flat(), background.variances.flat())) terms = 2 * ubm.dims;
  }
  const size_t stride = (1 + terms) * kSideBySide;
  coefficients.resize(divide_up(size + 1, kSideBySide) * ubm.size * stride);
  for_each_block(size + 1, kSideBySide, [&](size_t first, size_t count) {
    float* shelf = &coefficients[first / kSideBySide * ubm.size * stride];
    for (size_t k = 0; k < ubm.size; ++k) {
      for (size_t slot = std::max(first, size_t{1}); slot < first + count; ++slot) {
        write_difference(background, speakers[slot - 1], k, ubm.center, shelf + k * stride + slot - first);
      }
    }
  });
}

}  // namespace samevoice
