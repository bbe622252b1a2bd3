"""GMM-UBM: a speaker is the UBM after MAP adaptation, and a score is the mean top-N log-likelihood ratio."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from samevoice import gmm
from samevoice.arrays import Arrays, Floats, as_finite, under, with_prefix
from samevoice.errors import require_range
from samevoice.gmm.speaker_bank import LONGEST_STEP
from samevoice.pipeline.scorers.interface import Cohort, Enrollment, Scorer, SpeakerModels, TrainingData
from samevoice.pipeline.scorers.ubm import UbmSettings, train_ubm

if TYPE_CHECKING:
    from samevoice.pipeline.jobs.feature_store import FeatureStore

_SEXES = {"f": "female", "m": "male"}
_ANYONE = "any"
_COHORT_FRAMES = 3000
"""Of each member. The cohort travels as frames, so this bounds the system's size."""


class GmmSettings(UbmSettings, frozen=True, kw_only=True, tag="gmm"):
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
        first, count = next(iter(backgrounds.values())), len(backgrounds)
        size, self.cohort_width = first.ubm.means.shape
        self.ubm = first.ubm if _ANYONE in backgrounds and first.axes is None else None
        self.enrollment_shapes = {
            "counts": (count, size),
            "sums": (count, size, self.cohort_width),
            "squares": (count, size * settings.adapt_variances, self.cohort_width),
            "log_likelihood": (count,),
        }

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

    def enroll(self, frames: Floats) -> Arrays:
        """Statistics under each UBM, since later recordings may change which one fits."""
        seen = [
            background.ubm.accumulate(background.rotate(frames), squares=self._settings.adapt_variances)
            for background in self._backgrounds.values()
        ]
        return {name: np.array([getattr(each, name) for each in seen], np.float32) for name in self.enrollment_shapes}

    def cohort_entries(self, recordings: list[Floats]) -> list[NDArray[Any]]:
        return [frames[:: -(-len(frames) // _COHORT_FRAMES)].astype(np.float16) for frames in recordings]

    def cohort_models(self, cohort: Cohort, backend: str | None) -> SpeakerModels:
        sexes: Sequence[str | None] = cohort.labels.sexes or [None] * len(cohort.lengths)
        members = [self.enroll(frames.astype(np.float32)) for frames in cohort.entries()]
        return self.models(list(map(Enrollment, members, sexes, strict=True)), backend)

    def models(self, enrollments: Sequence[Enrollment], backend: str | None) -> SpeakerModels:
        choices = np.array([self._choose(enrollment) for enrollment in enrollments])
        groups = []
        for index, background in enumerate(self._backgrounds.values()):
            if len(models := np.flatnonzero(choices == index)):
                speakers = [
                    self._adapt(background.ubm, enrollments[model].statistics, index) for model in models.tolist()
                ]
                groups.append((models, background, gmm.SpeakerBank(background.ubm, speakers, self._settings.top)))
        if _ANYONE in self._backgrounds:
            return _GmmModels(groups, [enrollment.sex for enrollment in enrollments])
        return _GmmModels(groups, [list(self._backgrounds)[choice] for choice in choices])

    def row_width(self, models: Sequence[_GmmModels]) -> int:
        return sum(len(each.sexes) for each in models) + 1

    def accumulate(self, frames: Floats, step: int, models: Sequence[_GmmModels]) -> Floats:
        """A row is each model's sum of log-likelihood ratios, then the number of frames."""
        counts = np.minimum(len(frames) - np.arange(0, len(frames), step), step)
        return np.column_stack([*(each.sum_ratios(frames, step) for each in models), counts.astype(np.float32)])

    def score(self, rows: Floats, models: Sequence[_GmmModels]) -> tuple[Floats, None]:
        return rows[:, :-1] / rows[:, -1:], None

    def _choose(self, enrollment: Enrollment) -> int:
        """The UBM of the speaker's sex or, without a label, the likelier one."""
        if enrollment.sex in self._backgrounds:
            return list(self._backgrounds).index(enrollment.sex)
        return int(enrollment.statistics["log_likelihood"].argmax())

    def _adapt(self, ubm: gmm.Gmm, statistics: Arrays, index: int) -> gmm.Gmm:
        seen = gmm.Statistics(*(statistics[name][index].astype(np.float64) for name in ("counts", "sums", "squares")))
        settings = self._settings
        return ubm.adapt(seen, settings.relevance, weights=settings.adapt_weights, variances=settings.adapt_variances)


class _GmmModels(SpeakerModels):
    def __init__(
        self, groups: list[tuple[NDArray[np.intp], _Background, gmm.SpeakerBank]], sexes: Sequence[str | None]
    ) -> None:
        """Each group is some speakers' places, their UBM and their models."""
        self._groups, self.sexes = groups, sexes

    def sum_ratios(self, frames: Floats, step: int) -> Floats:
        starts = range(0, len(frames), step)
        sums = np.empty((len(starts), len(self.sexes)), np.float32)
        for places, background, speakers in self._groups:
            rotated = background.rotate(frames)
            if step <= LONGEST_STEP:
                sums[:, places] = speakers.sum_ratios(rotated, step)
            else:
                parts = [rotated[start : start + step] for start in starts]
                sums[:, places] = [speakers.score(part) * len(part) for part in parts]
        return sums

    def score_cohort(self, cohort: Cohort, members: Callable[[], SpeakerModels]) -> Floats:
        return np.array([self.sum_ratios(own.astype(np.float32), len(own))[0] / len(own) for own in cohort.entries()])


def _select(settings: GmmSettings, data: TrainingData) -> dict[str, FeatureStore]:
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

    def frames_of(group: Sequence[object]) -> FeatureStore:
        identities = set(map(id, group))
        return data.background.derive(lambda utterance: id(utterance) in identities, step=settings.frame_step)

    return {sex: frames_of(group) for sex, group in groups.items()}


def _rotate(axes: Floats, frames: Floats) -> Floats:
    rotated: Floats = frames @ axes
    return rotated
