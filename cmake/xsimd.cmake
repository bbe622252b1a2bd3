# Defines the target `xsimd`: an installed copy, or else the headers in the pythran wheel.
find_package(xsimd 14 CONFIG QUIET)
if(NOT xsimd_FOUND)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as util; print(util.find_spec('pythran').submodule_search_locations[0])"
    OUTPUT_VARIABLE pythran_folder
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  add_library(xsimd INTERFACE)
  target_include_directories(xsimd SYSTEM INTERFACE "${pythran_folder}")
  file(STRINGS "${pythran_folder}/xsimd/config/xsimd_config.hpp" xsimd_14 REGEX "define XSIMD_VERSION_MAJOR 14$")
  if(NOT xsimd_14)
    message(FATAL_ERROR "The pythran in ${pythran_folder} does not hold xsimd 14")
  endif()
endif()
