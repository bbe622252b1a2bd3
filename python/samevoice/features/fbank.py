"""Log mel filter-bank energies, as Kaldi defines them."""

from functools import lru_cache

import numpy as np

from samevoice.arrays import Doubles, Floats
from samevoice.features.mfcc import Mfcc, dct


def fbank(samples: Floats, analysis: Mfcc) -> Floats:
    """(samples,) -> (whole frames, num_filters): what the cepstra of `analysis` are made from."""
    return analysis.compute(samples, cepstra=False)[0]


def from_cepstra(cepstra: Floats) -> Floats:
    """(frames, dims) -> (frames, dims). With as many cepstra as filters, and no lifter, nothing is lost."""
    energies: Floats = cepstra @ _inverse(cepstra.shape[1])
    return energies


def warping(peaks: Doubles, factor: float) -> Floats:
    """(filters,) hertz -> (filters, filters): takes filter banks to about those with all frequencies times `factor`."""
    return np.array([np.interp(peaks / factor, peaks, row) for row in np.eye(len(peaks))], np.float32)


@lru_cache(maxsize=4)
def _inverse(size: int) -> Floats:
    return dct(size, size).astype(np.float32)
