"""From embeddings to scores: whitening, LDA, and cosine or PLDA scoring. Start with `Backend`."""

from samevoice.backend.embedding import Backend, Method, ModelBank
from samevoice.backend.plda import Plda
from samevoice.backend.projection import Projection
from samevoice.backend.scatter import SpeakerStats

__all__ = ["Backend", "Method", "ModelBank", "Plda", "Projection", "SpeakerStats"]
