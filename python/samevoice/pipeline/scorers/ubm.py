"""What the scorers that rest on a universal background model (UBM) share."""

from functools import partial
from typing import TYPE_CHECKING

from samevoice import gmm
from samevoice.errors import SamevoiceError, require_range
from samevoice.pipeline.scorers.interface import Settings

if TYPE_CHECKING:
    from samevoice.pipeline.jobs.feature_store import FeatureStore

_LEAST_BYTES = 3e8


class UbmSettings(Settings, frozen=True, kw_only=True):
    num_components: int = 512
    iterations: int = 8
    """Of EM, at the UBM's final size."""
    frame_step: int = 3
    """The UBM is trained on one frame in this many, since neighbors say much the same."""
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("num_components", self.num_components, 1, gmm.training.MOST_COMPONENTS)
        require_range("iterations", self.iterations, 1, 1000)
        require_range("frame_step", self.frame_step, 1, 1000)
        require_range("seed", self.seed, 0)

    def training_bytes(self, dims: int, frames: float, recordings: int) -> tuple[float, float]:
        return _LEAST_BYTES + 100 * self.num_components * dims, 4 * dims * frames / self.frame_step


def train_ubm(settings: UbmSettings, thinned: FeatureStore, stage: str = "Training the UBM") -> gmm.Gmm:
    """`thinned` already has only one frame in `frame_step`."""
    if thinned.num_frames < settings.num_components:
        raise SamevoiceError(
            f"{thinned.name}: {thinned.num_frames} frames are too few for {settings.num_components} Gaussians; "
            "add speech or lower num_components"
        )
    report = partial(thinned.job.report, stage)
    return gmm.train(
        thinned, settings.num_components, iterations=settings.iterations, seed=settings.seed, report=report
    )
