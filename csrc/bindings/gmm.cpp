#include "bindings/arrays.h"
#include "gmm/accumulate.h"
#include "gmm/likelihood.h"
#include "gmm/shortlist.h"
#include "gmm/speaker_bank.h"

namespace samevoice {
namespace {

Mixture make_mixture(const GmmArrays& arrays) { return Mixture(view(arrays)); }

Array<float> log_likelihood(const Mixture& mixture, const Array<float>& array) {
  const Frames frames = view(array);
  const Output<float> result(frames.rows);
  run<Likelihood>([&](auto kernels) { kernels.compute(mixture, frames, result.view.flat()); });
  return result.array;
}

Array<int32_t> shortlist(const Mixture& mixture, const Array<float>& array, size_t length) {
  const Frames frames = view(array);
  const Output<int32_t> result(frames.rows, length);
  run<Shortlist>([&](auto kernels) { kernels.compute(mixture, frames, 0, result.view, nullptr); });
  return result.array;
}

py::tuple accumulate(const Mixture& mixture, const Array<float>& array, bool with_squares) {
  const Frames frames = view(array);
  const Output<double> counts(mixture.size), sums(mixture.size, mixture.dims);
  const Output<double> squares(with_squares ? mixture.size : 0, mixture.dims);
  const double total = run<Accumulator>([&](auto kernels) {
    return kernels.compute(mixture, frames, {counts.view.flat(), sums.view, squares.view});
  });
  return py::make_tuple(counts.array, sums.array, squares.array, total);
}

Array<float> accumulate_windows(const Mixture& mixture, const Array<float>& array, size_t step) {
  require(step > 0, "the step must be at least one frame");
  const Frames frames = view(array);
  const Output<float> rows(divide_up(frames.rows, step), mixture.size * (1 + mixture.dims) + 1);
  run<Accumulator>([&](auto kernels) { kernels.windows(mixture, frames, step, rows.view); });
  return rows.array;
}

SpeakerBank make_bank(const GmmArrays& ubm_arrays, const std::vector<GmmArrays>& speaker_arrays) {
  const GmmParameters ubm = view(ubm_arrays);
  std::vector<GmmParameters> speakers;
  for (const auto& arrays : speaker_arrays) speakers.push_back(view(arrays));
  const py::gil_scoped_release release;
  return {ubm, speakers};
}

Array<float> sum_ratios(const SpeakerBank& bank, const Array<float>& array, size_t top, size_t step) {
  require(step > 0, "the step must be at least one frame");
  const Frames frames = view(array);
  const Output<float> sums(divide_up(frames.rows, step), bank.size);
  run<TopScoring>([&](auto kernels) { kernels.compute(bank, frames, top, step, sums.view); });
  return sums.array;
}

}  // namespace

void bind_gmm(py::module_& module) {
  py::class_<Mixture>(module, "Mixture")
      .def(py::init(&make_mixture))
      .def_readonly("center", &Mixture::center)
      .def("log_likelihood", log_likelihood)
      .def("shortlist", shortlist)
      .def("accumulate", accumulate)
      .def("accumulate_windows", accumulate_windows);
  py::class_<SpeakerBank>(module, "SpeakerBank").def(py::init(&make_bank)).def("sum_ratios", sum_ratios);
}

}  // namespace samevoice
