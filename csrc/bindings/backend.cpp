#include "backend/packed_dot.h"
#include "bindings/arrays.h"

namespace samevoice {

void bind_backend(py::module_& module) {
  module.def("packed_products", [](const Array<int8_t>& codes, size_t bits, const Array<float>& array) {
    const auto rows = view(codes);
    const Frames vectors = view(array);
    const Output<float> result(rows.rows, vectors.rows);
    run<PackedDot>([&](auto kernels) { kernels.products(rows, bits, vectors, result.view); });
    return result.array;
  });
}

}  // namespace samevoice
