"""Groups recordings, or parts of one, by speaker: agglomerative clustering of their scores against each other."""

from collections.abc import Callable, Sequence

import numpy as np

from samevoice.arrays import Doubles, Indices, as_count
from samevoice.errors import NoSpeechError, SamevoiceError, require_range, warn
from samevoice.io.audio.recording import Recording
from samevoice.pipeline.model.system_model import SystemModel
from samevoice.pipeline.model.voiceprint import Voiceprint
from samevoice.pipeline.scoring import recording
from samevoice.pipeline.scoring.candidates import MOST_VOICEPRINTS, Candidates, TrialScores
from samevoice.pipeline.scoring.enrollment import enroll_recording
from samevoice.pipeline.speech_reader import read_single_speaker

MOST_RECORDINGS = 20_000
"""Their scores against each other take 5 GB."""
_SAME_SPEAKER_LLR = 0.3
"""Two groups are one person if their members' mean ratio is over this. Most pairs are strangers, so it is above 0."""
_TESTS_AT_ONCE = 64


class Grouping:
    """How alike two people must be to be one: by their number if known, else by a score, else by the calibration."""

    def __init__(self, model: SystemModel, speakers: int | None, threshold: float | None, llr: float) -> None:
        self.key, self.speakers = model.scoring_options({}).key, speakers and as_count("speakers", speakers)
        if not speakers and threshold is None and (own := model.calibration_for(self.key)) and not own.gives_llrs:
            threshold = 0  # Where self-normalized scores are accepted.
        self._calibration = model.calibrations.get(self.key) if threshold is None else None
        self._level = llr if threshold is None else threshold
        require_range("speakers", 1 if speakers is None else speakers, 1)
        require_range("the threshold", self._level, -1e9, 1e9)
        if speakers and threshold is not None:
            raise SamevoiceError("give the number of speakers or a threshold, not both")
        if not speakers and threshold is None and self._calibration is None:
            raise SamevoiceError(f"{model.name}: has no calibration; give the number of speakers, or a threshold")

    def likeness(self, scores: TrialScores) -> Doubles:
        """(tests, voiceprints)"""
        if self._calibration is None:
            return scores.scores.astype(np.float64)
        flat = (array.reshape(scores.scores.size, -1) for array in scores.calibration_inputs)
        return self._calibration.llr(*flat, bounded=False).reshape(scores.scores.shape)

    def labels(self, likeness: Doubles) -> Indices:
        """(items, items) -> (items,) from 0."""
        from scipy.cluster.hierarchy import fcluster, linkage
        from scipy.spatial.distance import squareform

        if len(likeness) < 2:
            return np.zeros(len(likeness), np.int32)
        pairs = (squareform(likeness, checks=False) + squareform(likeness.T, checks=False)) / 2
        top, count = pairs.max(), self.speakers
        tree = linkage(top - pairs, "average")
        groups = fcluster(tree, count, "maxclust") if count else fcluster(tree, top - self._level, "distance")
        return np.asarray(groups - 1, np.int32)


def cluster(
    model: SystemModel, recordings: Sequence[Recording], speakers: int | None, threshold: float | None
) -> list[int]:
    grouping, transform = Grouping(model, speakers, threshold, _SAME_SPEAKER_LLR), model.recipe.transform
    require_range("the number of recordings", len(recordings), speakers or 1, MOST_RECORDINGS)
    readers, people, places = [], [], []
    for place, each in enumerate(recordings):
        try:
            people.append(enroll_recording(model, reader := read_single_speaker(each, model.front_ends))[0])
        except NoSpeechError:
            warn(f"{each.name}: holds no speech, so it is a group of its own")
            continue
        readers.append(reader)
        places.append(place)

    def score(candidates: Candidates, tests: slice) -> TrialScores:
        if candidates.row_of(people[0]) is not None:
            return candidates.score(np.array([candidates.row_of(person) for person in people[tests]]))
        channels = [recording.accumulate(candidates, transform, [reader]) for reader in readers[tests]]
        return TrialScores.stack([found.scores for found in recording.match(candidates, channels)])

    groups = -1 - np.arange(len(recordings))
    groups[places] = grouping.labels(against_each_other(model, grouping, people, score))
    numbers: dict[int, int] = {}
    return [numbers.setdefault(group, len(numbers)) for group in groups.tolist()]


def against_each_other(
    model: SystemModel,
    grouping: Grouping,
    people: Sequence[Voiceprint],
    score: Callable[[Candidates, slice], TrialScores],
) -> Doubles:
    """-> (people, people). `score` takes some of the same people's speech as tests."""
    likeness = np.empty((len(people), len(people)))
    for first in range(0, len(people), MOST_VOICEPRINTS):
        candidates = Candidates(model, people[first : first + MOST_VOICEPRINTS], grouping.key)
        for start in range(0, len(people), _TESTS_AT_ONCE):
            tests = slice(start, start + _TESTS_AT_ONCE)
            likeness[tests, first : first + MOST_VOICEPRINTS] = grouping.likeness(score(candidates, tests))
    return likeness
