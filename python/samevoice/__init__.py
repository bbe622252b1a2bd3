"""Speaker verification: is this recording that person's voice?

Names are imported when first used, so that a short job loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from samevoice.errors import NoSpeechError, SamevoiceError, SamevoiceWarning

if TYPE_CHECKING:
    from samevoice import augment, backend, detection, features, fmllr, gmm, ivector, kaldi, metrics, plots
    from samevoice.io.audio import Audio, AudioFile
    from samevoice.io.dataset import Dataset, Utterance
    from samevoice.io.scores import Scores
    from samevoice.io.trials import Trials
    from samevoice.pipeline.bundled import compare, enroll, identify, load, track, verify
    from samevoice.pipeline.decisions import Result
    from samevoice.pipeline.evaluation import Evaluation, evaluate
    from samevoice.pipeline.export import extract_features
    from samevoice.pipeline.identification import Identification
    from samevoice.pipeline.recipe import Recipe
    from samevoice.pipeline.stream import Stream
    from samevoice.pipeline.system import System, train
    from samevoice.pipeline.tracking import Track
    from samevoice.pipeline.voiceprint import Voiceprint

__version__ = "0.1.0"

_MODULES = ("augment", "backend", "detection", "features", "fmllr", "gmm", "ivector", "kaldi", "metrics", "plots")
_HOMES = {
    "io.audio": ("Audio", "AudioFile"),
    "io.dataset": ("Dataset", "Utterance"),
    "io.scores": ("Scores",),
    "io.trials": ("Trials",),
    "pipeline.bundled": ("compare", "enroll", "identify", "load", "track", "verify"),
    "pipeline.decisions": ("Result",),
    "pipeline.evaluation": ("Evaluation", "evaluate"),
    "pipeline.export": ("extract_features",),
    "pipeline.identification": ("Identification",),
    "pipeline.recipe": ("Recipe",),
    "pipeline.stream": ("Stream",),
    "pipeline.system": ("System", "train"),
    "pipeline.tracking": ("Track",),
    "pipeline.voiceprint": ("Voiceprint",),
}

__all__ = [
    "Audio", "AudioFile", "Dataset", "Evaluation", "Identification", "NoSpeechError", "Recipe", "Result",
    "SamevoiceError", "SamevoiceWarning", "Scores", "Stream", "System", "Track", "Trials", "Utterance",
    "Voiceprint", "augment", "backend", "compare", "detection", "enroll", "evaluate", "extract_features",
    "features", "fmllr", "gmm", "identify", "ivector", "kaldi", "load", "metrics", "plots", "track", "train", "verify",
]  # fmt: skip

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f"samevoice.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"samevoice.{home}"), name)
        raise AttributeError(f"module 'samevoice' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
