"""GMM-UBM: a speaker is the UBM after MAP adaptation, and a score is the mean top-N log-likelihood ratio."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from samevoice import gmm
from samevoice.arrays import Arrays, Floats, as_finite, under, with_prefix
from samevoice.errors import require_range
from samevoice.gmm.speaker_bank import LONGEST_STEP
from samevoice.pipeline.scorers.interface import Bank, Cohort, Enrollment, Scorer, Settings, TrainingData, train_ubm

if TYPE_CHECKING:
    from samevoice.pipeline.jobs.feature_store import Corpus

_SEXES = {"f": "female", "m": "male"}
_ANYONE = "any"
_COHORT_FRAMES = 3000
"""Of each member. The cohort travels as frames, so this bounds the system's size."""


class GmmSettings(Settings, frozen=True, kw_only=True, tag="gmm"):
    relevance: float = 16.0
    adapt_weights: bool = False
    adapt_variances: bool = False
    top: int = 5
    ubm_for_each_sex: bool = False
    rotate: bool = False
    """Orthogonal GMMs: each UBM works on the principal axes of its training frames."""
    handset: str = ""
    """Train the UBM on recordings with this label alone."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("relevance", self.relevance, 1e-6, 1e6)
        require_range("top", self.top, 1, 100)


class _Background(NamedTuple):
    ubm: gmm.Gmm
    axes: Floats | None

    def rotate(self, frames: Floats) -> Floats:
        return frames if self.axes is None else frames @ self.axes


class GmmScorer(Scorer):
    def __init__(self, settings: GmmSettings, backgrounds: dict[str, _Background]) -> None:
        """`backgrounds` has one entry for each sex, or one for anyone."""
        self._settings, self._backgrounds = settings, backgrounds
        self.summary_width = next(iter(backgrounds.values())).ubm.dims

    @classmethod
    def train(cls, settings: GmmSettings, data: TrainingData) -> Self:
        if data.ubm:
            return cls(settings, {_ANYONE: _Background(data.ubm, None)})
        backgrounds = {}
        for sex, corpus in _select(settings, data).items():
            axes = gmm.principal_axes(corpus) if settings.rotate else None
            corpus = corpus if axes is None else corpus.derive(change=partial(_rotate, axes))
            stage = f"Training the {_SEXES[sex]} UBM" if sex in _SEXES else "Training the UBM"
            backgrounds[sex] = _Background(train_ubm(settings, corpus, stage), axes)
        return cls(settings, backgrounds)

    @classmethod
    def from_arrays(cls, settings: GmmSettings, arrays: Arrays) -> Self:
        backgrounds = {}
        for sex in [_ANYONE] if under(_ANYONE, arrays) else _SEXES:
            ubm = gmm.Gmm.from_arrays(own := under(sex, arrays))
            axes = as_finite(own["axes"], np.float32, (ubm.dims, ubm.dims), "axes") if "axes" in own else None
            backgrounds[sex] = _Background(ubm, axes)
        return cls(settings, backgrounds)

    def arrays(self) -> Arrays:
        arrays: Arrays = {}
        for sex, (ubm, axes) in self._backgrounds.items():
            arrays |= with_prefix(sex, ubm.arrays() | ({} if axes is None else {"axes": axes}))
        return arrays

    def enrollment_arrays(self) -> Arrays:
        return self.arrays() | {"squares": np.array(self._settings.adapt_variances)}

    @property
    def ubm(self) -> gmm.Gmm | None:
        only = self._backgrounds.get(_ANYONE)
        return only.ubm if only and only.axes is None else None

    def enroll(self, frames: Floats) -> Arrays:
        """Statistics under each UBM, since later recordings may change which one fits."""
        seen = [
            background.ubm.accumulate(background.rotate(frames), squares=self._settings.adapt_variances)
            for background in self._backgrounds.values()
        ]
        names = ("counts", "sums", "squares", "log_likelihood")
        return {name: np.array([getattr(each, name) for each in seen], np.float32) for name in names}

    def summarize(self, recordings: list[Floats]) -> list[NDArray[Any]]:
        return [frames[:: -(-len(frames) // _COHORT_FRAMES)].astype(np.float16) for frames in recordings]

    def bank(self, enrollments: Sequence[Enrollment], cohort: Cohort | None, backend: str | None) -> Bank:
        if cohort:
            sexes: Sequence[str | None] = cohort.labels.sexes or [None] * len(cohort.lengths)
            members = [self.enroll(frames.astype(np.float32)) for frames in cohort.summaries()]
            enrollments = [*enrollments, *map(Enrollment, members, sexes)]
        choices = np.array([self._choose(enrollment) for enrollment in enrollments])
        groups = []
        for index, background in enumerate(self._backgrounds.values()):
            if len(models := np.flatnonzero(choices == index)):
                speakers = [
                    self._adapt(background.ubm, enrollments[model].statistics, index) for model in models.tolist()
                ]
                groups.append((models, background, gmm.SpeakerBank(background.ubm, speakers, self._settings.top)))
        if _ANYONE in self._backgrounds:
            return _GmmBank(groups, [enrollment.sex for enrollment in enrollments])
        return _GmmBank(groups, [list(self._backgrounds)[choice] for choice in choices])

    def _choose(self, enrollment: Enrollment) -> int:
        """The UBM of the speaker's sex or, without a label, the likelier one."""
        if enrollment.sex in self._backgrounds:
            return list(self._backgrounds).index(enrollment.sex)
        return int(enrollment.statistics["log_likelihood"].argmax())

    def _adapt(self, ubm: gmm.Gmm, statistics: Arrays, index: int) -> gmm.Gmm:
        seen = gmm.Statistics(*(statistics[name][index].astype(np.float64) for name in ("counts", "sums", "squares")))
        settings = self._settings
        return ubm.adapt(seen, settings.relevance, weights=settings.adapt_weights, variances=settings.adapt_variances)


