#include "bindings/arrays.h"
#include "fmllr/row_update.h"
#include "fmllr/statistics.h"

namespace samevoice {
namespace {

py::tuple statistics(const Mixture& mixture, const GmmArrays& arrays, const Array<float>& frame_array,
                     const Array<float>& aligned_array) {
  const GmmParameters parameters = view(arrays);
  const Frames frames = view(frame_array), aligned = view(aligned_array);
  const size_t width = mixture.dims + 1;
  const Output<double> linear(mixture.dims, width), quadratic(mixture.dims, width * width);
  const double total = run<FmllrStatistics>([&](auto kernels) {
    return kernels.compute(mixture, parameters, frames, aligned, linear.view, quadratic.view);
  });
  return py::make_tuple(linear.array, quadratic.array, total);
}

Output<double> copy_of(const Array<double>& array) {
  const auto source = view(array);
  Output<double> copy(source.rows, source.columns);
  std::ranges::copy(source.flat(), copy.view.data);
  return copy;
}

Array<double> update_rows(double count, const Array<double>& inverse_array,
                          const Array<double>& solution_array, size_t sweeps, const Array<double>& start,
                          const Array<double>& start_cofactors) {
  const auto inverses = view(inverse_array), solutions = view(solution_array);
  const auto transform = copy_of(start), cofactors = copy_of(start_cofactors);
  run<RowUpdate>([&](auto kernels) {
    kernels.sweep(count, inverses, solutions, sweeps, transform.view, cofactors.view);
  });
  return transform.array;
}

}  // namespace

void bind_fmllr(py::module_& module) {
  module.def("fmllr_statistics", statistics);
  module.def("update_rows", update_rows);
}

}  // namespace samevoice
