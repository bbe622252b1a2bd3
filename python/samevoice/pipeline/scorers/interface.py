"""What a scorer does. Normalization, two-speaker detection, tracking, streams and files need nothing more."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from samevoice import gmm
from samevoice.arrays import Arrays, Floats
from samevoice.backend import CohortLabels
from samevoice.errors import SamevoiceError, require_range
from samevoice.features import FrontEnd

if TYPE_CHECKING:
    from samevoice.pipeline.jobs.feature_store import Corpus


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="scorer"):
    """What every branch of a recipe has."""

    weight: float = 1.0
    """The branch's share of the system's score."""
    num_components: int = 512
    iterations: int = 8
    """Of EM, at the UBM's final size."""
    frame_step: int = 3
    """The UBM is trained on one frame in this many, since neighbors say much the same."""
    seed: int = 0

    def __post_init__(self) -> None:
        require_range("weight", self.weight, 1e-6, 1e6)
        require_range("num_components", self.num_components, 1, gmm.training.MOST_COMPONENTS)
        require_range("iterations", self.iterations, 1, 1000)
        require_range("frame_step", self.frame_step, 1, 1000)
        require_range("seed", self.seed, 0)


class TrainingData(NamedTuple):
    background: "Corpus"
    labelled: "Corpus"
    """For whatever learns from the speakers' labels."""
    front_end: FrontEnd
    ubm: gmm.Gmm | None
    """The user's own, in place of training one."""
    note: Callable[[str], None]
    """Tells the user what the data made the scorer leave out."""


class Enrollment(NamedTuple):
    statistics: Arrays
    """The sum of what `Scorer.enroll` gave."""
    sex: str | None = None


class Cohort(NamedTuple):
    """Impostors, as `Scorer.summarize` left them."""

    rows: NDArray[Any]
    """(rows, width): all the summaries, end to end."""
    lengths: NDArray[np.int64]
    """(members,): the rows of each."""
    labels: CohortLabels

    def summaries(self) -> list[NDArray[Any]]:
        return np.split(self.rows, self.lengths.cumsum()[:-1])


class Bank(ABC):
    """Speakers' models, ready to be scored together."""

    width: int
    """The length of a row of evidence."""
    sexes: Sequence[str | None]
    """Of each model, as labelled or as the scorer judges it."""

    @abstractmethod
    def observe(self, frames: Floats, step: int) -> Floats:
        """(frames, dims) -> (⌈frames / step⌉, width): the evidence in each `step` frames. Rows add."""

    @abstractmethod
    def score(self, evidence: Floats) -> Floats:
        """(tests, width) -> (tests, models)"""

    @abstractmethod
    def score_cohort(self, cohort: Cohort) -> Floats:
        """-> (members, models)"""

    def assess(self, evidence: Floats) -> tuple[Floats, Floats | None]:
        """`score`, and any (tests, speakers, qualities) measures that tell a calibration how far to trust it."""
        return self.score(evidence), None


class Scorer(ABC):
    """An immutable, trained way to compare speech with speakers."""

    backends: ClassVar[tuple[str, ...]] = ()
    """The values that the option `backend` can take, if it applies."""
    summary_width: int

    @classmethod
    @abstractmethod
    def train(cls, settings: Any, data: TrainingData) -> Self: ...

    @classmethod
    @abstractmethod
    def from_arrays(cls, settings: Any, arrays: Arrays) -> Self: ...

    @abstractmethod
    def arrays(self) -> Arrays: ...

    @abstractmethod
    def enrollment_arrays(self) -> Arrays:
        """Those that `enroll` depends on. While they stay the same, voiceprints stay valid."""

    @property
    @abstractmethod
    def ubm(self) -> gmm.Gmm | None:
        """The UBM, if there is just one and it takes the front end's features as they are."""

    @abstractmethod
    def enroll(self, frames: Floats) -> Arrays:
        """One recording's statistics. Those of several recordings add, name by name."""

    @abstractmethod
    def summarize(self, recordings: list[Floats]) -> list[NDArray[Any]]:
        """What the system keeps of each recording in a cohort: (rows, width)."""

    @abstractmethod
    def bank(self, enrollments: Sequence[Enrollment], cohort: Cohort | None, backend: str | None) -> Bank:
        """The models of these speakers, followed by those of the cohort's members."""

    def banks(self, enrollments: Sequence[Enrollment], cohort: Cohort, backend: str | None) -> tuple[Bank, Bank]:
        """The bank without the cohort's members, and with them."""
        return self.bank(enrollments, None, backend), self.bank(enrollments, cohort, backend)

    def is_default(self, backend: str | None) -> bool:
        """Whether naming this back end changes nothing."""
        return True

    def embed(self, recordings: list[Floats]) -> Floats | None:
        """(recordings, size), if the scorer works on one vector for each recording."""
        return None


def train_ubm(settings: Settings, thinned: "Corpus", stage: str = "Training the UBM") -> gmm.Gmm:
    """`thinned` already has only one frame in `frame_step`."""
    if thinned.num_frames < settings.num_components:
        raise SamevoiceError(
            f"{thinned.name}: {thinned.num_frames} frames are too few for {settings.num_components} Gaussians; "
            "add speech or lower num_components"
        )
    return gmm.train(
        thinned,
        settings.num_components,
        iterations=settings.iterations,
        seed=settings.seed,
        report=partial(thinned.job.report, stage),
    )
