"""Adds fMLLR transforms to a trained system. Its voiceprints stay valid."""

import dataclasses
from functools import partial

import numpy as np

from samevoice import fmllr
from samevoice.errors import SamevoiceError, naming
from samevoice.features.front_end import FrontEnds
from samevoice.gmm import Gmm
from samevoice.io.datasets.dataset import DatasetSource
from samevoice.pipeline.jobs.feature_store import FeatureStore
from samevoice.pipeline.jobs.job import Job
from samevoice.pipeline.model.system_model import SelectableTransform, SystemModel
from samevoice.pipeline.scoring.transform_selection import selector_features
from samevoice.pipeline.training import network_transform

_FITTED_FRAMES = 100_000
_SELECTION_BIAS = 0.4
"""As a share of a transform's lead on its own kind of speech. Missing it costs more errors than using it in vain."""


def adapt(
    model: SystemModel, name: str, data: DatasetSource, reference: DatasetSource | None, kind: fmllr.Kind, job: Job
) -> SystemModel:
    """Learn the transform that makes `data` look like `reference`."""
    _require_possible(model, name)
    front_end, mixture, reference_transform = FrontEnds([model.front_end]), model.background, None
    speech = FeatureStore.extract(job.dataset(data), front_end, job)
    normal = None if reference is None else FeatureStore.extract(job.dataset(reference), front_end, job)
    is_for_network = bool(model.separator) and kind == "full"
    job.report("Estimating the transform", 0)
    with naming(speech.name):
        if normal and is_for_network:
            transform = network_transform.estimate(model, speech, normal)
            transform = transform.then(model.default_reference_transform)
        else:
            if normal:
                mixture = mixture.adapt(normal.statistics(mixture))
                reference_transform = fit_normal_speech(mixture, normal, kind)
            transform = fmllr.estimate(mixture, speech, kind=kind)
    job.report("Estimating the transform", 1)
    selectable = by_likelihood(model, transform, reference_transform)

    def mean_lead(store: FeatureStore) -> float:
        features = store.map(partial(map, partial(selector_features, model.background, selectable)))
        return float(np.mean([each[0] for each in features]))

    # A network's transform was not fitted to this background, so its lead counts from between the two kinds of speech.
    own = mean_lead(speech)
    middle = (own + mean_lead(normal)) / 2 if normal and is_for_network else 0
    selectable.selector_weights[-1] = _SELECTION_BIAS * max(own - middle, 0) - middle
    return with_transform(model.knowing("adaptation", (each.speaker for each in speech.utterances)), name, selectable)


def fit_normal_speech(mixture: Gmm, speech: FeatureStore, kind: fmllr.Kind = "full") -> fmllr.Transform:
    """A reference for other transforms. Speech that cannot support one gives the identity."""
    try:
        return fmllr.estimate(mixture, speech.derive(step=-(-speech.num_frames // _FITTED_FRAMES)), kind=kind)
    except SamevoiceError:
        return fmllr.Transform.identity(mixture.dims)


def by_likelihood(
    model: SystemModel, transform: fmllr.Transform, reference: fmllr.Transform | None = None
) -> SelectableTransform:
    """To be chosen whenever it makes speech likelier than its reference does."""
    mixes_columns = np.count_nonzero(transform.matrix[:, :-1]) > transform.dims
    default = model.default_reference_transform if mixes_columns else fmllr.Transform.identity(transform.dims)
    return SelectableTransform(transform, reference or default, np.eye(1, 2 * transform.dims + 2)[0])


def with_transform(model: SystemModel, name: str, selectable: SelectableTransform) -> SystemModel:
    _require_possible(model, name)
    if (dims := selectable.transform.dims) != model.front_end.dims:
        raise SamevoiceError(
            f"{model.name}: has features of {model.front_end.dims} dimensions, but the transform has {dims}"
        )
    return dataclasses.replace(model, transforms={**model.transforms, name: selectable})


def _require_possible(model: SystemModel, name: str) -> None:
    if not model.branches[0].scorer.takes_transforms:
        raise SamevoiceError(f"{model.name}: takes no transforms, as its embeddings come from elsewhere; calibrate it")
    if name in ("", "none", "auto"):
        raise SamevoiceError(f"a transform cannot be named {name!r}; choose a name such as 'slow'")
