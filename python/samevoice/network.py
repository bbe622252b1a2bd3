"""A small convolutional network on filter banks, run by the core. csrc/network/network.h describes its layers."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from samevoice import _core
from samevoice.arrays import Arrays, Floats, as_array, as_count, as_finite, as_frames
from samevoice.errors import require_range


class Layer(NamedTuple):
    """A convolution over time and frequency, then a ReLU."""

    weights: Floats
    """(frames, bands, inputs, outputs)"""
    biases: Floats
    frame_stride: int = 1
    band_stride: int = 1
    dilation: int = 1
    residual: bool = False


class Network:
    """Layers that each see only nearby frames, so that sums of the outputs add over time."""

    def __init__(self, bands: int, layers: Sequence[Layer]) -> None:
        self.bands, self._layers = as_count("bands", bands), layers
        self._kernel = _core.Network(self.bands)
        for weights, biases, *shape, residual in layers:
            frame_stride, band_stride, dilation = (as_count("a stride or dilation", each) for each in shape)
            self._kernel.add_layer(
                as_finite(weights, np.float32, (None,) * 4, "a layer's weights"),
                as_finite(biases, np.float32, (None,), "a layer's biases"),
                frame_stride,
                band_stride,
                dilation,
                bool(residual),
            )
        require_range("the number of layers", len(layers), 1)
        self.width, self.stride, self.reach = self._kernel.width, self._kernel.stride, self._kernel.reach

    def __call__(self, frames: ArrayLike) -> Floats:
        """(frames, bands) -> (⌈frames / stride⌉, width)"""
        return self._kernel.outputs(as_frames(frames, self.bands))

    def pool(self, frames: ArrayLike, step: int) -> Floats:
        """-> (⌈frames / step⌉, 1 + 2 · width): the count, sums and sums of squares of each step's outputs."""
        return self._kernel.pool(as_frames(frames, self.bands), as_count("step", step))

    def arrays(self) -> Arrays:
        arrays: Arrays = {"bands": np.array(self.bands), "shapes": np.array([layer[2:] for layer in self._layers])}
        for index, layer in enumerate(self._layers):
            arrays |= {f"{index}/weights": layer.weights, f"{index}/biases": layer.biases}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        shapes = as_array(arrays["shapes"], np.int64, (None, 4), "the layers' shapes").tolist()
        layers = [Layer(arrays[f"{i}/weights"], arrays[f"{i}/biases"], *shape) for i, shape in enumerate(shapes)]
        return cls(arrays["bands"].item(), layers)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.bands, self._layers)
