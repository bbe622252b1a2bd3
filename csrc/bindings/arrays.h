// Between NumPy arrays and the core's views. The Python layer has already converted types and layouts.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "gmm/mixture.h"
#include "runtime/dispatch.h"
#include "runtime/error.h"
#include "runtime/matrix.h"

namespace samevoice {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
std::span<const T> view_vector(const Array<T>& array) {
  require(array.ndim() == 1, "expected a vector, but got ", array.ndim(), " axes");
  return {array.data(), static_cast<size_t>(array.size())};
}

template <class T>
Matrix<const T> view(const Array<T>& array) {
  require(array.ndim() == 2, "expected a matrix, but got ", array.ndim(), " axes");
  return {array.data(), static_cast<size_t>(array.shape(0)), static_cast<size_t>(array.shape(1))};
}

// Weights, means and variances.
using GmmArrays = std::tuple<Array<float>, Array<float>, Array<float>>;

inline GmmParameters view(const GmmArrays& arrays) {
  const auto& [weights, means, variances] = arrays;
  return {view_vector(weights), view(means), view(variances)};
}

// A new array and the view through which a kernel fills it.
template <class T>
struct Output {
  explicit Output(size_t size) : array(static_cast<py::ssize_t>(size)), view{array.mutable_data(), size, 1} {}
  Output(size_t rows, size_t columns) : array({rows, columns}), view{array.mutable_data(), rows, columns} {}

  Array<T> array;
  Matrix<T> view;
};

// Lets other Python threads run, unless the work is on so few values that it takes less time than waking one.
class ReleaseIfLong {
 public:
  static constexpr size_t kManyValues = 50'000;

  explicit ReleaseIfLong(size_t values) {
    if (values >= kManyValues) release_.emplace();
  }

 private:
  std::optional<py::gil_scoped_release> release_;
};

// Calls `job` with the chosen instruction set's `Kernels`.
template <template <InstructionSet> class Kernels, class Job>
auto run(Job&& job, size_t values = ReleaseIfLong::kManyValues) {
  const ReleaseIfLong release(values);
  return dispatch<Kernels>(job);
}

void bind_runtime(py::module_& module);
void bind_features(py::module_& module);
void bind_gmm(py::module_& module);
void bind_detection(py::module_& module);
void bind_fmllr(py::module_& module);
void bind_ivector(py::module_& module);
void bind_network(py::module_& module);
void bind_backend(py::module_& module);

}  // namespace samevoice
