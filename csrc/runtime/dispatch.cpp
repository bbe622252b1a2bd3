#include "runtime/dispatch.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <xsimd/xsimd.hpp>

#include "runtime/error.h"

namespace samevoice {
namespace {

constexpr int kUndecided = -1;
std::atomic<int> chosen{kUndecided};

}  // namespace

std::vector<std::string> instruction_set_names() {
  const auto available = xsimd::available_architectures();
  std::vector<std::string> names{available.neon64 ? "neon" : "baseline"};
#ifdef SAMEVOICE_X86
  if (available.fma3_avx2) names.push_back("avx2");
  if (available.fma3_avx2 && available.avx512bw && available.avx512cd && available.avx512dq) {
    names.push_back("avx512");
    if (available.avx512vnni_bw) names.push_back("avx512vnni");
  }
#endif
  return names;
}

void use_instruction_set(const std::string& name) {
  const auto names = instruction_set_names();
  const auto found = std::ranges::find(names, name);
  std::string choices;
  for (const auto& choice : names) choices += (choices.empty() ? "" : ", ") + choice;
  require(found != names.end(), "SAMEVOICE_SIMD is '", name, "', but this processor runs only: ", choices);
  chosen = static_cast<int>(found - names.begin());
}

InstructionSet instruction_set() {
  if (chosen == kUndecided) {
    const char* forced = std::getenv("SAMEVOICE_SIMD");
    use_instruction_set(forced && *forced ? forced : instruction_set_names().back());
  }
  return static_cast<InstructionSet>(chosen.load());
}

}  // namespace samevoice
