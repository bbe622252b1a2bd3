// EM for a mixture of two one-dimensional Gaussians, one target in each lane.
#include <numbers>

#include "detection/bimodal.h"
#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace samevoice {
namespace {

constexpr size_t kBlockTargets = 256;
constexpr float kVarianceFloor = 0.01f;  // of the scores' own variance

struct Moments {
  Floats count{1e-6f}, sum{0}, squares{0};

  XSIMD_INLINE void add(Floats weight, Floats x) {
    count += weight, sum += weight * x, squares += weight * x * x;
  }
};

struct Gaussian {
  Floats weight, mean, variance;

  static Gaussian fit(const Moments& moments) {
    const Floats mean = moments.sum / moments.count;
    return {moments.count, mean,
            xsimd::max(moments.squares / moments.count - mean * mean, Floats(kVarianceFloor))};
  }
};

// `scores` have zero mean and unit variance.
Floats upper_mean(std::span<const Floats> scores, size_t iterations) {
  constexpr float kHalfLog2e = 0.5f * std::numbers::log2e_v<float>;
  Gaussian low{1.f, -1.f, 1.f}, high{1.f, 1.f, 1.f};
  for (size_t iteration = 0; iteration < iterations; ++iteration) {
    const Floats prior_odds = low.weight / high.weight * xsimd::sqrt(high.variance / low.variance);
    const Floats low_scale = kHalfLog2e / low.variance, high_scale = kHalfLog2e / high.variance;
    Moments lows, highs;
    for (const Floats x : scores) {
      const Floats exponent =
          high_scale * (x - high.mean) * (x - high.mean) - low_scale * (x - low.mean) * (x - low.mean);
      const Floats posterior = 1.f / (1.f + prior_odds * power_of_two(xsimd::min(exponent, Floats(60))));
      lows.add(1.f - posterior, x), highs.add(posterior, x);
    }
    low = Gaussian::fit(lows), high = Gaussian::fit(highs);
  }
  return xsimd::max(low.mean, high.mean);
}

}  // namespace

template <InstructionSet Set>
void Bimodal<Set>::upper_means(Matrix<const float> scores, size_t iterations, std::span<float> result) {
  require(scores.rows > 0, "a bimodal fit needs at least one score");
  const auto windows = static_cast<float>(scores.rows);
  for_each_block(scores.columns, kBlockTargets, [&](size_t first, size_t count) {
    Buffer<Floats> column(scores.rows);
    for (size_t target = first; target < first + count; target += kLanes) {
      const size_t lanes = std::min(kLanes, scores.columns - target);
      float values[kLanes] = {};
      Floats mean(0), variance(0);
      for (size_t i = 0; i < scores.rows; ++i) {
        std::copy_n(scores[i] + target, lanes, values);
        mean += column[i] = load(values);
      }
      mean /= windows;
      for (Floats& x : column) x -= mean, variance += x * x;
      const Floats deviation = xsimd::sqrt(variance / windows),
                   scale = 1.f / xsimd::max(deviation, Floats(1e-20f));
      require(xsimd::all(xsimd::isfinite(deviation)), "the scores hold NaN or infinity");
      for (Floats& x : column) x *= scale;
      store(values, mean + deviation * upper_mean(column, iterations));
      std::copy_n(values, lanes, &result[target]);
    }
  });
}

template struct Bimodal<kTarget>;

}  // namespace samevoice
