"""Recordings against a panel of voiceprints: the one road that verification and batch scoring share."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from samevoice.arrays import Floats
from samevoice.features.flaws import Flaws
from samevoice.pipeline.scoring import two_speaker as two_speakers
from samevoice.pipeline.scoring.candidates import Panel, Scored
from samevoice.pipeline.scoring.transform_selection import TransformChoice
from samevoice.pipeline.speech_reader import Hearing, each_with_speech


class Heard(NamedTuple):
    """One channel of a recording, after the pass over its audio."""

    found: Floats | Scored
    """A row of evidence or, for two speakers, the scores of each piece."""
    transform: str
    channel: int | None
    flaws: Flaws


class Match(NamedTuple):
    """One recording against the panel. Where its channels differ, each voiceprint has its best."""

    scored: Scored
    """(voiceprints,)"""
    sources: Sequence[Heard]
    """For each voiceprint, the channel that gave its score."""
    chances: int
    """Of how many scores each is the highest, since a stranger gets as many tries."""


def hear(panel: Panel, transform: str, hearings: Sequence[Hearing]) -> list[Heard]:
    return each_with_speech(partial(_hear_channel, panel, TransformChoice(panel.parts, transform)), hearings)


def match(panel: Panel, recordings: Sequence[Sequence[Heard]], handsets: Sequence[str | None]) -> list[Match]:
    """Score several recordings at once, which turns embeddings' many products into one."""
    channels = [(heard, handset) for own, handset in zip(recordings, handsets, strict=True) for heard in own]
    if panel.task.two_speaker:
        pieces = [heard.found for heard, _ in channels if isinstance(heard.found, Scored)]
        scored, tries = Scored.stack([each.best() for each in pieces]), [len(each.scores) for each in pieces]
    else:
        evidence = np.array([heard.found for heard, _ in channels], np.float32)
        scored, tries = panel.score(evidence, [handset for _, handset in channels]), [1] * len(channels)
    matches, first = [], 0
    for own in recordings:
        rows = slice(first, first + len(own))
        if len(own) == 1:
            best, sources = scored.pick(first), list(own) * len(panel.entries)
        else:
            best, sources = scored.pick(rows).best(), [own[row] for row in scored.scores[rows].argmax(axis=0)]
        matches.append(Match(best, sources, sum(tries[rows])))
        first += len(own)
    return matches


def _hear_channel(panel: Panel, choice: TransformChoice, hearing: Hearing) -> Heard:
    total, pieces = np.zeros(()), []
    for piece in hearing:
        choice = choice.hearing(piece.frames)
        frames = choice.apply(piece.frames)
        if panel.task.two_speaker:
            pieces.append(two_speakers.score(panel, piece._replace(frames=frames)))
        else:
            total = total + panel.observe(frames)[0]
    found = Scored.stack(pieces) if pieces else total.astype(np.float32)
    return Heard(found, choice.name, hearing.channel, hearing.flaws)
