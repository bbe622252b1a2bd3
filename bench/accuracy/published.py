"""A published network as it is commonly used: plain cosines, and one threshold that was set on one corpus."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import samevoice as sv
from accuracy import outcomes
from accuracy.outcomes import FALSE_ACCEPT, Outcome
from accuracy.sets import LIBRISPEECH, TrialSet
from papers.experiments.recordings import Excerpt
from samevoice.arrays import Doubles


def measure(network: sv.System, trial_set: TrialSet, work: Path | None) -> Outcome:
    """The cosines are kept in `work`, under a name that changes with the network and with any sample of the audio."""
    identities = [sv.__version__, network.fingerprint, *(each.audio.identity() for side in trial_set for each in side)]
    kept = work and work / f"cosines-{hashlib.sha256(' '.join(identities).encode()).hexdigest()[:16]}.npy"
    if kept and kept.exists():
        cosines = np.load(kept)
    else:
        cosines = _embed(network, trial_set.enrollments) @ _embed(network, trial_set.tests).T
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            np.save(kept, cosines)
    return outcomes.from_scores(trial_set, cosines[outcomes.pairs(trial_set)])


def decide(by_set: Mapping[str, Outcome]) -> tuple[float, dict[str, Outcome]]:
    """Return the threshold that lets in 1% of LibriSpeech's impostors, and every set's decisions by it."""
    reference = by_set[LIBRISPEECH]
    impostors = np.nan_to_num(reference.scores[~reference.is_target], nan=-1)
    threshold = float(np.quantile(impostors, 1 - FALSE_ACCEPT))
    return threshold, {name: each._replace(accepted=each.scores > threshold) for name, each in by_set.items()}


def _embed(network: sv.System, recordings: list[Excerpt]) -> Doubles:
    """(recordings, size), of unit length. A recording without speech gets NaN."""
    vectors = {name: vector / np.linalg.norm(vector) for name, vector in network.embed(recordings, skip_bad=True)}
    absent = np.full_like(next(iter(vectors.values())), np.nan)
    return np.array([vectors.get(each.id, absent) for each in recordings], np.float64)
