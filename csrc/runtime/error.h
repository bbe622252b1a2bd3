#pragma once

#include <sstream>
#include <stdexcept>

namespace samevoice {

// A fault in what the caller gave. Python sees it as SamevoiceError.
struct InputError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw InputError(message.str());
}

// Throws an InputError made of `parts` unless `condition` holds.
template <class... Parts>
inline void require(bool condition, const Parts&... parts) {
  if (!condition) refuse(parts...);
}

}  // namespace samevoice
