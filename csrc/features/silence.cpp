#include "features/silence.h"

#include <cmath>
#include <deque>
#include <limits>

#include "runtime/error.h"

namespace samevoice {
namespace {

constexpr size_t kFewestSpeechFrames = 20;
// Averages of this many frames hide the flutter of noise and the beat of two tones, but not a syllable.
constexpr size_t kSmoothingFrames = 5;
constexpr size_t kShapeCepstra = 6;
// The least that speech varies: the spread of its level, that of its shape for each filter, and the usual
// change of its level from one frame to the next.
constexpr float kLeastLevelSpread = 0.45f, kLeastShapeSpread = 0.45f, kLeastLevelChange = 0.03f;

// The peak is the level that this many frames reach. The very loudest may be a click.
constexpr size_t kPeakFrames = 10;
// Frames this near the peak (22 dB) mark the stretches that the histogram covers.
constexpr float kLoudRange = 5;
// Quantiles of the histogram that stand for the background and for speech.
constexpr double kLowQuantile = 0.05, kHighQuantile = 0.95;
// The threshold lies this share of the way up from the one to the other, but at most 35 dB under the speech.
constexpr float kThresholdShare = 0.25f, kSpeechRange = 8;

// The trained detector hears nothing that lies further under the level (56 dB), and its inputs are scaled to
// about ±2.
constexpr float kHeardRange = 13, kHeardScale = 4 / kHeardRange;

// These two reorder the values.
float ranked(std::vector<float>& values, size_t rank) {
  std::ranges::nth_element(values, values.begin() + static_cast<std::ptrdiff_t>(rank));
  return values[rank];
}

float quantile(std::vector<float>& values, double share) {
  return ranked(values, static_cast<size_t>(std::nearbyint(share * static_cast<double>(values.size() - 1))));
}

// NaN has no rank.
void require_finite(std::span<const float> values) {
  require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
          "the features hold NaN or infinity");
}

// Calls `job(t)` for each marked frame, and for those between two that are at most `longest` apart.
template <class Marked, class Position, class Job>
void for_each_bridged(size_t count, Marked&& marked, Position&& position, int64_t longest, Job&& job) {
  for (size_t t = 0, last = count; t < count; ++t) {
    if (!marked(t)) continue;
    const bool bridges = last < t && position(t) <= position(last) + longest;
    for (size_t between = bridges ? last + 1 : t; between <= t; ++between) job(between);
    last = t;
  }
}

// The interquartile range of one of the frames' values, after smoothing.
template <class Value>
float spread(size_t frames, Value&& value) {
  std::vector<float> means(frames / kSmoothingFrames);
  for (size_t t = 0; t < means.size() * kSmoothingFrames; ++t) {
    means[t / kSmoothingFrames] += value(t) / kSmoothingFrames;
  }
  return quantile(means, 0.75) - quantile(means, 0.25);
}

}  // namespace

float speech_threshold(std::span<const float> log_energies) {
  require_finite(log_energies);
  std::vector<float> levels;
  const auto keep_if_audible = [&](size_t t) {
    if (log_energies[t] > kDigitalSilence) levels.push_back(log_energies[t]);
  };
  for (size_t t = 0; t < log_energies.size(); ++t) keep_if_audible(t);
  if (levels.empty()) return std::numeric_limits<float>::infinity();
  const float peak = ranked(levels, levels.size() - std::min(kPeakFrames, levels.size()));
  const float loud = std::min(peak, std::max(peak - kLoudRange, (quantile(levels, kLowQuantile) + peak) / 2));

  levels.clear();
  for_each_bridged(
      log_energies.size(), [&](size_t t) { return log_energies[t] >= loud; },
      [](size_t t) { return static_cast<int64_t>(t); }, 2 * kLongestPause, keep_if_audible);
  const float low = quantile(levels, kLowQuantile), high = quantile(levels, kHighQuantile);
  return std::max(low + kThresholdShare * (high - low), high - kSpeechRange);
}

void mark_with_pauses(std::span<const bool> speech, std::span<const int64_t> positions,
                      std::span<bool> result) {
  require(positions.size() == speech.size(), "there are ", speech.size(), " flags for ", positions.size(),
          " positions");
  std::ranges::fill(result, false);
  for_each_bridged(
      speech.size(), [&](size_t t) { return speech[t]; }, [&](size_t t) { return positions[t]; },
      kLongestPause, [&](size_t t) { result[t] = true; });
}

bool varies_like_speech(Frames cepstra, std::span<const float> log_energies, size_t filters) {
  const size_t frames = log_energies.size();
  require(cepstra.rows == frames, "there are ", frames, " energies for ", cepstra.rows, " frames");
  if (frames < kFewestSpeechFrames) return false;
  require_finite(log_energies);
  require_finite(cepstra.flat());

  float shape = 0;
  for (size_t c = 1; c <= kShapeCepstra && c < cepstra.columns; ++c) {
    shape = std::hypot(shape, spread(frames, [&](size_t t) { return cepstra[t][c]; }));
  }
  // Keypad tones differ from one another, but each is steady.
  std::vector<float> changes(frames - 1);
  for (size_t t = 1; t < frames; ++t) changes[t - 1] = std::abs(log_energies[t] - log_energies[t - 1]);
  return spread(frames, [&](size_t t) { return log_energies[t]; }) > kLeastLevelSpread &&
         shape > kLeastShapeSpread * std::sqrt(static_cast<float>(filters)) &&
         quantile(changes, 0.5) > kLeastLevelChange;
}

void relate_to_level(Frames bands, Matrix<float> result) {
  require_finite(bands.flat());
  require(bands.columns > 0, "the frames have no bands");
  std::vector<float> peaks(bands.rows);
  for (size_t t = 0; t < bands.rows; ++t) peaks[t] = *std::max_element(bands[t], bands[t + 1]);
  // Frames that may yet be the loudest in reach, loudest first.
  std::deque<size_t> contenders;
  for (size_t t = 0, next = 0; t < bands.rows; ++t) {
    for (; next < std::min(t + kLevelReach + 1, bands.rows); ++next) {
      while (!contenders.empty() && peaks[contenders.back()] <= peaks[next]) contenders.pop_back();
      contenders.push_back(next);
    }
    if (contenders.front() + kLevelReach < t) contenders.pop_front();
    const float middle = std::max(peaks[contenders.front()], kDigitalSilence + kHeardRange) - kHeardRange / 2;
    for (size_t b = 0; b < bands.columns; ++b)
      result[t][b] = std::max(bands[t][b] - middle, -kHeardRange / 2) * kHeardScale;
  }
}

}  // namespace samevoice
