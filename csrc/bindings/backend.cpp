#include "backend/linear.h"
#include "backend/packed_dot.h"
#include "bindings/arrays.h"

namespace samevoice {

void bind_backend(py::module_& module) {
  py::class_<Linear>(module, "Linear")
      .def(py::init([](const Array<float>& matrix) { return Linear(view(matrix)); }))
      .def("__call__", [](const Linear& linear, const Array<float>& array) {
        const Frames rows = view(array);
        const Output<float> result(rows.rows, linear.outputs);
        run<Product>([&](auto kernels) { kernels.apply(linear, rows, result.view); });
        return result.array;
      });
  module.def("packed_products", [](const Array<int8_t>& codes, size_t bits, const Array<float>& array) {
    const auto rows = view(codes);
    const Frames vectors = view(array);
    const Output<float> result(rows.rows, vectors.rows);
    run<PackedDot>([&](auto kernels) { kernels.products(rows, bits, vectors, result.view); });
    return result.array;
  });
}

}  // namespace samevoice
