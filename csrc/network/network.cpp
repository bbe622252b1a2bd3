#include "network/network.h"

#include "runtime/error.h"

namespace samevoice {
namespace {

// Far past any network that suits one core. With these, no size below can overflow.
constexpr size_t kMostLayers = 64, kMostChannels = 1 << 14, kLongestFilter = 63, kLongestStride = 16;

// Each time tap has an integer sum of its own, so the longest of them sets the step.
Buffer<float> steps_of_outputs(Frames weights, size_t taps) {
  Buffer<float> steps(weights.columns);
  for (size_t tap = 0, depth = weights.rows / taps; tap < taps; ++tap) {
    std::vector<double> squares(weights.columns);
    for (size_t i = tap * depth; i < (tap + 1) * depth; ++i) {
      for (size_t c = 0; c < weights.columns; ++c) squares[c] += double{weights[i][c]} * weights[i][c];
    }
    for (size_t c = 0; c < weights.columns; ++c)
      steps[c] = std::max(steps[c], code_step(std::sqrt(squares[c]), std::sqrt(squares[c])));
  }
  return steps;
}

}  // namespace

Network::Network(size_t input_bands) : bands_(input_bands) {
  require(bands_ >= 1 && bands_ <= 512, "a network takes 1 to 512 bands, not ", bands_);
}

void Network::add_layer(const LayerShape& shape, std::span<const float> weights,
                        std::span<const float> biases) {
  const auto within = [](size_t value, size_t most) { return value >= 1 && value <= most; };
  require(layers_.size() < kMostLayers && shape.frames % 2 == 1 && shape.bands % 2 == 1 &&
              within(shape.frames, kLongestFilter) && within(shape.bands, kLongestFilter) &&
              within(shape.dilation, kLongestFilter) && within(shape.band_stride, kLongestStride) &&
              within(shape.frame_stride, kLongestStride / stride_) && within(shape.inputs, kMostChannels) &&
              within(shape.outputs, kMostChannels) && shape.outputs % kWidestVector == 0,
          "layer ", layers_.size(), " has a shape that cannot be run");
  require(weights.size() == shape.frames * shape.bands * shape.inputs * shape.outputs &&
              biases.size() == shape.outputs,
          "the weights of layer ", layers_.size(), " do not fit its shape");
  const size_t channels = layers_.empty() ? 1 : layers_.back().outputs;
  require(shape.inputs == channels || shape.inputs == width(), "layer ", layers_.size(), " takes ",
          shape.inputs, " inputs, but is given ", channels, " channels");
  require(!shape.residual || (shape.inputs == shape.outputs && shape.frame_stride * shape.band_stride == 1),
          "layer ", layers_.size(), " cannot add its input to an output of another shape");

  const size_t input_bands = width() / shape.inputs, depth = weights.size() / shape.outputs;
  Layer layer{
      shape, input_bands, divide_up(input_bands, shape.band_stride), {}, {biases.begin(), biases.end()},
      {},    {}};
  require(layer.output_bands * shape.outputs <= kMostChannels, "layer ", layers_.size(), " is too wide");
  const Frames matrix{weights.data(), depth, shape.outputs};
  // The first layer's input has a sign, and a single channel.
  if (kCodesAreFaster && !layers_.empty()) {
    layer.steps = steps_of_outputs(matrix, shape.frames);
    std::vector<float> scales(shape.outputs);
    std::ranges::transform(layer.steps, scales.begin(), [](float step) { return 1 / step; });
    layer.codes = in_groups<CodePair>(depth / 2, shape.outputs, [&](size_t i, size_t output) {
      return code_pair(matrix[2 * i][output] * scales[output], matrix[2 * i + 1][output] * scales[output]);
    });
  } else {
    layer.weights =
        in_groups<float>(depth, shape.outputs, [&](size_t i, size_t output) { return matrix[i][output]; });
  }
  reach_ += shape.frames / 2 * shape.dilation * stride_;
  stride_ *= shape.frame_stride;
  layers_.push_back(std::move(layer));
}

}  // namespace samevoice
