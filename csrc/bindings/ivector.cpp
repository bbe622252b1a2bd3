#include "bindings/arrays.h"
#include "ivector/cholesky.h"

namespace samevoice {

void bind_ivector(py::module_& module) {
  module.def("solve_packed",
             [](const Array<float>& matrix_array, const Array<float>& vector_array, bool with_moments) {
               const auto matrices = view(matrix_array), vectors = view(vector_array);
               const Output<float> solutions(vectors.rows, vectors.columns), log_determinants(vectors.rows);
               const Output<float> moments(with_moments ? matrices.rows : 0, matrices.columns);
               run<Cholesky>([&](auto kernels) {
                 kernels.solve(matrices, vectors, solutions.view, log_determinants.view.flat(), moments.view);
               });
               return py::make_tuple(solutions.array, log_determinants.array, moments.array);
             });
}

}  // namespace samevoice
