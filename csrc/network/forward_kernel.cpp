// A convolution as a matrix product without a copy of its input: with channels innermost, the inputs of one
// place and one time tap are a single run of floats. A tile is some places by some vectors of outputs.
//
// Long input goes in blocks that overlap by the network's reach, so memory is bounded and no row depends on
// where the blocks were cut.
#include <memory>

#include "network/network.h"
#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace samevoice {
namespace {

constexpr size_t kBlockFrames = 1024;
constexpr size_t kTileVectors = kRegisters == 32 ? 4 : 2;
constexpr size_t kTileSums = kRegisters * 3 / 4;
constexpr size_t kMostTileRows = 8;  // Each takes a pointer's register.
// The inputs of this many places stay in the second-level cache while each group of weights passes over them.
constexpr size_t kPlacesAtOnce = 192;

// (frames, values), within the border of zeros that the layer which reads it needs.
struct Activations {
  Activations(size_t frame_count, size_t values, const Layer* reader)
      : frames(frame_count),
        top(reader ? reader->frames / 2 * reader->dilation : 0),
        side(reader ? reader->bands / 2 * reader->inputs : 0),
        pitch(values + 2 * side),
        memory(new float[(frames + 2 * top) * pitch + kLanes]),  // Unlike a vector, not zeroed.
        corner(memory.get() + (kLanes - reinterpret_cast<uintptr_t>(memory.get()) / sizeof(float) % kLanes)) {
    std::fill(corner, (*this)[0], 0.f);
    for (size_t t = 1; t < frames; ++t) std::fill_n((*this)[t] - 2 * side, 2 * side, 0.f);
    std::fill((*this)[frames - 1] + values, corner + (frames + 2 * top) * pitch, 0.f);
  }

  float* operator[](size_t t) const { return corner + (top + t) * pitch + side; }

  size_t frames, top, side, pitch;
  std::unique_ptr<float[]> memory;
  float* corner;  // Of the border, on a vector's boundary.
};

// Activations as 16-bit codes. Each frame has a step of its own, so that none depends on the frames around
// it.
struct CodedActivations {
  explicit CodedActivations(const Activations& values)
      : steps(values.frames + 2 * values.top), pairs(new CodePair[steps.size() * values.pitch / 2]) {
    for (size_t t = 0; t < steps.size(); ++t) {
      const float* row = values.corner + t * values.pitch;
      const auto at = [&](size_t i) { return load(row + i * kLanes); };
      Floats peaks(0);
      const Floats squares = add_up(values.pitch / kLanes, [&](size_t i) {
        peaks = xsimd::max(peaks, at(i));
        return at(i) * at(i);
      });
      steps[t] = code_step(std::sqrt(xsimd::reduce_add(squares)), xsimd::reduce_max(peaks));
      const float scale = 1 / steps[t];
      CodePair* coded = &pairs[t * values.pitch / 2];
      for (size_t i = 0, count = values.pitch / 2; i < count; ++i)
        coded[i] = code_pair(row[2 * i] * scale, row[2 * i + 1] * scale);
    }
  }

