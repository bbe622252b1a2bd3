"""The front end in tuned float32 NumPy, with SciPy's FFT."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from samevoice import features
from samevoice.arrays import Floats

_BLOCK_FRAMES = 256
_RUN_FRAMES = 16


class Mfcc:
    """With a Hamming taper. It emphasizes the recording and not each frame, and leaves a frame's mean in it."""

    def __init__(self, options: features.Mfcc) -> None:
        self._options = options
        self._taper = (32768 * np.hamming(options.frame_samples)).astype(np.float32)
        bins, corners = (
            np.log1p(hertz / 700)
            for hertz in (fft.rfftfreq(options.fft_size, 1 / options.sample_rate), options.corners_hz)
        )
        filters = np.column_stack(
            [np.interp(bins, three, [0, 1, 0]) for three in sliding_window_view(corners, 3)]
        ).astype(np.float32)
        # With each row twice, the product also adds the squares of the real and imaginary parts.
        self._filters = filters.repeat(2, axis=0)
        self._cosines = fft.dct(np.eye(options.num_filters, dtype=np.float32), norm="ortho")[:, : options.num_ceps]

    def __call__(self, samples: Floats) -> Floats:
        options = self._options
        length, shift = options.frame_samples, options.shift_samples
        emphasized = np.zeros((_BLOCK_FRAMES - 1) * shift + length, np.float32)
        frames = sliding_window_view(emphasized, length)[::shift]
        padded = np.zeros((_BLOCK_FRAMES, options.fft_size), np.float32)
        energies = np.empty(((len(samples) - length) // shift + 1, options.num_filters), np.float32)
        for first in range(0, len(energies), _BLOCK_FRAMES):
            piece, block = samples[first * shift :][: len(emphasized)], energies[first : first + _BLOCK_FRAMES]
            np.subtract(piece[1:], options.preemphasis * piece[:-1], out=emphasized[1 : len(piece)])
            emphasized[0] = (1 - options.preemphasis) * piece[0]
            np.einsum("ij,j->ij", frames, self._taper, out=padded[:, :length])
            parts = fft.rfft(padded[: len(block)]).view(np.float32)
            np.matmul(np.square(parts, out=parts), self._filters, out=block)
        return np.log(energies, out=energies) @ self._cosines


def sliding_cms(frames: Floats, window: int) -> Floats:
    """For more frames than the window. `cumsum` is slow down columns, so short runs are summed by a product."""
    count, dims = len(frames) - window + 1, frames.shape[1]
    changes = np.zeros((-(-count // _RUN_FRAMES), _RUN_FRAMES, dims), np.float32)
    flat = changes.reshape(-1, dims)
    flat[0] = np.ones(window, np.float32) @ frames[:window]
    np.subtract(frames[window:], frames[:-window], out=flat[1:count])
    changes[1:, 0] += np.cumsum(np.ones(_RUN_FRAMES, np.float32) @ changes[:-1], axis=0)
    means = (np.tri(_RUN_FRAMES, dtype=np.float32) / window @ changes).reshape(-1, dims)

    result, start = np.empty_like(frames), window // 2
    for span, mean in [
        (slice(start), means[0]),
        (slice(start, start + count), means[:count]),
        (slice(start + count, None), means[count - 1]),
    ]:
        np.subtract(frames[span], mean, out=result[span])
    return result
