"""Runs a front end over audio that arrives in blocks, and keeps the speech. Files and streams both come here."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samevoice.arrays import Flags, Floats
from samevoice.features import vad as silence
from samevoice.features.front_end import FrontEnd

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

    def select(self, rows: slice | Flags) -> "Speech":
        return Speech(self.frames[rows], self.positions[rows], self.cepstra[rows])


class SpeechExtractor:
    """Holds a bounded stretch of cepstra: some settled frames as context, then the unsettled ones.

    A frame settles once all that can change its features has arrived. So the features are those of the whole
    recording, but for the silence threshold and a whole-recording mean, which cannot look far ahead.
    """

    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._samples = np.empty(0, np.float32)
        self._blocks: list[tuple[Floats, Floats, NDArray[np.int64]]] = []
        self._context_speech = np.empty(0, np.bool_)
        self._earlier_energy = np.empty(0, np.float32)
        self.frames_seen = 0

    def push(self, samples: Floats) -> None:
        """Take the next samples, at the front end's rate."""
        mfcc = self._front_end.mfcc
        samples = np.concatenate([self._samples, samples]) if len(self._samples) else samples
        cepstra, log_energy = self._front_end.analyze(samples)
        self._samples = samples[len(cepstra) * mfcc.shift_samples :].copy()
        if len(cepstra):
            self._blocks.append((cepstra, log_energy, self.frames_seen + np.arange(len(cepstra))))
            self.frames_seen += len(cepstra)

    def unsettled(self) -> Speech:
        """The speech that `settle` has not yet returned, as it would be if the recording ended here."""
        if not self._blocks:
            return self._nothing()
        return self._features(*self._classify())

    def settle(self) -> Speech:
        """Return the speech that later audio can no longer change, and forget what is no longer needed."""
        if not self._blocks:
            return self._nothing()
        speech, kept = self._classify()
        _, log_energy, positions = self._blocks[0]
        hold, context = max(self._front_end.reach, _SHORTEST_HOLD), len(self._context_speech)
        order = np.flatnonzero(kept)
        ready = order[context:-hold]
        ready = ready[speech[ready]]
        end = ready[-1] + 1 if len(ready) else context

        found = self._features(speech, kept) if len(ready) else self._nothing()
        settled = order[order < end]
        self._earlier_energy = np.concatenate([self._earlier_energy, log_energy[settled[:-hold]]])[-_REMEMBERED_FRAMES:]
        self._context_speech = speech[settled[-hold:]]
        # Recent silence stays, since a pause may yet end or the threshold fall.
        still_needed = kept | (positions >= self.frames_seen - _SHORTEST_HOLD)
        rows = np.concatenate([settled[-hold:], end + np.flatnonzero(still_needed[end:])])
        self._blocks = [(self._blocks[0][0][rows], log_energy[rows], positions[rows])]
        return found.select(slice(len(ready)))

    def _classify(self) -> tuple[Flags, Flags]:
        """Which held frames are speech, and which are speech or a pause within it."""
        if len(self._blocks) > 1:
            cepstra, log_energy, positions = map(np.concatenate, zip(*self._blocks, strict=True))
            self._blocks = [(cepstra, log_energy, positions)]
        cepstra, log_energy, positions = self._blocks[0]
        context = len(self._context_speech)
        speech = log_energy > silence.speech_threshold(np.concatenate([self._earlier_energy, log_energy]))
        if not silence.varies_like_speech(cepstra[speech], log_energy[speech], self._front_end.num_filters):
            speech[:] = False
        speech[:context] = self._context_speech
        kept = silence.with_pauses(speech, positions) & (log_energy > silence.DIGITAL_SILENCE)
        kept[:context] = True
        return speech, kept

    def _features(self, speech: Flags, kept: Flags) -> Speech:
        cepstra, _, positions = self._blocks[0]
        wanted = speech.copy()
        wanted[: len(self._context_speech)] = False
        if not wanted.any():
            return self._nothing()
        frames = self._front_end.complete(cepstra[kept], speech[kept])
        return Speech(frames[wanted[kept]], positions[wanted], cepstra[wanted])

    def _nothing(self) -> Speech:
        frames, cepstra = (
            np.empty((0, width), np.float32) for width in (self._front_end.dims, self._front_end.raw_dims)
        )
        return Speech(frames, np.empty(0, np.int64), cepstra)


def extract_speech(front_end: FrontEnd, blocks: Iterable[Floats]) -> Iterator[Speech]:
    """Yield a recording's speech in pieces of bounded size: usually one, and none if there is no speech."""
    extractor = SpeechExtractor(front_end)
    next_piece = PIECE_FRAMES
    for block in blocks:
        if extractor.frames_seen >= next_piece:
            next_piece = extractor.frames_seen + PIECE_FRAMES
            if len((piece := extractor.settle()).frames):
                yield piece
        extractor.push(block)
    if len((piece := extractor.unsettled()).frames):
        yield piece
