// A stack of convolutions over time and frequency, each followed by a ReLU. It runs both bundled networks.
#pragma once

#include "backend/linear.h"
#include "runtime/codes.h"
#include "runtime/dispatch.h"
#include "runtime/matrix.h"

namespace samevoice {

// Values are (frames, bands, channels), and zeros stand beyond the ends of both axes.
struct LayerShape {
  size_t frames, bands;  // The extent of the filter; both are odd.
  size_t inputs, outputs;
  size_t frame_stride, band_stride;
  size_t dilation;  // In time.
  bool residual;    // Add the input to the output.
};

struct Layer : LayerShape {
  // A layer with more `inputs` than it is given channels takes all the bands as channels.
  size_t input_bands, output_bands;
  // The weights are `in_groups`, with the depth (frames, bands, inputs).
  Buffer<float> weights, biases;
  // Where that is faster, the weights are 16-bit codes instead, two inputs to a pair, with a step for each
  // output.
  Buffer<CodePair> codes;
  Buffer<float> steps;
};

class Network {
 public:
  explicit Network(size_t input_bands);

  // `weights` is (frames, bands, inputs, outputs).
  void add_layer(const LayerShape& shape, std::span<const float> weights, std::span<const float> biases);

  size_t bands() const { return bands_; }
  const std::vector<Layer>& layers() const { return layers_; }
  // The values in a row of the output.
  size_t width() const {
    return layers_.empty() ? bands_ : layers_.back().output_bands * layers_.back().outputs;
  }
  // Input frames for each row of the output.
  size_t stride() const { return stride_; }
  // Input frames on either side that can change a row, in whole strides.
  size_t reach() const { return round_up(reach_, stride_); }

 private:
  size_t bands_, stride_ = 1, reach_ = 0;
  std::vector<Layer> layers_;
};

template <InstructionSet>
struct Forward {
  // (frames, bands) -> (⌈frames / stride⌉, width)
  static void outputs(const Network& network, Frames frames, Matrix<float> result);
  // For each `step` frames: the number of outputs, their sums, then the sums of their squares. Unless one
  // step holds all the frames, it must be a whole number of strides.
  static void pool(const Network& network, Frames frames, size_t step, Matrix<float> result);
};

}  // namespace samevoice
