"""From a recipe and data to a system."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import msgspec
import numpy as np

from samevoice import __version__, gmm
from samevoice.arrays import Floats
from samevoice.backend import CohortLabels
from samevoice.backend.normalization import SMALLEST_COHORT, Norm
from samevoice.errors import SamevoiceError, warn
from samevoice.features import FrontEnd
from samevoice.io.datasets.dataset import Dataset, DatasetSource, Utterance
from samevoice.pipeline.jobs.checkpoint import Checkpoint
from samevoice.pipeline.jobs.feature_store import FeatureReader, FeatureStore
from samevoice.pipeline.jobs.job import Job
from samevoice.pipeline.model.recipe import Recipe
from samevoice.pipeline.model.system_model import Branch, SystemModel, hash_of
from samevoice.pipeline.scorers import SCORERS
from samevoice.pipeline.scorers.interface import Cohort, Scorer, TrainingData
from samevoice.pipeline.training import augmentation
from samevoice.pipeline.training.adapt import fit_normal_speech
from samevoice.pipeline.training.forecast import check_resources

_HELPER_COMPONENTS = 128
"""For the mixtures that do not score speakers: the handset classifier's, and the transforms' background."""
_HELPER_FRAMES = 300_000
_MOST_HANDSETS = 32


def train(
    recipe: Recipe,
    data: DatasetSource,
    cohort: DatasetSource | None,
    backend_data: DatasetSource | None,
    ubm: gmm.Gmm | None,
    job: Job,
) -> SystemModel:
    if ubm and ubm.dims != recipe.front_end.dims:
        raise SamevoiceError(
            f"the UBM has {ubm.dims} dimensions, but the recipe's features have {recipe.front_end.dims}"
        )
    sources = {"training": data, "back end": backend_data, "cohort": cohort}
    sets = {role: job.dataset(source) for role, source in sources.items() if source is not None}
    if "cohort" in sets:
        sets["cohort"] = _spread_evenly(sets["cohort"], recipe.cohort.size)
    if recipe.augment.channel != "none":
        most = recipe.augment.most_recordings
        sets |= {role: augmentation.choose(dataset, most) for role, dataset in sets.items() if role != "cohort"}
    for dataset in sets.values():
        job.readable(dataset, recipe.front_end, dataset.name)
    check_resources(recipe, (utterance for dataset in sets.values() for utterance in dataset), job)
    settings = repr([__version__, recipe, {role: len(dataset) for role, dataset in sets.items()}])
    checkpoint = Checkpoint(
        None if ubm else job.cache, settings, (utterance for dataset in sets.values() for utterance in dataset)
    )
    stores = {role: extract(recipe, role, dataset, job, checkpoint) for role, dataset in sets.items()}
    model = fit(recipe, stores, ubm)
    checkpoint.discard()
    return model


def extract(recipe: Recipe, role: str, data: Dataset, job: Job, checkpoint: Checkpoint | None = None) -> FeatureStore:
    """The features of the data for one role, augmented if the recipe says so."""
    read: FeatureReader | None = None
    if recipe.augment.channel != "none":
        copies = partial(augmentation.training_copies, recipe, len(data))
        read = partial(augmentation.cohort_copy, recipe) if role == "cohort" else copies
    return FeatureStore.extract(data, recipe.front_ends(), job, checkpoint, read)


def fit(recipe: Recipe, stores: Mapping[str, FeatureStore], ubm: gmm.Gmm | None = None) -> SystemModel:
    """The roles are "training" and, if there is such data, "back end" and "cohort"."""
    notes: list[str] = []

    def note(message: str) -> None:
        if message not in notes:
            notes.append(message)
            warn(message)

    speakers = {role: _speakers(store.utterances) for role, store in stores.items()}
    background, impostors = stores["training"], stores.get("cohort")

    labels = _cohort_labels(impostors) if impostors else None
    norm = _possible_norm(recipe.norm, labels, note)
    if labels and recipe.cohort.same_sex and not labels.sexes:
        note("the cohort does not label enough speakers of each sex, so both sexes normalize everyone")
    if shared := sorted(set(speakers["training"]).intersection(speakers.get("cohort", ()))):
        warn(f"{len(shared)} speaker(s) of the cohort, such as {shared[0]}, are training speakers too")

    front_ends = recipe.front_ends()

    def through(front_end: FrontEnd, store: FeatureStore) -> FeatureStore:
        is_alone = len(front_ends.members) == 1
        return store if is_alone else store.derive(change=partial(_columns, front_ends.columns(front_end)))

    branches = []
    for settings in recipe.branches.values():
        front_end = recipe.front_end_of(settings)
        own = [through(front_end, store) for store in (background, stores.get("back end", background))]
        scorer = SCORERS[type(settings)].train(settings, TrainingData(own[0], own[1], front_end, ubm, note))
        cohort = make_cohort(scorer, through(front_end, impostors), labels) if impostors and labels else None
        branches.append(Branch.new(front_end, scorer, cohort))

    background, impostors = through(recipe.front_end, background), impostors and through(recipe.front_end, impostors)
    shared_ubm = branches[0].scorer.ubm if branches[0].front_end == recipe.front_end else None
    mixture = shared_ubm or _helper_mixture(background)
    return SystemModel(
        name=recipe.name,
        recipe=msgspec.structs.replace(recipe, norm=norm),
        fingerprint=hash_of([branch.fingerprint for branch in branches], {})[:16],
        branches=tuple(branches),
        background=mixture,
        default_reference_transform=fit_normal_speech(mixture, background),
        handsets=_handset_classifier(background + impostors, labels.handsets) if impostors and labels else {},
        speakers=speakers,
        notes=tuple(notes),
    )


def make_cohort(scorer: Scorer, impostors: FeatureStore, labels: CohortLabels) -> Cohort:
    entries = list(impostors.map(scorer.cohort_entries, "Preparing the cohort"))
    return Cohort(np.concatenate(entries), np.array(list(map(len, entries)), np.int64), labels)


def _columns(columns: slice, frames: Floats) -> Floats:
    return frames[:, columns]


def _speakers(utterances: Iterable[Utterance]) -> tuple[str, ...]:
    return tuple(sorted({utterance.speaker for utterance in utterances}))


def _spread_evenly(data: Dataset, size: int) -> Dataset:
    if len(data) <= size:
        return data
    return Dataset((data[index * len(data) // size] for index in range(size)), data.name)


def _cohort_labels(cohort: FeatureStore) -> CohortLabels:
    """A kind of label is kept only if all members have one, and every group is large enough to normalize by."""
    members = cohort.utterances
    if len(members) < SMALLEST_COHORT:
        raise SamevoiceError(f"{cohort.name}: a cohort needs {SMALLEST_COHORT} recordings or more, not {len(members)}")
    handsets, sexes = [each.handset or "" for each in members], [str(each.sex or "") for each in members]
    sizes = Counter(handsets)
    if "" in sizes or min(sizes.values()) < SMALLEST_COHORT or len(sizes) > _MOST_HANDSETS:
        handsets = []
    groups = Counter(zip(sexes, handsets or [""] * len(members), strict=True))
    if "" in sexes or min(groups[sex, handset] for sex in "fm" for _, handset in list(groups)) < SMALLEST_COHORT:
        sexes = []
    return CohortLabels([each.speaker for each in members], handsets, sexes)


def _possible_norm(wanted: Norm, labels: CohortLabels | None, note: Callable[[str], None]) -> Norm:
    if wanted != "none" and not labels:
        note("there is no cohort, so scores are not normalized; give --cohort with other speakers")
        return "none"
    if wanted == "h" and labels and not labels.handsets:
        note(f"H-Norm needs handset labels on the whole cohort, {SMALLEST_COHORT} of each kind, so Z-norm stands in")
        return "z"
    return wanted


def _handset_classifier(store: FeatureStore, labels: Sequence[str]) -> dict[str, gmm.Gmm]:
    """One mixture for each label. Adapted from a common one, they stay comparable whatever each label's share."""
    if not labels:
        return {}
    common = _helper_mixture(store)
    classifier = {}
    for done, label in enumerate(sorted(set(labels)), 1):
        own = store.derive(lambda utterance: utterance.handset == label)  # noqa: B023
        classifier[label] = common.adapt(own.statistics(common), weights=True, variances=True)
        store.job.report("Training the handset classifier", done / len(set(labels)))
    return classifier


def _helper_mixture(store: FeatureStore) -> gmm.Gmm:
    thinned = store.derive(step=-(-store.num_frames // _HELPER_FRAMES))
    return gmm.train(
        thinned, min(_HELPER_COMPONENTS, max(thinned.num_frames // 100, 1)), iterations=4, split_iterations=2
    )
