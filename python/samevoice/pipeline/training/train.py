"""From a recipe and data to a system."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import msgspec
import numpy as np

from samevoice import __version__, gmm
from samevoice.backend import CohortLabels
from samevoice.backend.normalization import SMALLEST_COHORT, Norm
from samevoice.errors import SamevoiceError
from samevoice.io.datasets.dataset import Dataset, DatasetSource, Utterance
from samevoice.pipeline.jobs.checkpoint import Journal
from samevoice.pipeline.jobs.feature_store import Corpus, Listener
from samevoice.pipeline.jobs.job import Job, tell
from samevoice.pipeline.model.recipe import Recipe
from samevoice.pipeline.model.system_model import Branch, Parts, fingerprint
from samevoice.pipeline.scorers import SCORERS, Cohort, TrainingData
from samevoice.pipeline.scoring.transform_selection import fit_usual_speech
from samevoice.pipeline.training import augmentation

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
) -> Parts:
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
    settings = repr([__version__, recipe, {role: len(dataset) for role, dataset in sets.items()}])
    journal = Journal(
        None if ubm else job.cache, settings, (utterance for dataset in sets.values() for utterance in dataset)
    )
    corpora = {role: extract(recipe, role, dataset, job, journal) for role, dataset in sets.items()}
    parts = fit(recipe, corpora, ubm)
    journal.discard()
    return parts


def extract(recipe: Recipe, role: str, data: Dataset, job: Job, journal: Journal | None = None) -> Corpus:
    """The features of the data for one role, augmented if the recipe says so."""
    listen: Listener | None = None
    if recipe.augment.channel != "none":
        copies = partial(augmentation.training_copies, recipe, len(data))
        listen = partial(augmentation.cohort_copy, recipe) if role == "cohort" else copies
    return Corpus.extract(data, recipe.front_end, job, journal, listen)


def fit(recipe: Recipe, corpora: Mapping[str, Corpus], ubm: gmm.Gmm | None = None) -> Parts:
    """The roles are "training" and, if there is such data, "back end" and "cohort"."""
    notes: list[str] = []

    def note(message: str) -> None:
        if message not in notes:
            notes.append(message)
            tell(message)

    speakers = {role: _speakers(corpus.utterances) for role, corpus in corpora.items()}
    background, impostors = corpora["training"], corpora.get("cohort")

    labels = _cohort_labels(impostors) if impostors else None
    norm = _possible_norm(recipe.norm, labels, note)
    if labels and recipe.cohort.same_sex and not labels.sexes:
        note("the cohort does not label enough speakers of each sex, so both sexes normalize everyone")
    if shared := sorted(set(speakers["training"]).intersection(speakers.get("cohort", ()))):
        tell(f"{len(shared)} speaker(s) of the cohort, such as {shared[0]}, are training speakers too")

    branches = []
    for branch in recipe.branches.values():
        scorer = SCORERS[type(branch)].train(
            branch, TrainingData(background, corpora.get("back end", background), recipe.front_end, ubm, note)
        )
        members = None
        if impostors and labels:
            summaries = list(impostors.map(scorer.summarize, "Preparing the cohort"))
            members = Cohort(np.concatenate(summaries), np.array(list(map(len, summaries)), np.int64), labels)
        branches.append(Branch(scorer, members))

    mixture = branches[0].scorer.ubm or _helper_mixture(background)
    return Parts(
        name=recipe.name,
        recipe=msgspec.structs.replace(recipe, norm=norm),
        fingerprint=fingerprint(recipe.front_end, [branch.scorer for branch in branches]),
        branches=tuple(branches),
        background=mixture,
        usual_fit=fit_usual_speech(mixture, background),
        handsets=_handset_classifier(background + impostors, labels.handsets) if impostors and labels else {},
        speakers=speakers,
        notes=tuple(notes),
    )


def _speakers(utterances: Iterable[Utterance]) -> tuple[str, ...]:
    return tuple(sorted({utterance.speaker for utterance in utterances}))


def _spread_evenly(data: Dataset, size: int) -> Dataset:
    if len(data) <= size:
        return data
    return Dataset((data[index * len(data) // size] for index in range(size)), data.name)


def _cohort_labels(cohort: Corpus) -> CohortLabels:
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


def _handset_classifier(corpus: Corpus, labels: Sequence[str]) -> dict[str, gmm.Gmm]:
    """One mixture for each label. Adapted from a common one, they stay comparable whatever each label's share."""
    if not labels:
        return {}
    common = _helper_mixture(corpus)
    classifier = {}
    for done, label in enumerate(sorted(set(labels)), 1):
        own = corpus.derive(lambda utterance: utterance.handset == label)  # noqa: B023
        classifier[label] = common.adapt(own.statistics(common), weights=True, variances=True)
        corpus.job.report("Training the handset classifier", done / len(set(labels)))
    return classifier


def _helper_mixture(corpus: Corpus) -> gmm.Gmm:
    thinned = corpus.derive(step=-(-corpus.num_frames // _HELPER_FRAMES))
    return gmm.train(
        thinned, min(_HELPER_COMPONENTS, max(thinned.num_frames // 100, 1)), iterations=4, split_iterations=2
    )
