#include "bindings/arrays.h"
#include "runtime/parallel.h"

namespace samevoice {

void bind_runtime(py::module_& module) {
  py::register_local_exception_translator([](std::exception_ptr failure) {
    try {
      if (failure) std::rethrow_exception(failure);
    } catch (const InputError& error) {
      py::set_error(py::module_::import("samevoice.errors").attr("SamevoiceError"), error.what());
    }
  });
  module.def("instruction_sets", instruction_set_names);
  module.def("instruction_set",
             [] { return instruction_set_names()[static_cast<size_t>(instruction_set())]; });
  module.def("use_instruction_set", use_instruction_set);
  module.def("cpu_quota", cpu_quota);
  module.def("thread_count", thread_count);
  module.def("use_threads", use_threads);
}

}  // namespace samevoice
