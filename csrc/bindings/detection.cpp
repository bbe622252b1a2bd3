#include "bindings/arrays.h"
#include "detection/bimodal.h"

namespace samevoice {

void bind_detection(py::module_& module) {
  module.def("upper_means", [](const Array<float>& array, size_t iterations) {
    const auto scores = view(array);
    const Output<float> result(scores.columns);
    run<Bimodal>([&](auto kernels) { kernels.upper_means(scores, iterations, result.view.flat()); });
    return result.array;
  });
}

}  // namespace samevoice
