#pragma once

#include "runtime/error.h"
#include "runtime/matrix.h"

namespace samevoice {

// A window centered on each frame. Near the ends it stays whole: the nearest one that fits.
struct SlidingWindow {
  SlidingWindow(size_t wanted, size_t frames)
      : length(std::min(wanted, frames)), last_start(frames - length) {
    require(wanted > 0, "the window must be at least one frame long");
  }
  size_t start(size_t frame) const { return std::min(frame - std::min(frame, length / 2), last_start); }

  size_t length, last_start;
};

}  // namespace samevoice
