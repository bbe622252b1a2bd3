"""Verification while the audio is still arriving."""

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Floats
from samevoice.errors import NoSpeechError, SamevoiceError
from samevoice.features import SpeechExtractor
from samevoice.features.quality import band_meter
from samevoice.io.audio.samples import Resampler, as_rate, to_float
from samevoice.pipeline.scoring.candidates import Candidates
from samevoice.pipeline.scoring.decision import DecisionRule, Result
from samevoice.pipeline.scoring.recording import ChannelStatistics, match
from samevoice.pipeline.scoring.transform_selection import TransformSelector
from samevoice.pipeline.speech_reader import require_rate

_NAME = "the stream"
_STEP_SECONDS = 0.25
"""Audio is taken in steps of this length, so that the way it was cut up cannot matter."""
_STEPS_BETWEEN_SETTLING = 20
_FIRST_RESULT_SECONDS = 1.0


class Stream:
    """Takes audio in chunks of any size, in bounded memory. Made by `System.stream`."""

    def __init__(self, candidates: Candidates, transform: str, rule: DecisionRule, rate: int) -> None:
        front_end = candidates.model.front_end
        require_rate(_NAME, as_rate(rate, _NAME), front_end)
        self._candidates, self._rule = candidates, rule
        self._resampler = Resampler(rate, front_end.sample_rate)
        self._extractor, self._meter = SpeechExtractor(candidates.model.front_ends), band_meter(front_end)
        self._step, self._steps = round(_STEP_SECONDS * front_end.sample_rate), 0
        self._waiting = np.empty(0, np.float32)
        self._settled = ChannelStatistics(TransformSelector(candidates.model, transform))
        self._result: Result | None = None
        self._is_finished = False

    def push(self, samples: ArrayLike) -> Result | None:
        """Take mono samples, floats in [-1, 1] or int16. Return the result so far, renewed four times a second.

        It is None until there is a second of speech. The false-accept rate holds for one look at the result,
        not for the best of many.
        """
        if self._is_finished:
            raise SamevoiceError(f"{_NAME}: has been finished; start another")
        chunk = to_float(samples, _NAME)
        if chunk.ndim == 2 and chunk.shape[1] > 1:
            raise SamevoiceError(f"{_NAME}: got {chunk.shape[1]} channels; push one, such as samples[:, 0]")
        if self._take(self._resampler.push(chunk.ravel())):
            self._result = self._conclude(_FIRST_RESULT_SECONDS)
        return self._result

    def finish(self) -> Result:
        """The result for all the audio."""
        if not self._is_finished:
            self._is_finished = True
            self._take(self._resampler.finish())
            self._extractor.push(self._waiting)
            self._result = self._conclude(0)
        if self._result is None:
            raise NoSpeechError(f"{_NAME}: held no speech; check the microphone")
        return self._result

    def _take(self, samples: Floats) -> bool:
        """Return whether a step was completed."""
        samples = np.concatenate([self._waiting, samples])
        whole = len(samples) - len(samples) % self._step
        for block in samples[:whole].reshape(-1, self._step):
            self._extractor.push(block)
            if self._meter:
                self._meter.push(block)
            self._steps += 1
            if self._steps % _STEPS_BETWEEN_SETTLING == 0:
                self._settled = self._settled.accumulate(self._candidates, self._extractor.settle())
        self._waiting = samples[whole:].copy()
        return whole > 0

    def _conclude(self, least_seconds: float) -> Result | None:
        so_far = self._settled.accumulate(self._candidates, self._extractor.unsettled())
        if so_far.rows is None or so_far.quality.speech_seconds < least_seconds:
            return None
        (found,) = match(self._candidates, [[so_far.finished(bool(self._meter and self._meter.is_narrow))]])
        return self._rule.result(self._candidates, found)
