// Parallel loops on threads that live for one call, so a forked child has no pool to miss.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "runtime/matrix.h"

namespace samevoice {

// The cores that this process's cgroups allow, or SIZE_MAX. `root` goes before /proc and /sys, for tests.
size_t cpu_quota(const std::string& root);
// The cores that the process may use, at most SAMEVOICE_NUM_THREADS, unless `use_threads` said otherwise.
size_t thread_count();
// Sets the count for loops that the calling thread starts (0: the default), and returns the old setting.
size_t use_threads(size_t count);

// Calls `job(first, count)` for each block of `total` items. A loop inside a parallel one stays on its
// thread.
void for_each_block(size_t total, size_t block, const std::function<void(size_t, size_t)>& job);

// Calls `job(first, count, sums)` for each block, with `size` zeroed floats to add to, and returns their
// total. Blocks are added in order, so the result has the same bits on any number of threads.
std::vector<double> sum_over_blocks(size_t total, size_t block, size_t size,
                                    const std::function<void(size_t, size_t, float*)>& job);

}  // namespace samevoice
