"""Puts `general-2` together around the trained network, but for its cohort and calibrations."""

from pathlib import Path

import numpy as np

from bundled import corpora
from samevoice import Recipe, fmllr, gmm
from samevoice.network import Network
from samevoice.pipeline.model.storage import GENERAL
from samevoice.pipeline.model.system_model import Branch, SystemModel
from samevoice.pipeline.scorers.network import NetworkScorer

RECIPE = Recipe.from_table(
    {
        "name": GENERAL,
        "norm": "as",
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
        "cohort": {"size": 3000, "nearest": 150},
        "guards": {"leave_out": 0.4, "allowance": 1.0, "main_voice": True},
        "branches": {"network": {"scorer": "network"}},
    },
    GENERAL,
)
_BACKGROUND_COMPONENTS = 128


def assemble(
    weights: Path, speech: list[tuple[corpora.Speaker, np.ndarray]], speakers: list[corpora.Speaker]
) -> SystemModel:
    """`speech` is the features of training speakers under all kinds of conditions."""
    arrays, settings = dict(np.load(weights)), RECIPE.branches["network"]
    scorer = NetworkScorer(settings, Network.from_arrays(arrays), arrays["head"].astype(np.float16))
    frames = np.concatenate([own[::5] for _, own in speech])
    background = gmm.train(frames, _BACKGROUND_COMPONENTS, iterations=6)
    branch = Branch.new(RECIPE.front_end, scorer, None)
    trained_on = tuple(sorted(f"{each.corpus} {each.name}" for each in speakers if not each.is_held_out))
    reference = fmllr.estimate(background, frames)
    return SystemModel(
        GENERAL, RECIPE, branch.fingerprint, (branch,), background, reference, speakers={"training": trained_on}
    )
