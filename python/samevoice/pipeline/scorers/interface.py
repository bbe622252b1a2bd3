"""What a scorer does. Normalization, two-speaker detection, tracking, streams and files need nothing more."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from samevoice.arrays import Arrays, Floats
from samevoice.backend import Calibration, CohortLabels
from samevoice.errors import require_range
from samevoice.features import FrontEnd

if TYPE_CHECKING:
    from samevoice.gmm import Gmm
    from samevoice.pipeline.jobs.feature_store import FeatureStore


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="scorer"):
    """What every branch of a recipe has."""

    weight: float = 1.0
    """The branch's share of the system's score."""
    front_end: dict[str, Any] = {}
    """How the branch's front end differs from the recipe's."""

    def __post_init__(self) -> None:
        require_range("weight", self.weight, 1e-6, 1e6)

    def beside(self, system: str | os.PathLike[str]) -> Self:
        """With any file that they name, and that has gone, sought in the folder of the saved system."""
        return self

    def training_bytes(self, dims: int, frames: float, recordings: int) -> tuple[float, float]:
        """Roughly the memory and the scratch disk that training this branch takes, beyond the features."""
        return 0, 0


class TrainingData(NamedTuple):
    background: FeatureStore
    labelled: FeatureStore
    """For whatever learns from the speakers' labels."""
    front_end: FrontEnd
    ubm: Gmm | None
    """The user's own, in place of training one."""
    note: Callable[[str], None]
    """Tells the user what the data made the scorer leave out."""


class Enrollment(NamedTuple):
    statistics: Arrays
    """The sum of what `Scorer.enroll` gave."""
    sex: str | None = None


class Cohort(NamedTuple):
    """Impostors, as `Scorer.cohort_entries` left them."""

    rows: NDArray[Any]
    """(rows, width): all the entries, end to end."""
    lengths: NDArray[np.int64]
    """(members,): the rows of each."""
    labels: CohortLabels

    def entries(self) -> list[NDArray[Any]]:
        return np.split(self.rows, self.lengths.cumsum()[:-1])


class SpeakerModels(ABC):
    """Some speakers, prepared once to be scored together any number of times."""

    sexes: Sequence[str | None]
    """Of each, as labelled or as the scorer judges it."""

    @abstractmethod
    def score_cohort(self, cohort: Cohort, members: Callable[[], Any]) -> Floats:
        """-> (members, speakers): the cohort's recordings as tests. `members` gives the cohort's own models."""


class Scorer(ABC):
    """An immutable, trained way to compare speech with speakers.

    A test becomes rows of sufficient statistics, one for each window of it. Rows add, so a whole recording, one side
    of a call and the last seconds of a stream are all scored as sums of rows.
    """

    backends: ClassVar[tuple[str, ...]] = ()
    """The values that the option `backend` can take, if it applies."""
    takes_transforms = True
    """False if it was trained elsewhere, so that the system has no model of normal speech to adapt to."""
    window_frames = 20
    """The finest window that is worth a row."""
    ubm: Gmm | None = None
    """The UBM, if there is just one and it takes the front end's features as they are."""
    enrollment_shapes: dict[str, tuple[int, ...]]
    """Of the arrays that `enroll` gives."""
    cohort_width: int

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

    @abstractmethod
    def enroll(self, frames: Floats) -> Arrays:
        """One recording's statistics. Those of several recordings add, name by name."""

    @abstractmethod
    def cohort_entries(self, recordings: list[Floats]) -> list[NDArray[Any]]:
        """What the system keeps of each recording in a cohort: (rows, cohort_width)."""

    @abstractmethod
    def models(self, enrollments: Sequence[Enrollment], backend: str | None) -> SpeakerModels: ...

    @abstractmethod
    def cohort_models(self, cohort: Cohort, backend: str | None) -> SpeakerModels: ...

    @abstractmethod
    def row_width(self, models: Sequence[Any]) -> int:
        """`models` are the enrolled speakers' and then, if the normalization needs them, the cohort's."""

    @abstractmethod
    def accumulate(self, frames: Floats, step: int, models: Sequence[Any]) -> Floats:
        """(frames, dims) -> (⌈frames / step⌉, row width)"""

    @abstractmethod
    def score(self, rows: Floats, models: Sequence[Any]) -> tuple[Floats, Floats | None]:
        """-> (tests, all the models' speakers) scores, and any (tests, enrolled speakers, qualities) measures that
        tell a calibration how far to trust them."""

    def own_thresholds(self, backend: str | None) -> Calibration | None:
        """What decides until the system is calibrated, if the scores are on a scale that allows it."""
        return None

    def is_default(self, backend: str | None) -> bool:
        """Whether naming this back end changes nothing."""
        return True