class _GmmBank(Bank):
    """Evidence is each model's sum of ratios, then the number of frames."""

    def __init__(
        self, groups: list[tuple[NDArray[np.intp], _Background, gmm.SpeakerBank]], sexes: Sequence[str | None]
    ) -> None:
        self._groups, self.sexes, self.width = groups, sexes, len(sexes) + 1

    def observe(self, frames: Floats, step: int) -> Floats:
        starts = np.arange(0, len(frames), step)
        evidence = np.empty((len(starts), self.width), np.float32)
        evidence[:, -1] = np.minimum(len(frames) - starts, step)
        for models, background, speakers in self._groups:
            rotated = background.rotate(frames)
            if step <= LONGEST_STEP:
                evidence[:, models] = speakers.sum_ratios(rotated, step)
            else:
                for row, start in zip(evidence, starts, strict=True):
                    row[models] = speakers.score(rotated[start : start + step]) * row[-1]
        return evidence

    def score(self, evidence: Floats) -> Floats:
        return evidence[:, :-1] / evidence[:, -1:]

    def score_cohort(self, cohort: Cohort) -> Floats:
        members = cohort.summaries()
        return self.score(np.concatenate([self.observe(frames.astype(np.float32), len(frames)) for frames in members]))


def _select(settings: GmmSettings, data: TrainingData) -> dict[str, "Corpus"]:
    """The training frames of each UBM, as far as the data's labels allow."""
    utterances = data.background.utterances
    wanted = [each for each in utterances if (each.handset or "").casefold() == settings.handset.casefold()]
    if settings.handset and not wanted:
        data.note(f"no recording has the handset label {settings.handset!r}, so the UBM is trained on all")
    chosen = wanted if settings.handset and wanted else utterances
    groups = {_ANYONE: chosen}
    if settings.ubm_for_each_sex:
        by_sex = {sex: [each for each in chosen if each.sex == sex] for sex in _SEXES}
        unlabelled = len(chosen) - sum(map(len, by_sex.values()))
        if all(by_sex.values()) and unlabelled <= len(chosen) / 2:
            groups = by_sex
            if unlabelled:
                data.note(f"{unlabelled} recordings have no sex label, so neither UBM is trained on them")
        else:
            data.note("the data does not label speakers of both sexes, so there is one UBM for everyone")

    def frames_of(group: Sequence[object]) -> "Corpus":
        identities = set(map(id, group))
        return data.background.derive(lambda utterance: id(utterance) in identities, step=settings.frame_step)

    return {sex: frames_of(group) for sex, group in groups.items()}


def _rotate(axes: Floats, frames: Floats) -> Floats:
    return frames @ axes
