# Compiles each *_kernel.cpp for every instruction set, and defines `link_kernels(target)`.
include(CheckCXXSourceCompiles)
# Asks the compiler, since CMAKE_SYSTEM_PROCESSOR names the host in some cross-builds.
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !defined(_M_X64)
  #error
  #endif
  int main() {}" SAMEVOICE_X86)
if(SAMEVOICE_X86)
  add_compile_definitions(SAMEVOICE_X86)
endif()
include_directories(csrc)
link_libraries(xsimd Threads::Threads)

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS csrc/*_kernel.cpp)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/*.cpp)
list(FILTER sources EXCLUDE REGEX "_kernel\\.cpp$|/csrc/bindings/[^/]*$")
add_library(common OBJECT ${sources})
set(object_libraries common)

macro(add_kernels target)
  add_library(${target} OBJECT ${kernels})
  target_compile_definitions(${target} PRIVATE SAMEVOICE_TARGET=${target})
  target_compile_options(${target} PRIVATE ${ARGN})
  list(APPEND object_libraries ${target})
endmacro()

# Oldest first: of an inline function that several of these hold, the linker keeps the first copy.
add_kernels(baseline)
if(SAMEVOICE_X86 AND MSVC)
  add_kernels(avx2 /arch:AVX2)
  add_kernels(avx512 /arch:AVX512)
  add_kernels(avx512vnni /arch:AVX512)
elseif(SAMEVOICE_X86)
  add_kernels(avx2 -mavx2 -mfma)
  # GCC 12 warns of the values that its own AVX-512 intrinsics leave undefined.
  set(avx512_options -mavx512f -mavx512cd -mavx512dq -mavx512bw -mfma
      "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>" "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>")
  add_kernels(avx512 ${avx512_options})
  add_kernels(avx512vnni ${avx512_options} -mavx512vnni)
endif()

function(link_kernels target)
  target_link_libraries(${target} PRIVATE ${object_libraries})
endfunction()
