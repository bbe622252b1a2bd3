"""Adds a calibration to a trained system. Its voiceprints stay valid."""

import dataclasses
from collections.abc import Iterable, Mapping

import msgspec
import numpy as np

from samevoice import metrics
from samevoice.arrays import Flags
from samevoice.backend import Calibration
from samevoice.errors import naming, warn
from samevoice.pipeline.batch import score as batch
from samevoice.pipeline.batch.plan import Plan
from samevoice.pipeline.jobs.job import Job
from samevoice.pipeline.model.system_model import CalibrationKey, ScoringOptions, SystemModel
from samevoice.pipeline.scorers.onnx import OnnxScorer
from samevoice.pipeline.scoring.candidates import TrialScores
from samevoice.pipeline.scoring.decision import is_fit_to_calibrate

_ROLE = "calibration"
_CHANCE_EER = 0.4
NOTE = "calibration: "
"""Starts the notes, and the names in the cohort, that a calibration added."""


def calibrate(model: SystemModel, options: ScoringOptions, work: Plan, job: Job) -> SystemModel:
    """Trials within one recording session are left out: they are so easy that they make a system overconfident."""
    others = dataclasses.replace(model, speakers={role: own for role, own in model.speakers.items() if role != _ROLE})
    rows, scores = batch.Outcomes.join(batch.run(others, options, work, job))
    is_target = work.same_speaker()[rows]
    shared = batch.in_own_model(work, batch.recording_identity) | batch.in_own_model(work, lambda each: each.session)
    if (easy := is_target & shared[rows]).any():
        warn(f"{easy.sum():,} target trials are left out, as they share a recording or session with their enrollment")
    if (unfit := ~easy & ~is_fit_to_calibrate(scores)).any():
        warn(f"{unfit.sum():,} trials are left out, as their speech is too short or too flawed to be decided on")
    with naming(work.trials.name):
        calibration = fit(scores.pick(~easy), is_target[~easy])
    if doubt := doubt_about_labels(scores.pick(~easy), is_target[~easy]):
        warn(f"{work.trials.name}: {doubt}")
    return with_calibrations(model, {options.key: calibration}, work.speakers())


def doubt_about_labels(scores: TrialScores, is_target: Flags) -> str | None:
    """Labels that are not the speakers, such as dates, would give a calibration that accepts almost nobody."""
    if (eer := metrics.eer(scores.scores, is_target)) < _CHANCE_EER:
        return None
    return f"the system tells these speakers apart no better than chance (EER {eer:.0%}), so check their labels"


def with_calibrations(
    model: SystemModel, added: Mapping[CalibrationKey, Calibration], speakers: Iterable[str], report: Iterable[str] = ()
) -> SystemModel:
    # Those that came with the package were fitted to other audio, and would contradict the user's own.
    kept = model.calibrations if _ROLE in model.speakers else {}
    notes = (*(note for note in model.notes if not note.startswith(NOTE)), *(NOTE + line for line in report))
    return dataclasses.replace(model.knowing(_ROLE, speakers), calibrations={**kept, **added}, advice="", notes=notes)


def without_self_normalization(model: SystemModel) -> SystemModel:
    """It costs time and accuracy, and a calibration does its job."""
    if not isinstance(scorer := model.branches[0].scorer, OnnxScorer) or not scorer.settings.self_normalize:
        return model
    branch = dataclasses.replace(model.branches[0], scorer=(scorer := scorer.plain()))
    recipe = msgspec.structs.replace(model.recipe, branches=dict.fromkeys(model.recipe.branches, scorer.settings))
    return dataclasses.replace(model, recipe=recipe, branches=(branch,))


def fit(scores: TrialScores, is_target: Flags) -> Calibration:
    """To the trials that `verify` would decide on."""
    kept = np.flatnonzero(is_fit_to_calibrate(scores))
    branch_scores, seconds, qualities = scores.pick(kept).calibration_inputs
    return Calibration.train(branch_scores, is_target[kept], seconds, qualities)
