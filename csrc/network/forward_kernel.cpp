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
        memory(new Floats[divide_up((frames + 2 * top) * pitch, kLanes)]),  // Unlike a vector, not zeroed.
        corner(reinterpret_cast<float*>(memory.get())) {
    std::fill(corner, (*this)[0], 0.f);
    for (size_t t = 1; t < frames; ++t) std::fill_n((*this)[t] - 2 * side, 2 * side, 0.f);
    std::fill((*this)[frames - 1] + values, corner + (frames + 2 * top) * pitch, 0.f);
  }

  float* operator[](size_t t) const { return corner + (top + t) * pitch + side; }

  size_t frames, top, side, pitch;
  std::unique_ptr<Floats[]> memory;
  float* corner;  // Of the border.
};

// Where one place of the output reads from and writes to.
struct Place {
  const float *window, *center;
  float* output;
};

template <size_t Rows, size_t Vectors>
void convolve_tile(const Layer& layer, const Place* places, size_t tap_pitch, const float* weights,
                   size_t group_width, size_t first_output) {
  Floats sums[Rows][Vectors];
  std::array<const float*, Rows> inputs;
  SAMEVOICE_UNROLL
  for (size_t r = 0; r < Rows; ++r) {
    inputs[r] = places[r].window;
    SAMEVOICE_UNROLL
    for (size_t v = 0; v < Vectors; ++v) sums[r][v] = load(&layer.biases[first_output + v * kLanes]);
  }
  const size_t depth = layer.bands * layer.inputs;
  for (size_t tap = 0; tap < layer.frames; ++tap) {
    if (tap > 0) {
      for (const float*& input : inputs) input += tap_pitch;
    }
    multiply_add(inputs, weights + tap * depth * group_width, group_width, depth, sums);
  }
  SAMEVOICE_UNROLL
  for (size_t r = 0; r < Rows; ++r) {
    SAMEVOICE_UNROLL
    for (size_t v = 0; v < Vectors; ++v) {
      const size_t column = first_output + v * kLanes;
      const Floats value = xsimd::max(sums[r][v], Floats(0));
      store(places[r].output + column, layer.residual ? value + load(places[r].center + column) : value);
    }
  }
}

void convolve(const Layer& layer, const Activations& input, const Activations& output) {
  const size_t total = output.frames * layer.output_bands, depth = layer.weights.size() / layer.outputs;
  std::array<Place, kPlacesAtOnce + kMostTileRows> places;
  for (size_t done = 0, t = 0, band = 0; done < total; done += kPlacesAtOnce) {
    const size_t count = std::min(kPlacesAtOnce, total - done);
    for (size_t i = 0; i < count; ++i) {
      const size_t frame = t * layer.frame_stride, column = band * layer.band_stride * layer.inputs;
      places[i] = {input.corner + frame * input.pitch + column, input[frame] + column,
                   output[t] + band * layer.outputs};
      if (++band == layer.output_bands) band = 0, ++t;
    }
    std::fill_n(&places[count], kMostTileRows, places[count - 1]);  // The last tile repeats its last place.

    for (size_t first = 0; first < layer.outputs; first += kTileVectors * kLanes) {
      const size_t group = first - first % Layer::kGroup,
                   width = std::min(Layer::kGroup, layer.outputs - group);
      const float* weights = &layer.weights[group * depth + first - group];
      with_constant<kTileVectors>((layer.outputs - first) / kLanes, [&](auto vectors) {
        constexpr size_t kRows = std::min(kTileSums / vectors, kMostTileRows);
        for (size_t i = 0; i < count; i += kRows)
          convolve_tile<kRows, vectors>(layer, &places[i], layer.dilation * input.pitch, weights, width,
                                        first);
      });
    }
  }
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
    const Frames rows = run_block(network, frames, first, count, values);
    for (size_t t = 0; t < count; t += step)
      add_moments(rows.slice(t / stride, step / stride), result[(first + t) / step]);
  });
}

template struct Forward<kTarget>;

}  // namespace samevoice
