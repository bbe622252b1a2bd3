"""What can be added to a trained system without touching its voiceprints: transforms and calibrations."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from samevoice import fmllr
from samevoice.backend import Calibration
from samevoice.errors import SamevoiceError
from samevoice.io.datasets.dataset import DatasetSource
from samevoice.pipeline.batch import score as batch
from samevoice.pipeline.batch.plan import Plan
from samevoice.pipeline.jobs.feature_store import Corpus
from samevoice.pipeline.jobs.job import Job, tell
from samevoice.pipeline.model.system_model import Adaptation, Method, Parts
from samevoice.pipeline.scoring.candidates import Scored
from samevoice.pipeline.scoring.transform_selection import fit_usual_speech, with_head_start


def adapt(
    parts: Parts, name: str, data: DatasetSource, reference: DatasetSource | None, kind: fmllr.Kind, job: Job
) -> Parts:
    """Learn the transform that makes `data` look like `reference`."""
    require_transform_name(name)
    corpus, model = Corpus.extract(job.dataset(data), parts.front_end, job), parts.background
    rival = None
    if reference is not None:
        normal = Corpus.extract(job.dataset(reference), parts.front_end, job)
        model = model.adapt(normal.statistics(model))
        rival = fit_usual_speech(model, normal, kind)
    job.report("Estimating the transform", 0)
    try:
        transform = fmllr.estimate(model, corpus, kind=kind)
    except SamevoiceError as error:
        raise SamevoiceError(f"{corpus.name}: {error}") from error
    job.report("Estimating the transform", 1)
    parts = _knowing(parts, "adaptation", (utterance.speaker for utterance in corpus.utterances))
    adaptation = Adaptation(transform, rival) if rival else with_usual_rival(parts, transform)
    return with_adaptation(parts, name, with_head_start(adaptation, parts.background, corpus))


def with_usual_rival(parts: Parts, transform: fmllr.Transform) -> Adaptation:
    mixes_columns = np.count_nonzero(transform.matrix[:, :-1]) > transform.dims
    return Adaptation(transform, parts.usual_fit if mixes_columns else fmllr.Transform.identity(transform.dims))


def with_adaptation(parts: Parts, name: str, adaptation: Adaptation) -> Parts:
    require_transform_name(name)
    if (dims := adaptation.transform.dims) != parts.front_end.dims:
        raise SamevoiceError(
            f"{parts.name}: has features of {parts.front_end.dims} dimensions, but the transform has {dims}"
        )
    return dataclasses.replace(parts, transforms={**parts.transforms, name: adaptation})


def require_transform_name(name: str) -> None:
    if name in ("", "none", "auto"):
        raise SamevoiceError(f"a transform cannot be named {name!r}; choose a name such as 'slow'")


def calibrate(parts: Parts, method: Method, work: Plan, job: Job) -> Parts:
    """Trials within one recording session are left out: they are so easy that they make a system overconfident."""
    others = dataclasses.replace(
        parts, speakers={role: names for role, names in parts.speakers.items() if role != "calibration"}
    )
    outcomes = list(batch.run(others, method, work, job))
    rows = np.concatenate([each.rows for each in outcomes])
    scored, is_target = Scored.join([each.scored for each in outcomes]), work.same_speaker()[rows]
    easy = np.zeros(len(rows), np.bool_)
    for index in np.flatnonzero(is_target):
        model, test = (
            work.models[work.trials.pairs.enroll[rows[index]]],
            work.tests[work.trials.pairs.test[rows[index]]],
        )
        easy[index] = any(each.audio == test.audio or (test.session and each.session == test.session) for each in model)
    if easy.any():
        tell(f"{easy.sum():,} target trials are left out, as they share a recording or session with their enrollment")
    try:
        hard = scored.pick(~easy)
        calibration = Calibration.train(hard.terms, is_target[~easy], hard.seconds, hard.qualities)
    except SamevoiceError as error:
        raise SamevoiceError(f"{work.trials.name}: {error}") from error
    parts = _knowing(parts, "calibration", work.speakers())
    return dataclasses.replace(parts, calibrations={**parts.calibrations, method.task: calibration})


def _knowing(parts: Parts, role: str, speakers: Iterable[str]) -> Parts:
    names = tuple(sorted({*parts.speakers.get(role, ()), *speakers}))
    return dataclasses.replace(parts, speakers={**parts.speakers, role: names})
