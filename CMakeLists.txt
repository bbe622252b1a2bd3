cmake_minimum_required(VERSION 3.24...4.0)
project(samevoice LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimization would inline one instruction set's code into another's.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
include(cmake/xsimd.cmake)

include_directories(csrc)
if(NOT MSVC)
  add_compile_options(-Wall -Wextra -Wshadow -fno-math-errno)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/*.cpp)
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS csrc/*_kernel.cpp)
list(REMOVE_ITEM sources ${kernels})
pybind11_add_module(_core ${sources})
target_link_libraries(_core PRIVATE xsimd Threads::Threads)
install(TARGETS _core DESTINATION samevoice)

function(add_kernels target)
  add_library(${target} OBJECT ${kernels})
  target_compile_definitions(${target} PRIVATE SAMEVOICE_TARGET=${target})
  target_compile_options(${target} PRIVATE ${ARGN})
  target_link_libraries(${target} PRIVATE xsimd)
  target_link_libraries(_core PRIVATE ${target})
endfunction()

# Oldest first: of an inline function that several of these hold, the linker keeps the first copy.
add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_definitions(_core PRIVATE SAMEVOICE_X86)
  if(MSVC)
    add_kernels(avx2 /arch:AVX2)
    add_kernels(avx512 /arch:AVX512)
  else()
    add_kernels(avx2 -mavx2 -mfma)
    add_kernels(avx512 -mavx512f -mavx512cd -mavx512dq -mfma)
    # GCC 12 warns of the values that its own AVX-512 intrinsics leave undefined.
    target_compile_options(avx512 PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
  endif()
endif()
