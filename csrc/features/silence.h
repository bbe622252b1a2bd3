// Silence removal by the energy histogram. Energies are natural logarithms: 1 is 4.3 dB.
#pragma once

#include <cstdint>

#include "runtime/matrix.h"

namespace samevoice {

// Just above the floor of the log energy. Such frames are padding or dropouts, and say nothing of the
// channel.
constexpr float kDigitalSilence = -15;
// Frames. A shorter gap is a pause within speech; a longer one is cut out.
constexpr int64_t kLongestPause = 60;

// The energy that parts speech from silence. It moves with the gain. The histogram covers only the stretches
// around loud frames, so silence before, after and between them, however long, does not move it.
float speech_threshold(std::span<const float> log_energies);

// Marks the speech and the short pauses within it. `positions` gives each frame's place in the recording.
void mark_with_pauses(std::span<const bool> speech, std::span<const int64_t> positions,
                      std::span<bool> result);

// Whether the frames above the threshold are speech, for a histogram always has a top half. Speech keeps
// changing in both level and spectral shape. Tones and hum hold their level while they sound, and noise holds
// its shape even when its level moves.
bool varies_like_speech(Frames cepstra, std::span<const float> log_energies, size_t filters);

// The input of the trained speech detector: log filter-bank energies against the level, which is the highest
// of them within kLevelReach frames. So neither the gain nor anything far away matters.
constexpr size_t kLevelReach = 50;
void relate_to_level(Frames bands, Matrix<float> result);

}  // namespace samevoice
