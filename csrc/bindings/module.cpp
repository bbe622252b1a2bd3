#include "bindings/arrays.h"

PYBIND11_MODULE(_core, module) {
  samevoice::bind_runtime(module);
  samevoice::bind_features(module);
  samevoice::bind_gmm(module);
  samevoice::bind_detection(module);
  samevoice::bind_fmllr(module);
  samevoice::bind_ivector(module);
  samevoice::bind_network(module);
  samevoice::bind_backend(module);
}
