#include "runtime/parallel.h"

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#ifdef __linux__
#include <sched.h>
#endif

#include "runtime/error.h"

namespace samevoice {
namespace {

thread_local size_t own_count = 0;

// The cores that one cgroup's quota allows, in version 2's file or in version 1's two. No quota is "max" or
// -1.
size_t own_quota(const std::string& folder) {
  long long quota = 0, period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? divide_up(static_cast<size_t>(quota), static_cast<size_t>(period))
                                 : SIZE_MAX;
}

// The cap from the environment and from a container's or a batch job's CPU quota.
size_t read_limit() {
  size_t limit = std::min<size_t>(std::max(1u, std::thread::hardware_concurrency()), cpu_quota(""));
  if (const char* text = std::getenv("SAMEVOICE_NUM_THREADS"); text && *text) {
    char* end = nullptr;
    const long cap = std::strtol(text, &end, 10);
    require(cap > 0 && *end == '\0', "SAMEVOICE_NUM_THREADS is '", text, "'; set it to 1 or more");
    limit = std::min(limit, static_cast<size_t>(cap));
  }
  return limit;
}

}  // namespace

size_t cpu_quota(const std::string& root) {
  const std::string version_2 = root + "/sys/fs/cgroup", version_1 = version_2 + "/cpu";
  // A container sees its own cgroup at the top, whatever path the list gives.
  size_t cores = std::min(own_quota(version_2), own_quota(version_1));
  std::ifstream list(root + "/proc/self/cgroup");
  for (std::string number, controllers, path;
       std::getline(list, number, ':') && std::getline(list, controllers, ':') && std::getline(list, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    for (; path.starts_with('/'); path.erase(path.rfind('/'))) {  // Every ancestor's quota binds too.
      cores = std::min(cores, own_quota((controllers.empty() ? version_2 : version_1) + path));
    }
  }
  return cores;
}

size_t thread_count() {
  if (own_count > 0) return own_count;
  static const size_t limit = read_limit();
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    return std::min(limit, static_cast<size_t>(CPU_COUNT(&allowed)));
  }
#endif
  return limit;
}

size_t use_threads(size_t count) { return std::exchange(own_count, count); }

void for_each_block(size_t total, size_t block, const std::function<void(size_t, size_t)>& job) {
  if (total == 0) return;
  if (total <= block) return job(0, total);

  std::atomic<size_t> next{0};
  std::mutex mutex;
  std::exception_ptr failure;
  const auto work = [&] {
    const size_t before = use_threads(1);
    try {
      for (size_t first; (first = next.fetch_add(block)) < total;) job(first, std::min(block, total - first));
    } catch (...) {
      next = total;
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
    }
    use_threads(before);
  };

  const size_t wanted = std::min(thread_count(), divide_up(total, block));
  std::vector<std::thread> threads;
  threads.reserve(wanted);
  try {
    while (threads.size() + 1 < wanted) threads.emplace_back(work);
  } catch (const std::system_error&) {
    // The system has no more threads to give; those that started do all the work.
  }
  work();
  for (auto& thread : threads) thread.join();
  if (failure) std::rethrow_exception(failure);
}

std::vector<double> sum_over_blocks(size_t total, size_t block, size_t size,
                                    const std::function<void(size_t, size_t, float*)>& job) {
  std::vector<double> result(size);
  std::mutex mutex;
  std::condition_variable turn_changed;
  size_t turn = 0;
  for_each_block(total, block, [&](size_t first, size_t count) {
    Buffer<float> sums;
    std::exception_ptr failure;
    try {
      sums.resize(size);
      job(first, count, sums.data());
    } catch (...) {
      failure = std::current_exception();  // Later blocks still wait for this one's turn to pass.
    }
    std::unique_lock lock(mutex);
    turn_changed.wait(lock, [&] { return turn == first; });
    for (size_t i = 0; i < sums.size(); ++i) result[i] += sums[i];
    turn += count;
    turn_changed.notify_all();
    if (failure) std::rethrow_exception(failure);
  });
  return result;
}

}  // namespace samevoice
