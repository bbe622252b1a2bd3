"""Made-up embeddings: a voice, a session that varies mostly along a few axes, and an offset that all share."""

import numpy as np

SIZE = 48


def embeddings(speakers, takes, offset=0.0):
    """By keys such as s3/0."""
    spread = np.r_[np.full(4, 3), np.full(SIZE - 4, 0.5)]
    return {
        f"s{speaker}/{take}": np.random.default_rng(speaker).normal(size=SIZE)
        + np.random.default_rng([speaker, take + 1]).normal(offset, spread)
        for speaker in speakers
        for take in takes
    }


def write(path, speakers, takes, offset=0.0, labelled=True):
    named = embeddings(speakers, takes, offset)
    np.savez(path, **{key if labelled else key.replace("/", "-"): vector for key, vector in named.items()})
    return path
