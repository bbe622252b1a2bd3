"""Telling a call with a person on each channel from one sound that was recorded twice.

Two channels carry one sound if their waveforms match at some small delay. A room blurs the match
between two microphones, and crosstalk fakes one between the sides of a call. So a weak match counts
only if the channels also get louder and quieter together.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from samevoice.arrays import Doubles, Floats
from samevoice.io.audio.samples import Resampler

_RATE = 8000
_FRAME = 1024
_BAND = slice(26, 436)  # 200 to 3400 Hz, which leaves out the hum that channels often share
_MAX_DELAY = 160  # 20 ms, or 7 m between microphones
_SILENT_DB = -45  # a channel's loudest frame, against that of the loudest channel
_STRONG_MATCH = 0.95
_WEAK_MATCH = 0.2
_LOUDNESS_MATCH = 0.75


def find_distinct(chunks: Iterable[Floats], rate: int, channels: int) -> list[int]:
    """Return the loudest channel of each different sound, in order; at least one."""
    # Sums over frames, so that memory does not grow with the recording.
    count, peak, total, products = 0, np.zeros(channels), np.zeros(channels), np.zeros((channels, channels))
    cross_spectra = np.zeros((_FRAME // 2 + 1, channels, channels), np.complex128)
    for frames in _frames(chunks, rate, channels):
        spectra = np.fft.rfft(frames * np.hanning(_FRAME)[:, None], axis=1)[:, _BAND]
        loudness = np.linalg.norm(spectra, axis=1)
        count += len(frames)
        peak = np.maximum(peak, loudness.max(axis=0, initial=0))
        total += loudness.sum(axis=0)
        products += loudness.T @ loudness
        cross_spectra[_BAND] += np.einsum("fba,fbc->bac", spectra, spectra.conj())

    by_delay = np.fft.irfft(cross_spectra, axis=0)[np.arange(-_MAX_DELAY, _MAX_DELAY + 1)]
    waveform_match = _normalized(np.abs(by_delay).max(axis=0))
    loudness_match = _normalized(products - np.outer(total, total) / count)
    alike = (waveform_match > _STRONG_MATCH) | ((waveform_match > _WEAK_MATCH) & (loudness_match > _LOUDNESS_MATCH))
    audible = peak > peak.max() * 10 ** (_SILENT_DB / 20)
    kept: list[int] = []
    for channel in np.argsort(-total, kind="stable"):
        if audible[channel] and not alike[channel, kept].any():
            kept.append(int(channel))
    return sorted(kept) or [0]


def _normalized(covariance: Doubles) -> Doubles:
    deviations = np.sqrt(np.maximum(np.diag(covariance), 1e-100))
    return np.asarray(covariance / np.outer(deviations, deviations))


def _frames(chunks: Iterable[Floats], rate: int, channels: int) -> Iterator[Floats]:
    """Yield (frames, samples, channels)."""
    resampler = Resampler(rate, _RATE, channels)
    pending = np.empty((0, channels), np.float32)
    offset = None
    for chunk in chunks:
        if offset is None:  # a constant offset would click at both ends, and pass for a sound
            offset = np.median(chunk[:_FRAME], axis=0)
        pending = np.concatenate([pending, resampler.push(chunk - offset)])
        whole = len(pending) - len(pending) % _FRAME
        yield pending[:whole].reshape(-1, _FRAME, channels)
        pending = pending[whole:]
    pending = np.concatenate([pending, resampler.finish()])
    yield np.pad(pending, [(0, _FRAME - len(pending) % _FRAME), (0, 0)]).reshape(-1, _FRAME, channels)
