#include "bindings/arrays.h"
#include "features/filters.h"
#include "features/mfcc.h"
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

Array<float> sliding_mean(const Array<float>& array, size_t window, bool normalize_variance) {
  const Frames frames = view(array);
  const Output<float> result(frames.rows, frames.columns);
  run<SlidingMean>([&](auto kernels) { kernels.subtract(frames, window, normalize_variance, result.view); });
  return result.array;
}

Array<float> filter(const Array<float>& array, const Array<float>& tap_array, float pole) {
  const Frames frames = view(array), taps = view(tap_array);
  const Output<float> result(frames.rows, frames.columns * taps.rows);
  run<Filters>([&](auto kernels) {
    kernels.apply_taps(frames, taps, result.view);
    if (pole != 0) kernels.apply_pole(result.view, pole);
  });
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

}  // namespace

void bind_features(py::module_& module) {
  py::class_<MfccPlan>(module, "MfccPlan").def(py::init(&make_plan)).def("compute", mfcc);
  module.def("sliding_mean", sliding_mean);
  module.def("filter", filter);
  module.def("warp", warp);
}

}  // namespace samevoice
