#include "bindings/arrays.h"
#include "features/bandwidth.h"
#include "features/clipping.h"
#include "features/filters.h"
#include "features/mfcc.h"
#include "features/pitch.h"
#include "features/recording_mean.h"
#include "features/silence.h"
#include "features/sliding_mean.h"
#include "features/warping.h"

namespace samevoice {
namespace {

MfccPlan make_plan(const Array<float>& window, size_t shift, float preemphasis, const Array<float>& filters,
                   const Array<float>& cosines) {
  return {view_vector(window), shift, preemphasis, view(filters), view(cosines)};
}

py::tuple mfcc(const MfccPlan& plan, const Array<float>& array) {
  const auto samples = view_vector(array);
  const Output<float> cepstra(plan.count_frames(samples.size()), plan.cepstra), energies(cepstra.view.rows);
  run<Mfcc>([&](auto kernels) { kernels.compute(plan, samples, cepstra.view, energies.view.flat()); });
  return py::make_tuple(cepstra.array, energies.array);
}

Array<float> measure_band(const MfccPlan& plan, const Array<float>& array, size_t mirror) {
  const auto samples = view_vector(array);
  const Output<float> measures(plan.count_frames(samples.size()), kBandMeasures);
  run<Bandwidth>([&](auto kernels) { kernels.measure(plan, samples, mirror, measures.view); });
  return measures.array;
}

Array<float> measure_peaks(const Array<float>& array, size_t shift, size_t frames) {
  const auto samples = view_vector(array);
  require(frames <= samples.size(), "there are more frames than samples");
  const Output<float> peaks(frames, kPeakMeasures);
  run<Peaks>([&](auto kernels) { kernels.measure(samples, shift, peaks.view); }, samples.size() / 4);
  return peaks.array;
}

PitchPlan make_pitch_plan(size_t frame_samples, size_t shift, const Array<float>& cosines,
                          const Array<float>& sines, const Array<float>& combs, std::vector<float> values) {
  require(frame_samples > 0 && shift > 0, "frames need samples and a shift");
  return {frame_samples,    shift, Linear(view(cosines)), Linear(view(sines)), Linear(view(combs)),
          std::move(values)};
}

Array<float> measure_pitch(const PitchPlan& plan, const Array<float>& array) {
  const auto samples = view_vector(array);
  const size_t size = samples.size();
  const Output<float> result(size < plan.frame_samples ? 0 : 1 + (size - plan.frame_samples) / plan.shift, 2);
  run<Pitch>([&](auto kernels) { kernels.measure(plan, samples, result.view); });
  return result.array;
}

Array<float> recording_mean(const Array<float>& array, const Array<bool>& flags, bool normalize_variance) {
  const Frames frames = view(array);
  const auto counted = view_vector(flags);
  const Output<float> result(frames.rows, frames.columns);
  run<RecordingMean>(
      [&](auto kernels) { kernels.subtract(frames, counted, normalize_variance, result.view); },
      frames.flat().size());
  return result.array;
}

Array<float> sliding_mean(const Array<float>& array, size_t window, bool normalize_variance) {
  const Frames frames = view(array);
  const Output<float> result(frames.rows, frames.columns);
  run<SlidingMean>([&](auto kernels) { kernels.subtract(frames, window, normalize_variance, result.view); },
                   frames.flat().size());
  return result.array;
}

Array<float> filter(const Array<float>& array, const Array<float>& tap_array, float pole) {
  const Frames frames = view(array), taps = view(tap_array);
  const Output<float> result(frames.rows, frames.columns * taps.rows);
  run<Filters>(
      [&](auto kernels) {
        kernels.apply_taps(frames, taps, result.view);
        if (pole != 0) kernels.apply_pole(result.view, pole);
      },
      result.view.flat().size() * taps.columns / kWidestVector);
  return result.array;
}

Array<float> warp(const Array<float>& array, const Array<float>& quantile_array) {
  const Frames frames = view(array);
  const auto quantiles = view_vector(quantile_array);
  require(quantiles.size() % 2 == 1, "warping needs an odd number of quantiles, not ", quantiles.size());
  const Output<float> result(frames.rows, frames.columns);
  run<Warping>([&](auto kernels) { kernels.apply(frames, quantiles, result.view); });
  return result.array;
}

void bind_silence(py::module_& module) {
  module.attr("DIGITAL_SILENCE") = kDigitalSilence;
  module.def("speech_threshold", [](const Array<float>& array) {
    const auto log_energies = view_vector(array);
    const ReleaseIfLong release(log_energies.size());
    return speech_threshold(log_energies);
  });
  module.attr("LEVEL_REACH") = kLevelReach;
  module.def("relate_to_level", [](const Array<float>& array) {
    const Frames bands = view(array);
    const Output<float> result(bands.rows, bands.columns);
    {
      const ReleaseIfLong release(bands.flat().size());
      relate_to_level(bands, result.view);
    }
    return result.array;
  });
  module.def("with_pauses", [](const Array<bool>& speech, const Array<int64_t>& positions) {
    const Output<bool> result(speech.size());
    mark_with_pauses(view_vector(speech), view_vector(positions), result.view.flat());
    return result.array;
  });
  module.def("varies_like_speech", [](const Array<float>& frames, const Array<float>& array, size_t filters) {
    const Frames cepstra = view(frames);
    const auto log_energies = view_vector(array);
    const ReleaseIfLong release(cepstra.flat().size());
    return varies_like_speech(cepstra, log_energies, filters);
  });
}

}  // namespace

void bind_features(py::module_& module) {
  py::class_<MfccPlan>(module, "MfccPlan")
      .def(py::init(&make_plan))
      .def("compute", mfcc)
      .def("measure_band", measure_band);
  py::class_<PitchPlan>(module, "PitchPlan").def(py::init(&make_pitch_plan)).def("measure", measure_pitch);
  module.def("measure_peaks", measure_peaks);
  module.def("clipped_share", [](const Array<float>& peaks) { return clipped_share(view(peaks)); });
  module.def("recording_mean", recording_mean);
  module.def("sliding_mean", sliding_mean);
  module.def("filter", filter);
  module.def("warp", warp);
  bind_silence(module);
}

}  // namespace samevoice
