"""Runs a front end over audio that arrives in blocks, and keeps the speech. Files and streams both come here."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samevoice import _core
from samevoice.arrays import Flags, Floats
from samevoice.features import vad
from samevoice.features.front_end import FrontEnd, FrontEnds

PIECE_FRAMES = 90_000
"""A recording of up to this many frames (15 minutes) is processed whole, and a longer one in such pieces."""
_REMEMBERED_FRAMES = 12_000
"""Of earlier speech, for the energy histogram."""
_SHORTEST_HOLD = 500
"""Frames of later speech that the histogram sees before a frame is settled as speech or silence."""


class Speech(NamedTuple):
    """Features of the frames that hold speech."""

    frames: Floats
    """(frames, dims)"""
    positions: NDArray[np.int64]
    """(frames,): each one's index among all frames of the recording."""
    cepstra: Floats
    """(frames, raw dims) before compensation. They keep the channel, which tells a call's sides apart."""
    peaks: Floats
    """(frames, 4): the extreme samples, which show clipping."""

    def select(self, rows: slice | Flags) -> Speech:
        return Speech(*(array[rows] for array in self))  # type: ignore[arg-type]


class _Held(NamedTuple):
    cepstra: Floats
    log_energy: Floats
    positions: NDArray[np.int64]
    peaks: Floats
    odds: Floats
    """Of being speech, by the trained detector."""


class SpeechExtractor:
    """Holds a bounded stretch of cepstra: some settled frames as context, then the unsettled ones.

    A frame settles once all that can change its features has arrived. So the features are those of the whole
    recording, but for the silence threshold and a whole-recording mean, which cannot look far ahead.
    """

    def __init__(self, front_end: FrontEnd | FrontEnds) -> None:
        self._front_ends = front_end if isinstance(front_end, FrontEnds) else FrontEnds([front_end])
        first = self._first = self._front_ends.first
        self._detector = vad.Detector(first.sample_rate, first.frame_ms) if first.vad != "energy" else None
        self._samples = np.empty(0, np.float32)
        self._blocks: list[_Held] = []
        self._context_speech = np.empty(0, np.bool_)
        self._earlier_energy = np.empty(0, np.float32)
        self.frames_seen = 0

    def push(self, samples: Floats) -> None:
        """Take the next samples, at the front end's rate."""
        samples = np.concatenate([self._samples, samples]) if len(self._samples) else np.ascontiguousarray(samples)
        cepstra, log_energy = self._front_ends.analyze(samples)
        count, shift = len(cepstra), self._first.mfcc.shift_samples
        self._samples = samples[count * shift :].copy()
        if not count:
            return
        odds = self._detector.push(samples) if self._detector else np.zeros(count, np.float32)
        revised = odds[:-count]
        for block in reversed(self._blocks):
            if not (overlap := min(len(revised), len(block.odds))):
                break
            block.odds[-overlap:], revised = revised[-overlap:], revised[:-overlap]
        positions, peaks = self.frames_seen + np.arange(count), _core.measure_peaks(samples, shift, count)
        self._blocks.append(_Held(cepstra, log_energy, positions, peaks, odds[-count:]))
        self.frames_seen += count

    def unsettled(self) -> Speech:
        """The speech that `settle` has not yet returned, as it would be if the recording ended here."""
        return self._features(*self._classify()) if self._blocks else self._nothing()

    def count_unsettled(self) -> int:
        """How many frames `unsettled` would give."""
        return int(np.count_nonzero(self._classify()[0][len(self._context_speech) :])) if self._blocks else 0

    def settle(self) -> Speech:
        """Return the speech that later audio can no longer change, and forget what is no longer needed."""
        if not self._blocks:
            return self._nothing()
        speech, kept = self._classify()
        (held,) = self._blocks
        # The trained detector alone needs no histogram.
        shortest = self._detector.reach if self._detector and self._first.vad == "trained" else _SHORTEST_HOLD
        hold, context = max(self._front_ends.reach, shortest), len(self._context_speech)
        order = np.flatnonzero(kept)
        ready = order[context:-hold]
        ready = ready[speech[ready]]
        end = ready[-1] + 1 if len(ready) else context

        found = self._features(speech, kept) if len(ready) else self._nothing()
        settled = order[order < end]
        self._earlier_energy = np.append(self._earlier_energy, held.log_energy[settled[:-hold]])[-_REMEMBERED_FRAMES:]
        self._context_speech = speech[settled[-hold:]]
        # Recent silence stays, since a pause may yet end or the threshold fall.
        still_needed = kept | (held.positions >= self.frames_seen - _SHORTEST_HOLD)
        rows = np.concatenate([settled[-hold:], end + np.flatnonzero(still_needed[end:])])
        self._blocks = [_Held._make(array[rows] for array in held)]
        return found.select(slice(len(ready)))

    def _classify(self) -> tuple[Flags, Flags]:
        """Which held frames are speech, and which count towards their compensation and deltas."""
        if len(self._blocks) > 1:
            self._blocks = [_Held(*map(np.concatenate, zip(*self._blocks, strict=True)))]
        cepstra, log_energy, positions, _, odds = self._blocks[0]
        context = len(self._context_speech)
        if self._detector:
            speech = vad.confident_runs(odds)
            if self._first.vad == "both":
                around = log_energy[vad.with_pauses(speech, positions)]
                speech &= log_energy > vad.speech_threshold(np.append(self._earlier_energy, around))
        else:
            speech = log_energy > vad.speech_threshold(np.append(self._earlier_energy, log_energy))
            speech &= vad.varies_like_speech(cepstra[speech], log_energy[speech], self._first.num_filters)
        speech[:context] = self._context_speech
        kept = speech.copy() if self._first.vad == "trained" else vad.with_pauses(speech, positions)
        kept &= log_energy > vad.DIGITAL_SILENCE
        kept[:context] = True
        return speech & kept, kept

    def _features(self, speech: Flags, kept: Flags) -> Speech:
        (held,), wanted = self._blocks, speech.copy()
        wanted[: len(self._context_speech)] = False
        if not wanted.any():
            return self._nothing()
        cepstra, chosen = _rows(held.cepstra, kept), wanted[kept]
        frames = self._front_ends.complete(cepstra, speech[kept])
        return Speech(_rows(frames, chosen), held.positions[wanted], _rows(cepstra, chosen), _rows(held.peaks, wanted))

    def _nothing(self) -> Speech:
        frames = np.empty((0, self._front_ends.dims), np.float32)
        return Speech(frames, np.empty(0, np.int64), frames, frames)


def _rows(array: Floats, chosen: Flags) -> Floats:
    return array if chosen.all() else array.compress(chosen, axis=0)


def extract_speech(front_end: FrontEnd | FrontEnds, blocks: Iterable[Floats]) -> Iterator[Speech]:
    """Yield a recording's speech in pieces of bounded size: usually one, and none if there is no speech."""
    extractor = SpeechExtractor(front_end)
    next_piece = PIECE_FRAMES
    for block in blocks:
        if extractor.frames_seen >= next_piece:
            next_piece = extractor.frames_seen + PIECE_FRAMES
            if len((piece := extractor.settle()).frames):
                yield piece
            del piece  # Or it would be held while the next is made.
        extractor.push(block)
    if len((piece := extractor.unsettled()).frames):
        yield piece
