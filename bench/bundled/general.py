"""Puts `general-2` together around the trained network, but for its cohort and calibrations."""

from pathlib import Path

import numpy as np

from bundled import corpora, scenes
from samevoice import Recipe, fmllr, gmm
from samevoice.network import Network
from samevoice.pipeline.model.storage import GENERAL
from samevoice.pipeline.model.system_model import Branch, SystemModel
from samevoice.pipeline.scorers.network import NetworkScorer, mean_and_deviation

RECIPE = Recipe.from_table(
    {
        "name": GENERAL,
        "norm": "am",
        "two_speaker": "clusters",
        "front_end": {
            "any_band": True,
            "vad": "trained",
            "num_filters": 64,
            "num_ceps": 64,
            "compensation": "sliding",
            "window": 300,
            "compensated_ceps": 12,
            "delta_order": 0,
        },
        "cohort": {"nearest": 50},
        "guards": {"leave_out": 0.4, "allowance": 0.2, "main_voice": True},
        "branches": {"network": {"scorer": "network"}},
    },
    GENERAL,
)
_BACKGROUND_COMPONENTS = 128
_PROBED = (
    (scenes.one_bystander,),
    (scenes.one_background,),
    (scenes.one_room,),
    (scenes.one_line, scenes.own_lines, scenes.one_codec, scenes.one_band),
    (scenes.other_voices,),
)
"""Strangers sound alike when both are under one of these, so each is a quality for the calibration."""
_PROBE_RIDGE = 2000
_NUISANCE_RANK = 4


def assemble(weights: Path, examples: list[scenes.Example], speakers: list[corpora.Speaker]) -> SystemModel:
    arrays, settings = dict(np.load(weights)), RECIPE.branches["network"]
    network = Network.from_arrays(arrays)
    bare = NetworkScorer(settings, network, arrays["head"])
    rows = np.array([bare.enroll(each.frames)["statistics"] for each in examples])
    moments = mean_and_deviation(rows)
    probes = _probes(moments, np.array([[each.conditions in kind for kind in _PROBED] for each in examples], float))
    # A trial's quality is the lower of its two sides'. Negated, the probes also say that both are wideband, or clean.
    probes = np.column_stack([probes, -probes[:, 3], -probes[:, :3].sum(axis=1)])
    head = arrays["head"] @ _nuisance_filter(bare.embeddings(rows).vectors, [each.conditions for each in examples])
    scorer = NetworkScorer(settings, network, np.hstack([head, probes], dtype=np.float32))

    frames = np.concatenate([each.frames[::8] for each in examples])
    background = gmm.train(frames, _BACKGROUND_COMPONENTS, iterations=6)
    reference, branch = fmllr.estimate(background, frames), Branch.new(RECIPE.front_end, scorer, None)
    trained_on = {"training": tuple(sorted(f"{each.corpus} {each.name}" for each in speakers if not each.is_held_out))}
    return SystemModel(GENERAL, RECIPE, branch.fingerprint, (branch,), background, reference, speakers=trained_on)


def _nuisance_filter(vectors: np.ndarray, conditions: list) -> np.ndarray:
    """Nuisance attribute projection (NAP): it removes the directions in which the conditions differ most."""
    means = [vectors[[each is kind for each in conditions]].mean(axis=0) for kind in dict.fromkeys(conditions)]
    directions = np.linalg.svd(means - vectors.mean(axis=0), full_matrices=False).Vh[:_NUISANCE_RANK]
    return np.eye(vectors.shape[1]) - directions.T @ directions


def _probes(moments: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """-> (moments + 1, labels): ridge regressions, with their offsets last."""
    mean, scale = moments.mean(axis=0), moments.std(axis=0) + 1e-3
    standard = ((moments - mean) / scale).astype(np.float64)
    slopes = np.linalg.solve(standard.T @ standard + _PROBE_RIDGE * np.eye(len(mean)), standard.T @ labels)
    return np.vstack([slopes / scale[:, None], labels.mean(axis=0) - mean / scale @ slopes])
