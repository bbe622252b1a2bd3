// The components are summed out first, which leaves two weights for each frame and dimension i: Σ_k γ/σ_i²
// and Σ_k γ μ_i/σ_i². The statistics are then matrix products over the frames, with i across the lanes.
#include <numeric>

#include "fmllr/statistics.h"
#include "gmm/posteriors.h"
#include "runtime/parallel.h"

namespace samevoice {
namespace {

constexpr size_t kBlockFrames = 4096;
constexpr size_t kFrames = Posteriors::kFrames, kVectors = Posteriors::kVectors;
constexpr size_t kTileRows = 6, kMostVectors = kRegisters / 8;

// One row for each component: [1/σ², μ/σ²], each half padded to `width`.
Buffer<float> component_weights(const Mixture& mixture, const GmmParameters& parameters, size_t width) {
  Buffer<float> weights(mixture.size * 2 * width);
  for (size_t k = 0; k < mixture.size; ++k) {
    for (size_t d = 0; d < mixture.dims; ++d) {
      weights[2 * k * width + d] = 1 / parameters.variances[k][d];
      weights[(2 * k + 1) * width + d] =
          (parameters.means[k][d] - mixture.center[d]) / parameters.variances[k][d];
    }
  }
  return weights;
}

void sum_components(const Posteriors& posteriors, Matrix<const float> components, Buffer<float>& frames) {
  std::ranges::fill(frames, 0.f);
  const size_t width = components.columns;
  for (size_t column = 0; column < width; column += 8 * kLanes) {
    with_constant<8>((width - column) / kLanes, [&](auto constant) {
      constexpr size_t vectors = constant;
      float* const rows = &frames[column];
      for (size_t k = 0; k < components.rows; ++k) {
        if (!posteriors.any_frame(k)) continue;
        Floats weights[vectors];
        SAMEVOICE_UNROLL
        for (size_t v = 0; v < vectors; ++v) weights[v] = load(components[k] + column + v * kLanes);
        posteriors.for_each_frame(k, [&](size_t t, Floats share) {
          SAMEVOICE_UNROLL
          for (size_t v = 0; v < vectors; ++v) {
            float* const sum = rows + t * width + v * kLanes;
            store(sum, xsimd::fma(share, weights[v], load(sum)));
          }
        });
      }
    });
  }
}

// totals[r][i] += Σ_t left[r][t] · weights[t][i], for kTileRows rows of `left` and `width` values of i.
void add_product(const Floats* left, const float* weights, size_t width, float* totals) {
  std::array<const float*, kTileRows> rows;
  for (size_t r = 0; r < kTileRows; ++r) rows[r] = reinterpret_cast<const float*>(left + r * kVectors);
  for (size_t column = 0; column < width; column += kMostVectors * kLanes) {
    with_constant<kMostVectors>((width - column) / kLanes, [&](auto constant) {
      constexpr size_t vectors = constant;
      Floats sums[kTileRows][vectors];
      const auto slot = [&](size_t r, size_t v) { return totals + r * width + column + v * kLanes; };
      SAMEVOICE_UNROLL
      for (size_t r = 0; r < kTileRows; ++r) {
        SAMEVOICE_UNROLL
        for (size_t v = 0; v < vectors; ++v) sums[r][v] = load(slot(r, v));
      }
      multiply_add(rows, weights + column, 2 * width, kFrames, sums);
      SAMEVOICE_UNROLL
      for (size_t r = 0; r < kTileRows; ++r) {
        SAMEVOICE_UNROLL
        for (size_t v = 0; v < vectors; ++v) store(slot(r, v), sums[r][v]);
      }
    });
  }
}

}  // namespace

template <InstructionSet Set>
double FmllrStatistics<Set>::compute(const Mixture& mixture, const GmmParameters& parameters, Frames frames,
                                     Frames aligned, Matrix<double> linear, Matrix<double> quadratic) {
  parameters.require_shape(mixture.size, mixture.dims);
  mixture.require_width(frames), mixture.require_width(aligned);
  require(frames.rows == aligned.rows, "got ", frames.rows, " frames, but ", aligned.rows, " to align");
  const size_t dims = mixture.dims, width = round_up(dims, kLanes);
  const Buffer<float> components = component_weights(mixture, parameters, width);

  // Each row of the totals belongs to a product ξ_a·ξ_b: the upper triangle, then ξ_a·1 for the linear part.
  // Whole tiles are filled up with spare rows.
  std::vector<std::pair<size_t, size_t>> products;
  for (size_t a = 0; a <= dims; ++a) {
    for (size_t b = a; b <= dims; ++b) products.emplace_back(a, b);
  }
  const size_t triangle = products.size(), first_linear = round_up(triangle, kTileRows);
  products.resize(first_linear);
  for (size_t a = 0; a <= dims; ++a) products.emplace_back(a, dims);
  products.resize(round_up(products.size(), kTileRows));

  std::vector<double> log_likelihoods(divide_up(frames.rows, kBlockFrames));
  const auto add_block = [&](size_t first, size_t count, float* totals) {
    Posteriors posteriors(mixture);
    Buffer<float> weights(kFrames * 2 * width);
    Buffer<Floats> extended((width + 1) * kVectors), scaled(extended.size());
    for (size_t t = first; t < first + count; t += kFrames) {
      log_likelihoods[first / kBlockFrames] += posteriors.compute(aligned, t);
      sum_components(posteriors, {components.data(), mixture.size, 2 * width}, weights);
      for (size_t v = 0; v < kVectors; ++v) {
        load_columns(frames.flat(), t + v * kLanes, dims, dims, &extended[v], kVectors);
        for (size_t d = 0, at = v; d <= dims; ++d, at += kVectors) {
          extended[at] = d < dims ? extended[at] - mixture.center[d] : Floats(1);
          scaled[at] = extended[at] * posteriors.scale(v);
        }
      }
      for (size_t row = 0; row < products.size(); row += kTileRows) {
        Floats left[kTileRows * kVectors];
        for (size_t r = 0; r < kTileRows; ++r) {
          const auto [a, b] = products[row + r];
          for (size_t v = 0; v < kVectors; ++v)
            left[r * kVectors + v] = extended[a * kVectors + v] * scaled[b * kVectors + v];
        }
        add_product(left, &weights[row < first_linear ? 0 : width], width, totals + row * width);
      }
    }
  };
  const auto totals = sum_over_blocks(frames.rows, kBlockFrames, products.size() * width, add_block);

  for (size_t i = 0; i < dims; ++i) {
    for (size_t a = 0; a <= dims; ++a) linear[i][a] = totals[(first_linear + a) * width + i];
    for (size_t row = 0; row < triangle; ++row) {
      const auto [a, b] = products[row];
      quadratic[i][a * (dims + 1) + b] = quadratic[i][b * (dims + 1) + a] = totals[row * width + i];
    }
  }
  return std::accumulate(log_likelihoods.begin(), log_likelihoods.end(), 0.0);
}

template struct FmllrStatistics<kTarget>;

}  // namespace samevoice
