// Prints this core's float32 FMA peak in GFLOP/s, for vectors of LANES floats.
#include <algorithm>
#include <cstdio>
#include <ctime>

using Floats = float __attribute__((vector_size(4 * LANES)));

// More independent sums than latency × units, and few enough for sixteen registers.
constexpr int kSums = 12, kSteps = 2'000'000, kRounds = 40;

int main() {
  volatile float unknown = 0.5f;  // Keeps the compiler from working out the result.
  double best = 0;
  for (int round = 0; round < kRounds; ++round) {
    const Floats factor = Floats{} + unknown, term = Floats{} + unknown;
    Floats sums[kSums];
    for (Floats& sum : sums) sum = Floats{} + unknown;
    const std::clock_t start = std::clock();
    for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
      for (Floats& sum : sums) sum = sum * factor + term;
    }
    for (const Floats& sum : sums) {
      volatile Floats kept = sum;
      static_cast<void>(kept);
    }
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    best = std::max(best, 2e-9 * LANES * kSums * kSteps / seconds);
  }
  std::printf("%.1f\n", best);
}
