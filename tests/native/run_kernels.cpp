// Runs every kernel on fixed input, where Python cannot: on another processor, under an emulator.
//
//   run_kernels write FILE    saves the results
//   run_kernels check FILE    compares them with saved ones, and fails if they differ
#include <cmath>
#include <cstring>
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <random>
#include <string>

#include "backend/linear.h"
#include "backend/packed_dot.h"
#include "detection/bimodal.h"
#include "features/bandwidth.h"
#include "features/clipping.h"
#include "features/filters.h"
#include "features/mfcc.h"
#include "features/pitch.h"
#include "features/recording_mean.h"
#include "features/sliding_mean.h"
#include "features/warping.h"
#include "fmllr/row_update.h"
#include "fmllr/statistics.h"
#include "gmm/accumulate.h"
#include "gmm/likelihood.h"
#include "gmm/shortlist.h"
#include "gmm/speaker_bank.h"
#include "ivector/cholesky.h"
#include "network/network.h"
#include "runtime/error.h"

using namespace samevoice;

namespace {

// None is a multiple of a vector, and the frames fill more than one block.
constexpr size_t kFrames = 4201, kDims = 19, kComponents = 139, kSpeakers = 18, kTop = 5, kRank = 21;
constexpr double kTolerance = 1e-4;  // of a result's largest value

using Results = std::map<std::string, std::vector<double>>;

template <class T>
struct Table : std::vector<T> {
  Table(size_t rows, size_t width) : std::vector<T>(rows * width), columns(width) {}
  Matrix<T> out() { return {this->data(), this->size() / columns, columns}; }
  Matrix<const T> in() const { return {this->data(), this->size() / columns, columns}; }
  operator std::vector<double>() const
    requires(!std::is_same_v<T, double>)
  {
    return {this->begin(), this->end()};
  }

