"""Simulated recordings, kept in scratch files so that hours of them need little memory."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import soundfile

from papers.experiments.corpus import Session
from samevoice import AudioFile, SamevoiceError, Utterance, features
from samevoice.arrays import Floats


@dataclass(frozen=True)
class Excerpt(Utterance):
    partner: str | None = None
    """The other speaker, if this is a call."""


class Recordings:
    """Named sets of recordings for one front end."""

    def __init__(self, folder: Path, front_end: features.FrontEnd) -> None:
        self._folder, self._front_end = folder, front_end
        self._sets: dict[str, list[Excerpt]] = defaultdict(list)

    def add(
        self,
        name: str,
        session: Session,
        samples: Floats,
        handset: str | None = None,
        partner: str | None = None,
    ) -> None:
        """Keep the samples, unless they were cut from a pause and hold no speech."""
        path = self._folder / f"{sum(map(len, self._sets.values()))}.wav"
        soundfile.write(path, samples, self._front_end.sample_rate, "PCM_16")
        excerpt = Excerpt(path.stem, session.speaker, AudioFile(path), session.sex, handset, session.name, partner)
        if self.speech(excerpt):
            self._sets[name].append(excerpt)

    def speech(self, excerpt: Excerpt) -> list[Floats]:
        """The (frames, dims) features of its speech, in pieces."""
        blocks = excerpt.audio.blocks(self._front_end.sample_rate)
        return [piece.frames for piece in features.extract_speech(self._front_end, blocks)]

    def __getitem__(self, name: str) -> list[Excerpt]:
        if name not in self._sets:
            raise SamevoiceError(f"no session is long enough for the set {name!r}; give longer sessions")
        return self._sets[name]

    def summary(self) -> dict[str, dict[str, str]]:
        """A row for each set."""
        return {
            name: {
                "Speakers": f"{len({each.speaker for each in members})}",
                "Recordings": f"{len(members):,}",
                "Mean seconds": f"{fmean(soundfile.info(each.audio.name).duration for each in members):.0f}",
            }
            for name, members in self._sets.items()
        }
