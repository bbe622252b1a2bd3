"""What can be wrong with audio that does hold speech: clipping, and a band narrower than its sample rate allows."""

from functools import cache
from typing import NamedTuple

import numpy as np

from samevoice import _core
from samevoice.arrays import Floats
from samevoice.features.front_end import FrontEnd
from samevoice.features.mfcc import Mfcc
from samevoice.features.speech import Speech
from samevoice.features.vad import DIGITAL_SILENCE

_CLIPPED_SHARE = 0.035
"""Of the samples of speech, at its extremes. Speech that is not clipped has about a fifth of that."""
TELEPHONE_TOP_HZ = 4300
_LOUDEST_FRAMES = 4000
"""How many frames are remembered: the loudest, which are about two minutes of speech."""
_SETTLING_FRAMES = 1000
"""Sound that is still wideband after this much (32 s) is not listened to any further."""
_FAINT = 13.5
"""A high band that peaks this far (59 dB) under the speech holds only what resampling or coding left."""
_STEADY = 1.2
"""A high band that peaks only this far (5 dB) over its quiet level is hiss."""
_CLIFF, _CLIFF_TO_HISS = 11, 7
"""A band around 7 kHz that peaks this far (48 dB, 30 dB) under the high band was cut off, as at 11,025 Hz."""
_MIRRORED = 0.3
"""The correlation of the two bands' detail above which the high band is an image of the low one."""


class AudioQuality(NamedTuple):
    """Seconds of speech, and how many of them have each flaw. A flaw counts if it touches much of the speech."""

    speech_seconds: float = 0
    narrow_seconds: float = 0
    """A wideband front end met speech that lacks the high band."""
    clipped_seconds: float = 0
    mixed_seconds: float = 0
    """Of an enrollment that holds two voices, of which neither is the main one."""

    def plus(self, other: AudioQuality) -> AudioQuality:
        return AudioQuality(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


def quality_of(speech: Speech, front_end: FrontEnd) -> AudioQuality:
    """Only the speech is looked at for clipping, so no click, beep or long silence can change the answer."""
    seconds = len(speech.frames) * front_end.frame_seconds
    return AudioQuality(
        seconds, 0, seconds * (_core.clipped_share(np.ascontiguousarray(speech.peaks)) > _CLIPPED_SHARE)
    )


def band_meter(front_end: FrontEnd) -> BandMeter | None:
    """None if the front end does not miss the high band."""
    needs_band = front_end.high_hz > TELEPHONE_TOP_HZ + 1000 and not front_end.any_band
    return BandMeter(front_end.sample_rate) if needs_band else None


class BandMeter:
    """Takes audio in blocks, and tells whether its speech fills the band above the telephone's."""

    def __init__(self, rate: int) -> None:
        self._analysis = _analysis(rate)
        self._mirror_bin = round(8000 * self._analysis.fft_size / rate) if rate >= 16000 else 0
        self._measures = np.empty((0, 6), np.float32)
        self.is_settled = False

    def push(self, samples: Floats) -> None:
        """The samples after a block's last whole frame are not needed, so blocks should be long."""
        if self.is_settled:
            return
        measures = self._analysis.kernel().measure_band(np.ascontiguousarray(samples), self._mirror_bin)
        self._measures = np.concatenate([self._measures, measures[measures[:, 1] > DIGITAL_SILENCE]])
        if len(self._measures) > 2 * _LOUDEST_FRAMES:
            self._measures = self._measures[np.argsort(self._measures[:, 1])[-_LOUDEST_FRAMES:]]
        self.is_settled = len(self._measures) >= _SETTLING_FRAMES and not self.is_narrow

    @property
    def is_narrow(self) -> bool:
        if not (count := len(self._measures)):
            return False
        ordered = np.sort(self._measures, axis=0)
        (high, total, *_, top), (quiet, *_, quiet_top) = ordered[-min(5, count)], ordered[count // 10]
        is_cut = self._mirror_bin and high - top > (_CLIFF_TO_HISS if top - quiet_top < _STEADY else _CLIFF)
        # In faint frames, rounding noise hides any image.
        low_detail, mirror_detail, shared = np.exp((self._measures[:, 1] - total) / 2) @ self._measures[:, 2:5]
        is_image = shared > _MIRRORED * (low_detail * mirror_detail) ** 0.5
        return bool(total - high > _FAINT or high - quiet < _STEADY or is_image or is_cut)


@cache
def _analysis(rate: int) -> Mfcc:
    """Frames without overlap, and one filter over the high band."""
    return Mfcc(
        sample_rate=rate,
        frame_ms=32,
        shift_ms=32,
        num_filters=1,
        num_ceps=1,
        low_hz=TELEPHONE_TOP_HZ,
        high_hz=min(7000, rate / 2),
        preemphasis=0,
    )
