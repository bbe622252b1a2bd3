#include "network/network.h"

#include "bindings/arrays.h"

namespace samevoice {
namespace {

void add_layer(Network& network, const Array<float>& weights, const Array<float>& biases, size_t frame_stride,
               size_t band_stride, size_t dilation, bool residual) {
  require(weights.ndim() == 4, "a layer's weights have 4 axes, not ", weights.ndim());
  const auto length = [&](int axis) { return static_cast<size_t>(weights.shape(axis)); };
  network.add_layer(
      {length(0), length(1), length(2), length(3), frame_stride, band_stride, dilation, residual},
      {weights.data(), static_cast<size_t>(weights.size())}, view_vector(biases));
}

Array<float> outputs(const Network& network, const Array<float>& array) {
  const Frames frames = view(array);
  const Output<float> result(divide_up(frames.rows, network.stride()), network.width());
  run<Forward>([&](auto kernels) { kernels.outputs(network, frames, result.view); });
  return result.array;
}

Array<float> pool(const Network& network, const Array<float>& array, size_t step) {
  const Frames frames = view(array);
  require(step > 0 && frames.rows > 0, "pooling needs at least one frame");
  const Output<float> result(divide_up(frames.rows, std::min(step, frames.rows)), 1 + 2 * network.width());
  run<Forward>([&](auto kernels) { kernels.pool(network, frames, step, result.view); });
  return result.array;
}

}  // namespace

void bind_network(py::module_& module) {
  py::class_<Network>(module, "Network")
      .def(py::init<size_t>())
      .def("add_layer", add_layer)
      .def_property_readonly("width", &Network::width)
      .def_property_readonly("stride", &Network::stride)
      .def_property_readonly("reach", &Network::reach)
      .def("outputs", outputs)
      .def("pool", pool);
}

}  // namespace samevoice