  std::vector<float> steps;
  std::unique_ptr<CodePair[]> pairs;
};

// Where one place of the output reads from and writes to. `Value` is float or CodePair.
template <class Value>
struct Place {
  const Value* window;
  const float *center, *steps;
  float* output;
};

template <class Value>
constexpr size_t kInputsInAValue = std::is_same_v<Value, float> ? 1 : 2;

template <size_t Rows, size_t Vectors, class Value>
void convolve_tile(const Layer& layer, const Place<Value>* places, size_t tap_pitch, const Value* weights,
                   size_t group_width, size_t first_output) {
  constexpr bool kIsCoded = kInputsInAValue<Value> == 2;
  const size_t depth = layer.bands * layer.inputs / kInputsInAValue<Value>;
  const auto for_each_sum = [](auto&& job) {
    SAMEVOICE_UNROLL
    for (size_t r = 0; r < Rows; ++r) {
      SAMEVOICE_UNROLL
      for (size_t v = 0; v < Vectors; ++v) job(r, v);
    }
  };
  Floats totals[Rows][Vectors];
  for_each_sum([&](size_t r, size_t v) { totals[r][v] = 0; });
  for (size_t tap = 0; tap < layer.frames; ++tap, weights += depth * group_width) {
    std::array<const Value*, Rows> inputs;
    for (size_t r = 0; r < Rows; ++r) inputs[r] = places[r].window + tap * tap_pitch;
    if constexpr (kIsCoded) {
      Integers sums[Rows][Vectors];
      for_each_sum([&](size_t r, size_t v) { sums[r][v] = 0; });
      multiply_add(inputs, weights, group_width, depth, sums);
      for_each_sum([&](size_t r, size_t v) {
        totals[r][v] = xsimd::fma(xsimd::to_float(sums[r][v]), Floats(places[r].steps[tap * layer.dilation]),
                                  totals[r][v]);
      });
    } else {
      multiply_add(inputs, weights, group_width, depth, totals);
    }
  }
  const float *biases = &layer.biases[first_output], *steps = kIsCoded ? &layer.steps[first_output] : nullptr;
  const bool residual = layer.residual;
  for_each_sum([&](size_t r, size_t v) {
    const size_t column = first_output + v * kLanes;
    const Floats total = kIsCoded ? totals[r][v] * load(steps + v * kLanes) : totals[r][v];
    const Floats value = xsimd::max(total + load(biases + v * kLanes), Floats(0));
    store(places[r].output + column, residual ? value + load(places[r].center + column) : value);
  });
}

// `values` are the input's from its corner on, and `steps` those of their frames if they are codes.
template <class Value>
void convolve(const Layer& layer, const Buffer<Value>& weights, const Value* values, const float* steps,
              const Activations& input, const Activations& output) {
  const size_t total = output.frames * layer.output_bands, depth = weights.size() / layer.outputs;
  const size_t pitch = input.pitch / kInputsInAValue<Value>;
  std::array<Place<Value>, kPlacesAtOnce + kMostTileRows> places;
  for (size_t done = 0, t = 0, band = 0; done < total; done += kPlacesAtOnce) {
    const size_t count = std::min(kPlacesAtOnce, total - done);
    for (size_t i = 0; i < count; ++i) {
      const size_t frame = t * layer.frame_stride, column = band * layer.band_stride * layer.inputs;
      places[i] = {values + frame * pitch + column / kInputsInAValue<Value>, input[frame] + column,
                   steps ? steps + frame : nullptr, output[t] + band * layer.outputs};
      if (++band == layer.output_bands) band = 0, ++t;
    }
    std::fill_n(&places[count], kMostTileRows, places[count - 1]);  // The last tile repeats its last place.

    for (size_t first = 0; first < layer.outputs; first += kTileVectors * kLanes) {
      const size_t group = first - first % kOutputGroup,
                   width = std::min(kOutputGroup, layer.outputs - group);
      with_constant<kTileVectors>((layer.outputs - first) / kLanes, [&](auto vectors) {
        constexpr size_t kRows = std::min(kTileSums / vectors, kMostTileRows);
        for (size_t i = 0; i < count; i += kRows)
          convolve_tile<kRows, vectors>(layer, &places[i], layer.dilation * pitch,
                                        &weights[group * depth + first - group], width, first);
      });
    }
  }
}

void convolve(const Layer& layer, const Activations& input, const Activations& output) {
  if (layer.codes.empty()) return convolve(layer, layer.weights, input.corner, nullptr, input, output);
  const CodedActivations coded(input);
  convolve(layer, layer.codes, coded.pairs.get(), coded.steps.data(), input, output);
}

// The rows of the output for `count` frames from `first` on. They live in `values`.
Frames run_block(const Network& network, Frames frames, size_t first, size_t count,
                 std::unique_ptr<Activations>& values) {
  const std::vector<Layer>& layers = network.layers();
  const size_t before = std::min(first, network.reach());
  const Frames block = frames.slice(first - before, before + count + network.reach());
  values = std::make_unique<Activations>(block.rows, block.columns, &layers[0]);
  for (size_t t = 0; t < block.rows; ++t) std::copy_n(block[t], block.columns, (*values)[t]);
  for (const Layer& layer : layers) {
    auto next = std::make_unique<Activations>(divide_up(values->frames, layer.frame_stride),
                                              layer.output_bands * layer.outputs,
                                              &layer == &layers.back() ? nullptr : &layer + 1);
    convolve(layer, *values, *next);
    values = std::move(next);
  }
  return {(*values)[before / network.stride()], divide_up(count, network.stride()), network.width()};
}

void require_fit(const Network& network, Frames frames) {
  require(!network.layers().empty() && frames.columns == network.bands(), "the network takes ",
          network.bands(), " bands, not ", frames.columns);
}

// Adds the count, the sums and the sums of squares of `rows` to `totals`.
void add_moments(Frames rows, float* totals) {
  totals[0] += static_cast<float>(rows.rows);
  float *const sums = totals + 1, *const squares = sums + rows.columns;
  for (size_t c = 0; c < rows.columns; c += kLanes) {
    Floats sum = load(sums + c), square = load(squares + c);
    for (size_t t = 0; t < rows.rows; ++t) {
      const Floats value = load(rows[t] + c);
      sum += value, square = xsimd::fma(value, value, square);
    }
    store(sums + c, sum), store(squares + c, square);
  }
}

}  // namespace

template <InstructionSet Set>
void Forward<Set>::outputs(const Network& network, Frames frames, Matrix<float> result) {
  require_fit(network, frames);
  for_each_block(frames.rows, round_up(4 * kBlockFrames, network.stride()), [&](size_t first, size_t count) {
    std::unique_ptr<Activations> values;
    std::ranges::copy(run_block(network, frames, first, count, values).flat(),
                      result[first / network.stride()]);
  });
}

template <InstructionSet Set>
void Forward<Set>::pool(const Network& network, Frames frames, size_t step, Matrix<float> result) {
  require_fit(network, frames);
  const size_t stride = network.stride();
  if (step >= frames.rows) {
    const auto add_block = [&](size_t first, size_t count, float* totals) {
      std::unique_ptr<Activations> values;
      add_moments(run_block(network, frames, first, count, values), totals);
    };
    const auto totals =
        sum_over_blocks(frames.rows, round_up(kBlockFrames, stride), result.columns, add_block);
    std::ranges::transform(totals, result.data, [](double total) { return static_cast<float>(total); });
    return;
  }
  require(step % stride == 0, "a step of ", step, " frames is no multiple of the network's stride, ", stride);
  std::ranges::fill(result.flat(), 0.f);
  for_each_block(frames.rows, round_up(kBlockFrames, step), [&](size_t first, size_t count) {
    std::unique_ptr<Activations> values;
    // A block is many short steps or one long one, which goes in parts to bound the memory.
    const size_t part = step > kBlockFrames ? round_up(kBlockFrames, stride) : count;
    for (size_t start = first, end = first + count; start < end; start += part) {
      const Frames rows = run_block(network, frames, start, std::min(part, end - start), values);
      for (size_t t = 0; t < rows.rows * stride; t += step)
        add_moments(rows.slice(t / stride, step / stride), result[(start + t) / step]);
    }
  });
}

template struct Forward<kTarget>;

}  // namespace samevoice
