// Chooses an instruction set at run time.
//
// A header declares its kernels as static members of `template <InstructionSet> struct`. A file named
// *_kernel.cpp defines them once, and the build compiles that file for each instruction set.
#pragma once

#include <string>
#include <vector>

namespace samevoice {

// The baseline is SSE2 on x86-64 and NEON on Arm.
enum class InstructionSet { baseline, avx2, avx512, avx512vnni };

// Those that this processor can run, slowest first.
std::vector<std::string> instruction_set_names();
// The fastest, unless SAMEVOICE_SIMD or `use_instruction_set` named another.
InstructionSet instruction_set();
void use_instruction_set(const std::string& name);

// Calls `job` with the chosen instruction set's `Kernels`.
template <template <InstructionSet> class Kernels, class Job>
auto dispatch(Job&& job) {
  [[maybe_unused]] const InstructionSet chosen = instruction_set();
#ifdef SAMEVOICE_X86
  if (chosen == InstructionSet::avx512vnni) return job(Kernels<InstructionSet::avx512vnni>{});
  if (chosen == InstructionSet::avx512) return job(Kernels<InstructionSet::avx512>{});
  if (chosen == InstructionSet::avx2) return job(Kernels<InstructionSet::avx2>{});
#endif
  return job(Kernels<InstructionSet::baseline>{});
}

}  // namespace samevoice
