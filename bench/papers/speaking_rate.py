"""Run the experiment of Rozi, Li, Wang and Zheng's paper on speaking rate.

    python -m papers.speaking_rate DATA... [--evaluate DATA] -o OUT

Simulates slow and fast speech, trains the recipes wideband-gmm and wideband-ivector, learns fMLLR
transforms, and writes tables and a t-SNE figure. Needs scikit-learn. See docs/speaking-rate.md.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from sklearn.linear_model import RidgeCV
from sklearn.manifold import TSNE
from sklearn.model_selection import cross_val_predict

import samevoice
from papers.experiments import command, trials
from papers.experiments.corpus import RATE, Session, pieces
from papers.experiments.recordings import Recordings
from papers.experiments.report import Cell, Report, announce
from papers.experiments.styles import SLOWER, SLOWEST, Style, draw_slow
from papers.experiments.trials import Outcome
from samevoice import Recipe, System, Utterance
from samevoice.arrays import Floats

GMM_RECIPE, IVECTOR_RECIPE = "wideband-gmm", "wideband-ivector"
PLAIN_IVECTORS = {"within_smoothing": 0, "rank_iterations": 5}
"""The recipe smooths its back end heavily, which the paper does not."""
TRAINING_SECONDS = 8
ENROLLMENT_SECONDS = 20
TEST_SECONDS = 4
TESTS_IN_A_SESSION = 10
ADAPTATION_PIECES = 2

FIXED_STYLES = {"slow 1.5×": SLOWER, "slow 2×": SLOWEST, "tempo alone": Style(1.75), "fast": Style(0.65)}
NORMAL, SLOW = "normal", "slow"
CHANGED = (SLOW, *FIXED_STYLES)
STYLES = (NORMAL, *CHANGED)
CANDIDATES = {"the slow one": [SLOW], "three rates": ["slow 1.5×", "slow 2×", "fast"], "all": CHANGED}
"""Sets of transforms for "auto" to choose from."""

Outcomes = Mapping[str, Outcome]
"""By the style of the tests."""


def experiment(setting: command.Setting, report: Report) -> None:
    announce("Simulating speaking rates")
    recordings = simulate(setting)
    report.table("Data", recordings.summary())

    announce("Training the UBM and the transforms")
    settings = {"num_components": setting.size.num_components}
    plain = adapted = samevoice.train(recordings["Training"], GMM_RECIPE, settings=settings)
    for style in CHANGED:
        adapted = adapted.adapt(
            recordings[f"Adaptation, {style}"], style, reference=recordings[f"Adaptation, {NORMAL}"]
        )
    announce("Scoring the GMM-UBM system")
    without, with_slow = (measure(adapted, recordings, transform=name) for name in ("none", SLOW))
    report_baseline(without, report)
    report.table("Table 2: GMM-UBM with the slow transform", gains(without, with_slow))

    announce("Training and scoring the i-vector system")
    ivectors = samevoice.train(
        recordings["Training"], IVECTOR_RECIPE, settings=settings | PLAIN_IVECTORS, ubm=plain.ubm
    )
    ivectors = ivectors.with_transform(SLOW, adapted)
    for backend in ("cosine", "plda"):
        both = (measure(ivectors, recordings, transform=name, backend=backend) for name in ("none", SLOW))
        report.table(f"Table 3: i-vectors with the slow transform, {backend}", gains(*both))

    announce("Scoring with several transforms")
    own = {NORMAL: without[NORMAL], SLOW: with_slow[SLOW]}
    for style in FIXED_STYLES:
        own |= measure(adapted, recordings, [style], transform=style)
    report.table(
        "A transform for each style",
        {
            style: {
                "EER with its own": own[style].eer,
                "Points above none": own[style].minus(without[style]),
                "Points above the slow one": own[style].minus(with_slow[style]),
            }
            for style in FIXED_STYLES
        },
    )
    report_auto(plain, adapted, own, recordings, report)
    report_choices(adapted, recordings, report)
    announce("Drawing the means")
    report_means(plain, recordings, report)


def simulate(setting: command.Setting, changed: Sequence[str] = CHANGED) -> Recordings:
    """Every style has the same speakers, words and microphones, so that the rate alone differs."""
    roles, recordings = setting.roles, Recordings(setting.scratch, Recipe.load(GMM_RECIPE).front_end)
    enrollment_seconds = min(ENROLLMENT_SECONDS, setting.session_seconds - TEST_SECONDS)

    def record_styles(name: str, session: Session, spoken: Iterable[Floats]) -> None:
        for piece in spoken:
            styles = {SLOW: draw_slow(setting.rng), **FIXED_STYLES}
            recordings.add(f"{name}, {NORMAL}", session, piece)
            for style in changed:
                recordings.add(f"{name}, {style}", session, styles[style](piece))

    for session in roles.training:
        for piece in pieces(session.read(), TRAINING_SECONDS):
            recordings.add("Training", session, piece)
    for session in roles.held_out:
        record_styles("Adaptation", session, pieces(session.read(), TEST_SECONDS, ADAPTATION_PIECES))
    for session in roles.evaluation:
        samples = session.read()
        for piece in pieces(samples, enrollment_seconds, 1):
            recordings.add("Enrollment", session, piece)
        tests = pieces(samples[enrollment_seconds * RATE :], TEST_SECONDS, TESTS_IN_A_SESSION)
        record_styles("Test", session, tests)
    return recordings


def measure(system: System, recordings: Recordings, styles: Sequence[str] = STYLES, **options: str) -> Outcomes:
    tests = {style: recordings[f"Test, {style}"] for style in styles}
    return trials.score(system, recordings["Enrollment"], tests, **options)


def report_baseline(outcomes: Outcomes, report: Report) -> None:
    report.trial_counts(outcomes)
    report.table(
        "Table 1: GMM-UBM baseline",
        {
            style: {"EER in percent": outcome.estimate()}
            | ({"Points above normal": outcome.minus(outcomes[NORMAL])} if style in CHANGED else {})
            for style, outcome in outcomes.items()
        },
    )


def gains(without: Outcomes, transformed: Outcomes) -> dict[str, dict[str, Cell]]:
    return {
        style: {
            "EER without": without[style].eer,
            "EER with": transformed[style].eer,
            "Reduction in percent": transformed[style].reduction_from(without[style]),
        }
        for style in STYLES
    }


def report_auto(plain: System, adapted: System, own: Outcomes, recordings: Recordings, report: Report) -> None:
    """`own` is what a user would get who knew the style of every test."""
    rows: dict[str, dict[str, Cell]] = {style: {"Style known": own[style].eer} for style in STYLES}
    for name, transforms in CANDIDATES.items():
        system = plain
        for transform in transforms:
            system = system.with_transform(transform, adapted)
        for style, outcome in measure(system, recordings, transform="auto").items():
            rows[style] |= {f"Auto, {name}": outcome.eer, f"Points lost, {name}": outcome.minus(own[style])}
    report.table("Choosing by likelihood: EER in percent", rows)


def report_choices(system: System, recordings: Recordings, report: Report) -> None:
    anyone = system.enroll(recordings["Enrollment"][0].audio)  # the choice depends on the test alone

    def shares(tests: Sequence[Utterance]) -> dict[str, Cell]:
        chosen = Counter(system.verify(anyone, test.audio, transform="auto").transform for test in tests)
        return {transform: 100 * chosen[transform] / len(tests) for transform in ("none", *CHANGED)}

    report.table(
        "What auto picks among all, in percent of the tests",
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
