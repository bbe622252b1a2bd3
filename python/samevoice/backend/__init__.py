"""From embeddings to scores (start with `Backend`), then their normalization and calibration."""

from samevoice.backend.calibration import Calibration
from samevoice.backend.embedding import Backend, Method, ModelBank
from samevoice.backend.normalization import CohortLabels, Normalizer
from samevoice.backend.plda import Plda
from samevoice.backend.projection import Projection
from samevoice.backend.scatter import SpeakerStats

__all__ = [
    "Backend",
    "Calibration",
    "CohortLabels",
    "Method",
    "ModelBank",
    "Normalizer",
    "Plda",
    "Projection",
    "SpeakerStats",
]
