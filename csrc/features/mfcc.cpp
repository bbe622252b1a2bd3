#include "features/mfcc.h"

#include <bit>
#include <numbers>

#include "runtime/error.h"

namespace samevoice {

MfccPlan::MfccPlan(std::span<const float> taper, size_t shift_samples, float preemphasis_factor,
                   Matrix<const float> filters, Matrix<const float> cosines)
    : window(taper.begin(), taper.end()),
      shift(shift_samples),
      bins(filters.columns),
      cepstra(cosines.rows ? cosines.rows : filters.rows),
      preemphasis(preemphasis_factor),
      transform(cosines.flat().begin(), cosines.flat().end()),
      bit_reversed(bins) {
  require(shift > 0 && !window.empty(), "frames need a length and a shift of at least one sample");
  require(std::has_single_bit(bins) && bins >= 2 && window.size() <= 2 * bins, "frames of ", window.size(),
          " samples do not fit a spectrum of ", bins, " bins");
  require(cosines.columns == filters.rows, "the transform takes ", cosines.columns, " filters, not ",
          filters.rows);

  for (size_t f = 0; f < filters.rows; ++f) {
    size_t first = 1, end = bins;  // Bin 0 holds the mean, which is removed.
    while (first < end && filters[f][first] == 0) ++first;
    while (first < end && filters[f][end - 1] == 0) --end;
    bank.push_back({first, {filters[f] + first, filters[f] + end}});
  }
  for (size_t k = 0; k < 2 * bins; ++k) roots.emplace_back(std::polar(1.0, -std::numbers::pi * k / bins));
  for (size_t k = 1; k < bins; ++k) {
    bit_reversed[k] = static_cast<uint32_t>(bit_reversed[k / 2] / 2 + k % 2 * bins / 2);
  }
}

}  // namespace samevoice
