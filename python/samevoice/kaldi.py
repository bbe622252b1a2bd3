"""Exchange with Kaldi: archives of features and vectors, diagonal mixtures, and transforms."""

from samevoice.io.kaldi.archives import StoredFeatures, read_archive, write_archive
from samevoice.io.kaldi.models import read_gmm, read_transform, write_gmm, write_transform

__all__ = [
    "StoredFeatures",
    "read_archive",
    "read_gmm",
    "read_transform",
    "write_archive",
    "write_gmm",
    "write_transform",
]
