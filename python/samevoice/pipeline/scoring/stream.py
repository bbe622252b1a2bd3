"""Verification while the audio is still arriving."""

import math

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Floats
from samevoice.errors import NoSpeechError, SamevoiceError, require_range
from samevoice.features import SpeechExtractor
from samevoice.features.quality import band_meter
from samevoice.io.audio.samples import Encoding, RawDecoder, Resampler, as_rate, to_float
from samevoice.pipeline.scoring.candidates import Candidates
from samevoice.pipeline.scoring.decision import DecisionRule, Result
from samevoice.pipeline.scoring.recording import ChannelStatistics, match
from samevoice.pipeline.scoring.transform_selection import TransformSelector
from samevoice.pipeline.speech_reader import require_rate

_NAME = "the stream"
_SHORTEST_STEP, _LONGEST_STEP = 0.25, 2.0
"""Seconds. Audio is taken in steps that do not depend on how it was cut up, and each step renews the result."""
_STEP_SHARE = 0.1
"""Of the speech that is judged. Less new speech than that would hardly change the result."""
_SETTLING_SECONDS = 5
_FIRST_RESULT_SECONDS = 1.0
_SHORTEST_WINDOW, _LONGEST_WINDOW = 2, 600
_TRIES_FOR_EACH_DOUBLING = 1.5
"""Looks share most of their speech, so a stranger's tries grow only with the logarithm of its length."""


class Stream:
    """Takes audio in chunks of any size, in bounded memory. Made by `System.stream`."""

    def __init__(
        self,
        candidates: Candidates,
        transform: str,
        rule: DecisionRule,
        rate: int,
        encoding: Encoding | None,
        window: float | None,
    ) -> None:
        front_end = candidates.model.front_end
        require_rate(_NAME, as_rate(rate, _NAME), front_end)
        self._candidates, self._rule = candidates, rule
        if window is not None:
            require_range("the window, in seconds of speech,", window, _SHORTEST_WINDOW, _LONGEST_WINDOW)
        self._window, self._decoder = window, None if encoding is None else RawDecoder(encoding, _NAME)
        self._resampler = Resampler(rate, front_end.sample_rate)
        self._extractor, self._meter = SpeechExtractor(candidates.model.front_ends), band_meter(front_end)
        self._waiting: list[Floats] = []
        self._missing = round(_SHORTEST_STEP * front_end.sample_rate)
        self._since_settling = 0
        self._settled = ChannelStatistics(TransformSelector(candidates.model, transform))
        self._settled_frames = 0
        self._result: Result | None = None
        self._is_finished = False

    def push(self, samples: ArrayLike | bytes | bytearray | memoryview) -> Result | None:
        """Take mono samples: floats in [-1, 1] or int16, or else bytes in the stream's encoding.

        Return the result so far, and None until there is a second of speech. It is renewed four times a second at
        first, and later after a tenth as long as the speech that it judges, up to 2 s. The false-accept rate holds for
        accepting at the first of any number of these results.
        """
        if self._is_finished:
            raise SamevoiceError(f"{_NAME}: has been finished; start another")
        if self._decoder and isinstance(samples, bytes | bytearray | memoryview):
            samples = self._decoder.push(samples)
        elif self._decoder:
            raise SamevoiceError(f"{_NAME}: has an encoding, so it takes bytes, not {type(samples).__name__}")
        elif isinstance(samples, bytes | bytearray):
            raise SamevoiceError(f"{_NAME}: got bytes; start it with their encoding: pcm, mulaw or alaw")
        chunk = to_float(samples, _NAME)
        if chunk.ndim == 2 and chunk.shape[1] > 1:
            raise SamevoiceError(f"{_NAME}: got {chunk.shape[1]} channels; push one, such as samples[:, 0]")
        if self._take(self._resampler.push(chunk.ravel())):
            self._result = self._conclude(is_final=False)
        return self._result

    def finish(self) -> Result:
        """The result for all the audio, or for the last window of it, as `verify` would give it."""
        if not self._is_finished:
            self._is_finished = True
            self._take(self._resampler.finish())
            self._extractor.push(np.concatenate(self._waiting))
            self._result = self._conclude(is_final=True)
        if self._result is None:
            raise NoSpeechError(f"{_NAME}: held no speech; check the microphone")
        return self._result

    def _take(self, samples: Floats) -> bool:
        """Return whether a step was completed."""
        is_complete = len(samples) >= self._missing
        while len(samples) >= self._missing:
            block, samples = np.concatenate([*self._waiting, samples[: self._missing]]), samples[self._missing :]
            self._waiting, self._missing = [], self._advance(block)
        self._waiting.append(samples.copy())  # The caller may reuse its array.
        self._missing -= len(samples)
        return is_complete

    def _advance(self, block: Floats) -> int:
        """Take one step, and return the samples in the next."""
        front_end = self._candidates.model.front_end
        self._extractor.push(block)
        if self._meter:
            self._meter.push(block)
        self._since_settling += len(block)
        if self._since_settling >= _SETTLING_SECONDS * front_end.sample_rate:
            speech = self._extractor.settle()
            self._settled = self._settled.accumulate(self._candidates, speech, self._window)
            self._settled_frames, self._since_settling = self._settled_frames + len(speech.frames), 0
        seconds = (self._settled_frames + self._extractor.count_unsettled()) * front_end.frame_seconds
        wanted = _STEP_SHARE * min(seconds, self._window or math.inf)
        return round(min(max(wanted, _SHORTEST_STEP), _LONGEST_STEP) * front_end.sample_rate)

    def _conclude(self, is_final: bool) -> Result | None:
        speech, candidates = self._extractor.unsettled(), self._candidates
        so_far = self._settled.accumulate(candidates, speech, self._window)
        seconds = (self._settled_frames + len(speech.frames)) * candidates.model.front_end.frame_seconds
        if so_far.rows is None or (seconds < _FIRST_RESULT_SECONDS and not is_final):
            return None
        (found,) = match(candidates, [[so_far.finished(bool(self._meter and self._meter.is_narrow))]])
        # Each further window is all new speech, and so another try.
        tries = (
            1
            if is_final
            else _TRIES_FOR_EACH_DOUBLING * (1 + math.log2(seconds) + seconds / (self._window or math.inf))
        )
        return self._rule.result(candidates, found, self._rule.decide(candidates.calibration, found.scores, tries))