  size_t columns;
};

// Multiples of 2^-12, so that every processor draws exactly the same.
template <class T = float>
Table<T> draw(size_t rows, size_t columns, T lowest = -1, T span = 2) {
  static std::mt19937 generator;
  Table<T> table(rows, columns);
  for (T& value : table) value = lowest + span * static_cast<T>(generator() % 4096) / 4096;
  return table;
}

// The baseline is NEON on Arm. The Python tests cover the wider x86 sets.
template <template <InstructionSet> class Kernels>
using Baseline = Kernels<InstructionSet::baseline>;

void run_features(const Table<float>& frames, Results& results) {
  const auto window = draw(1, 200), filters = draw(23, 128, 0.f, 1.f), cosines = draw(13, 23);
  const MfccPlan plan(window, 80, 0.97f, filters.in(), cosines.in());
  Table<float> cepstra(plan.count_frames(frames.size()), 13), energies(cepstra.in().rows, 1);
  Baseline<Mfcc>::compute(plan, frames, cepstra.out(), energies);
  results["cepstra"] = cepstra, results["energies"] = energies;
  Table<float> measures(energies.size(), kBandMeasures);
  Baseline<Bandwidth>::measure(plan, frames, plan.bins, measures.out());
  results["band"] = measures;
  Table<float> peaks(energies.size(), kPeakMeasures);
  Baseline<Peaks>::measure(frames, plan.shift, peaks.out());
  results["peaks"] = peaks;
  const Linear even(draw(100, 46).in()), odd(draw(100, 46).in()), combs(draw(48, 96).in());
  Table<float> pitches(40, 2);  // Among many frames, a near tie would swap.
  Baseline<Pitch>::measure({200, 80, even, odd, combs, draw(1, 96)}, frames, pitches.out());
  results["pitch"] = pitches;

  Table<float> output(kFrames, kDims);
  Baseline<SlidingMean>::subtract(frames.in(), 301, true, output.out());
  results["sliding_mean"] = output;
  const auto counted = std::make_unique<bool[]>(kFrames);
  std::fill_n(counted.get(), kFrames / 2, true);
  Baseline<RecordingMean>::subtract(frames.in(), {counted.get(), kFrames}, true, output.out());
  results["recording_mean"] = output;
  Baseline<Filters>::apply_taps(frames.in(), draw(1, 9).in(), output.out());
  Baseline<Filters>::apply_pole(output.out(), 0.9f);
  results["filters"] = output;
  Baseline<Warping>::apply(frames.in(), draw(1, 61), output.out());
  results["warping"] = output;
}

void run_mixtures(const Table<float>& frames, Results& results) {
  const std::vector<float> weights(kComponents, 1.f / kComponents);
  const auto means = draw(kComponents, kDims), variances = draw(kComponents, kDims, 0.5f, 1.f);
  const GmmParameters parameters{weights, means.in(), variances.in()};
  const Mixture mixture(parameters);

  Table<float> likelihoods(kFrames, 1), costs(kFrames, kTop);
  Table<int32_t> best(kFrames, kTop);
  Baseline<Likelihood>::compute(mixture, frames.in(), likelihoods);
  Baseline<Shortlist>::compute(mixture, frames.in(), 0, best.out(), costs.data());
  results["log_likelihood"] = likelihoods, results["shortlist_costs"] = costs;
  best.resize(40 * kTop);  // Among many frames, a near tie would swap.
  results["shortlist"] = best;

  Table<double> counts(kComponents, 1), sums(kComponents, kDims), squares(kComponents, kDims);
  results["total"] = {
      Baseline<Accumulator>::compute(mixture, frames.in(), {counts, sums.out(), squares.out()})};
  results["counts"] = counts, results["sums"] = sums, results["squares"] = squares;

  Table<float> windows(divide_up(kFrames, 1000), kComponents * (1 + kDims) + 1);
  Baseline<Accumulator>::windows(mixture, frames.in(), 1000, windows.out());
  results["windows"] = windows;

  const auto adapted = draw(kSpeakers * kComponents, kDims);
  std::vector<GmmParameters> speakers;
  for (size_t s = 0; s < kSpeakers; ++s) {
    speakers.push_back({weights, adapted.in().slice(s * kComponents, kComponents), variances.in()});
  }
  Table<float> ratios(40, kSpeakers), uppers(kSpeakers, 1);
  Baseline<TopScoring>::compute({parameters, speakers}, frames.in().slice(0, 40), kTop, 1, ratios.out());
  Baseline<Bimodal>::upper_means(ratios.in(), 5, uppers);
  results["ratios"] = ratios, results["upper_means"] = uppers;

  Table<double> linear(kDims, kDims + 1), quadratic(kDims, (kDims + 1) * (kDims + 1));
  Baseline<FmllrStatistics>::compute(mixture, parameters, frames.in(), frames.in(), linear.out(),
                                     quadratic.out());
  results["fmllr_linear"] = linear, results["fmllr_quadratic"] = quadratic;

  // A frame's NaN must be found whatever the processor's min and max make of it.
  auto spoiled = frames;
  spoiled[1000] = std::nanf("");
  const auto refuses = [](auto&& job) {
    try {
      job();
    } catch (const InputError&) {
      return 1.0;
    }
    return 0.0;
  };
  results["refusals"] = {
      refuses([&] { Baseline<Likelihood>::compute(mixture, spoiled.in(), likelihoods); }), refuses([&] {
        Baseline<Shortlist>::compute(mixture, spoiled.in(), 0, Table<int32_t>(99, 1).out(), nullptr);
      }),
      refuses([&] {
        Baseline<Accumulator>::compute(mixture, spoiled.in(), {counts, sums.out(), squares.out()});
      })};
}

void run_solvers(Results& results) {
  constexpr size_t kWidth = kDims + 1, kMatrices = 70, kPacked = kRank * (kRank + 1) / 2;
  Table<double> inverses(kDims, kWidth * kWidth), transform(kDims, kWidth), cofactors(kDims, kDims);
  for (size_t i = 0; i < kDims; ++i) {
    transform.out()[i][i] = cofactors.out()[i][i] = 1;
    for (size_t a = 0; a < kWidth; ++a)
      inverses.out()[i][a * kWidth + a] = 1.0 / static_cast<double>(1 + a + i);
  }
  Baseline<RowUpdate>::sweep(9, inverses.in(), draw<double>(kDims, kWidth).in(), 2, transform.out(),
                             cofactors.out());
  results["row_update"] = transform;

  auto matrices = draw(kMatrices, kPacked);
  for (size_t n = 0; n < kMatrices; ++n) {
    for (size_t i = 0; i < kRank; ++i) matrices.out()[n][i * (i + 3) / 2] = kRank;
  }
  Table<float> solutions(kMatrices, kRank), log_determinants(kMatrices, 1), moments(kMatrices, kPacked);
  Baseline<Cholesky>::solve(matrices.in(), draw(kMatrices, kRank).in(), solutions.out(), log_determinants,
                            moments.out());
  results["solutions"] = solutions, results["log_determinants"] = log_determinants,
  results["moments"] = moments;
}

void run_network(const Table<float>& frames, Results& results) {
  Network network(kDims);
  // Drawn first, since the order in which arguments are evaluated differs between processors.
  const auto first_biases = draw(1, 16), second_biases = draw(1, 80);
  network.add_layer({3, 3, 1, 16, 2, 2, 1, false}, draw(9, 16), first_biases);
  network.add_layer({3, 1, 160, 80, 1, 1, 2, false}, draw(480, 80), second_biases);
  Table<float> pooled(divide_up(kFrames, 100), 1 + 2 * network.width());
  Baseline<Forward>::pool(network, frames.in(), 100, pooled.out());
  results["network"] = pooled;

  Table<float> projected(kFrames, 70);
  Baseline<Product>::apply(Linear(draw(kDims, 70).in()), frames.in(), projected.out());
  results["linear"] = projected;

  for (const size_t bits : {2, 8}) {
    Table<int8_t> rows(7, divide_up(kFrames * bits, 8) + kStepBytes);
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = static_cast<int8_t>(i * 37);
    for (size_t r = 0; r < 7; ++r) std::memcpy(rows.out()[r + 1] - kStepBytes, &frames[r], kStepBytes);
    Table<float> products(7, 5);
    Baseline<PackedDot>::products(rows.in(), bits, draw(5, kFrames).in(), products.out());
    results["packed " + std::to_string(bits)] = products;
  }
}

bool matches(const std::string& name, const std::vector<double>& values, const std::vector<double>& saved) {
  double largest = 0, error = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    largest = std::max(largest, std::abs(saved[i]));
    error = std::max(error, std::isfinite(values[i] - saved[i]) ? std::abs(values[i] - saved[i]) : INFINITY);
  }
  // x86-64 runs the network on 16-bit codes, and NEON on floats.
  const bool close = error < (name == "network" ? 3 : 1) * kTolerance * largest;
  std::cout << (close ? "ok      " : "DIFFERS ") << name << ": " << error / largest << '\n';
  return close;
}

}  // namespace

int main(int count, char** arguments) {
  const std::string mode = count == 3 ? arguments[1] : "";
  if (mode != "write" && mode != "check") {
    std::cerr << "usage: run_kernels write|check FILE\n";
    return 2;
  }
  Results results;
  const auto frames = draw(kFrames, kDims);
  run_features(frames, results);
  run_mixtures(frames, results);
  run_solvers(results);
  run_network(frames, results);

  std::cout << "instruction set: " << instruction_set_names().front() << '\n';
  std::fstream file(arguments[2], std::ios::binary | (mode == "write" ? std::ios::out : std::ios::in));
  bool passed = true;
  for (const auto& [name, values] : results) {
    auto saved = values;
    const auto bytes = static_cast<std::streamsize>(saved.size() * sizeof(double));
    if (mode == "write") {
      file.write(reinterpret_cast<const char*>(saved.data()), bytes);
    } else {
      passed &= file.read(reinterpret_cast<char*>(saved.data()), bytes) && matches(name, values, saved);
    }
  }
  return passed && file ? 0 : 1;
}
