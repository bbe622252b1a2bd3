"""Run the experiment of Rozi, Li, Wang and Zheng's paper on speaking rate.

    python bench/speaking_rate.py LibriSpeech --evaluate dev-clean -o OUT

Simulates slow and fast speech, trains the recipes wideband-gmm and wideband-ivector, learns fMLLR
transforms, and writes tables and a t-SNE figure. Needs scikit-learn. See docs/speaking-rate.md.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from sklearn.linear_model import RidgeCV
from sklearn.manifold import TSNE
from sklearn.model_selection import cross_val_predict

import samevoice
from experiments import command, trials
from experiments.corpus import RATE, Chapter, pieces
from experiments.recordings import Recordings
from experiments.report import Cell, Report, announce
from experiments.trials import Outcome
from samevoice import Recipe, System, Utterance, augment
from samevoice.arrays import Floats

GMM_RECIPE, IVECTOR_RECIPE = "wideband-gmm", "wideband-ivector"
TRAINING_SECONDS = 8
ENROLLMENT_SECONDS = 20
TEST_SECONDS = 4
TESTS_IN_A_CHAPTER = 10
ADAPTATION_PIECES = 2


class Style(NamedTuple):
    """A way of speaking, as factors on the duration and on every frequency."""

    duration: float
    frequency: float = 1

    def __call__(self, samples: Floats) -> Floats:
        shifted = augment.speed(samples, self.frequency)
        return augment.tempo(shifted, RATE, 1 / (self.duration * self.frequency))


# The paper blames a changed spectrum, which stretching does not bring. Lower frequencies stand in for it.
SLOWER, SLOWEST = Style(1.5, 0.95), Style(2, 0.91)
FIXED_STYLES = {"slow 1.5×": SLOWER, "slow 2×": SLOWEST, "tempo alone": Style(1.75), "fast": Style(0.65)}
NORMAL, SLOW = "normal", "slow"
"""As in the paper, slow speech has no one rate: each recording is somewhere from SLOWER to SLOWEST."""
CHANGED = (SLOW, *FIXED_STYLES)
STYLES = (NORMAL, *CHANGED)

Outcomes = Mapping[tuple[str, str], Outcome]
"""By the style of the tests and the transform."""


def experiment(setting: command.Setting, report: Report) -> None:
    announce("Simulating speaking rates")
    recordings = simulate(setting)
    report.table("Data", recordings.summary())

    announce("Training the UBM and the transforms")
    settings = {"num_components": setting.size.num_components}
    gmm_system = samevoice.train(recordings["Training"], GMM_RECIPE, settings=settings)
    for style in CHANGED:
        gmm_system = gmm_system.adapt(
            recordings[f"Adaptation, {style}"], style, reference=recordings[f"Adaptation, {NORMAL}"]
        )
    announce("Scoring the GMM-UBM system")
    report_gmm(measure(gmm_system, recordings, ["none", SLOW, "auto"], own=True), report)
    report_choices(gmm_system, recordings, report)

    announce("Training and scoring the i-vector system")
    ivector_system = samevoice.train(
        recordings["Training"], IVECTOR_RECIPE, settings=settings, ubm=gmm_system.ubm
    ).with_transform(SLOW, gmm_system)
    report_ivectors(
        {
            name: measure(ivector_system, recordings, ["none", SLOW], backend=name.lower())
            for name in ("Cosine", "PLDA")
        },
        report,
    )
    announce("Drawing the means")
    report_means(gmm_system, recordings, report)


def simulate(setting: command.Setting) -> Recordings:
    """Every style has the same speakers, words and microphones, so that the rate alone differs."""
    roles, recordings = setting.roles, Recordings(setting.scratch, Recipe.load(GMM_RECIPE).front_end)

    def record_styles(name: str, chapter: Chapter, spoken: Iterable[Floats]) -> None:
        for piece in spoken:
            between = Style(*np.add(SLOWER, setting.rng.random() * np.subtract(SLOWEST, SLOWER)))
            recordings.add(f"{name}, {NORMAL}", chapter, piece)
            for style, change in {SLOW: between, **FIXED_STYLES}.items():
                recordings.add(f"{name}, {style}", chapter, change(piece))

    for chapter in roles.training:
        for piece in pieces(chapter.read(), TRAINING_SECONDS):
            recordings.add("Training", chapter, piece)
    for chapter in roles.held_out:
        record_styles("Adaptation", chapter, pieces(chapter.read(), TEST_SECONDS, ADAPTATION_PIECES))
    for chapter in roles.evaluation:
        samples = chapter.read()
        for piece in pieces(samples, ENROLLMENT_SECONDS, 1):
            recordings.add("Enrollment", chapter, piece)
        tests = pieces(samples[ENROLLMENT_SECONDS * RATE :], TEST_SECONDS, TESTS_IN_A_CHAPTER)
        record_styles("Test", chapter, tests)
    return recordings


def measure(
    system: System, recordings: Recordings, transforms: Sequence[str], own: bool = False, **options: str
) -> Outcomes:
    """Score every style under each of `transforms` and, with `own`, under the one learned from it."""
    styles = dict.fromkeys(transforms, STYLES)
    if own:
        styles |= {style: [style] for style in FIXED_STYLES}
    return {
        (style, transform): outcome
        for transform, names in styles.items()
        for style, outcome in trials.score(
            system,
            recordings["Enrollment"],
            {name: recordings[f"Test, {name}"] for name in names},
            transform=transform,
            **options,
        ).items()
    }


def report_gmm(outcomes: Outcomes, report: Report) -> None:
    normal = outcomes[NORMAL, "none"]
    report.trial_counts({"Each style": normal})
    report.table(
        "Table 1: GMM-UBM baseline",
        {
            style: {"EER in percent": outcomes[style, "none"].estimate()}
            | ({"Points above normal": outcomes[style, "none"].minus(normal)} if style in CHANGED else {})
            for style in STYLES
        },
    )
    report.table(
        "Table 2: GMM-UBM with the slow transform", {style: with_and_without(outcomes, style) for style in STYLES}
    )

    def several(style: str) -> dict[str, Cell]:
        own, auto = outcomes[style, "none" if style == NORMAL else style], outcomes[style, "auto"]
        return {
            "None": outcomes[style, "none"].eer,
            "Its own": own.eer,
            "Auto": auto.eer,
            "Its own minus the slow one": own.minus(outcomes[style, SLOW]),
            "Auto minus its own": auto.minus(own),
            "Auto minus none": auto.minus(outcomes[style, "none"]),
        }

    report.table("A transform for each style: EER in percent", {style: several(style) for style in STYLES})


def report_ivectors(backends: Mapping[str, Outcomes], report: Report) -> None:
    report.table(
        "Table 3: i-vectors with the slow transform",
        {
            f"{backend}, {style}": with_and_without(outcomes, style)
            for backend, outcomes in backends.items()
            for style in STYLES
        },
    )


def with_and_without(outcomes: Outcomes, style: str) -> dict[str, Cell]:
    plain, transformed = outcomes[style, "none"], outcomes[style, SLOW]
    return {
        "EER without": plain.eer,
        "EER with": transformed.eer,
        "Reduction in percent": transformed.reduction_from(plain),
    }


def report_choices(system: System, recordings: Recordings, report: Report) -> None:
    anyone = system.enroll(recordings["Enrollment"][0].audio)  # the choice depends on the test alone

    def shares(tests: Sequence[Utterance]) -> dict[str, Cell]:
        chosen = Counter(system.verify(anyone, test.audio, transform="auto").transform for test in tests)
        return {transform: 100 * chosen[transform] / len(tests) for transform in ("none", *CHANGED)}

    report.table(
        "What auto picks, in percent of the tests",
        {style: shares(recordings[f"Test, {style}"]) for style in STYLES},
    )


def report_means(system: System, recordings: Recordings, report: Report) -> None:
    """Adapt the UBM's means to the tests of each style, whose speakers the transform has never heard."""

    def means(style: str) -> Floats:
        frames = [piece for test in recordings[f"Test, {style}"] for piece in recordings.speech(test)]
        return system.ubm.adapt(np.concatenate(frames)).means

    normal, slow = means(NORMAL), means(SLOW)
    shifts = slow - normal
    report.figure("Means of normal and slow speech", "tsne-means.png", draw_means(normal, slow))
    # The paper assumes that the shifts are linear, as t-SNE cannot show it. Here each is predicted from others.
    predicted = cross_val_predict(RidgeCV(np.logspace(-1, 3, 5)), slow, shifts, cv=10)
    left = {"One common shift": shifts - shifts.mean(axis=0), "One affine map": shifts - predicted}
    report.table(
        "How much of the means' squared shift is explained",
        {
            name: {"Percent": float(100 * (1 - np.square(rest).sum() / np.square(shifts).sum()))}
            for name, rest in left.items()
        },
    )


def draw_means(normal: Floats, slow: Floats) -> Figure:
    """Both are (components, dims). A line joins each component's two places."""
    places = TSNE(random_state=0).fit_transform(np.concatenate([normal, slow])).reshape(2, -1, 2)
    figure = Figure(figsize=(6, 6), layout="constrained")
    axes = figure.add_subplot(title="UBM means, by t-SNE", xticks=[], yticks=[])
    axes.add_collection(LineCollection(places.swapaxes(0, 1), colors="0.6", linewidths=0.6, zorder=0))
    for points, name, marker in zip(places, (NORMAL, SLOW), "o^", strict=True):
        axes.scatter(*points.T, s=10, marker=marker, linewidths=0, label=f"Adapted to {name} speech")
    figure.legend(loc="outside lower center", ncols=2, frameon=False, markerscale=2)
    return figure


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(experiment, __doc__, arguments)


if __name__ == "__main__":
    main()
