"""Run the experiment of Pelecanos and Sridharan's paper on rapid channel compensation.

    python -m papers.channel_compensation DATA... [--evaluate DATA] -o OUT

Sends the speech down simulated telephone lines, trains the recipe telephone-gmm once for each kind of
compensation, and writes tables, two DET figures and an LDA-FIR recipe. See docs/channel-compensation.md.
"""

import time
import timeit
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

import samevoice
from papers import lda_fir
from papers.experiments import command, trials
from papers.experiments.corpus import RATE, Session, pieces
from papers.experiments.recordings import Recordings
from papers.experiments.report import Report, announce
from papers.experiments.trials import Outcome
from samevoice import Recipe, SamevoiceError, augment, features, plots
from samevoice.arrays import Floats

RECIPE = lda_fir.BASE_RECIPE
CARBON_SHARE = 1 / 3
TRAINING_SECONDS = 15
CALL_SECONDS = 60
TESTS = {"Long": 15, "Short": 3}
"""In seconds."""
TESTS_IN_A_SESSION = 8
CALLS = {"Half": 0.5, "A tenth": 0.1, "Alone": 1}
"""The target's share of the time."""

WINDOWS = {
    "None": {"compensation": "none"},
    **{f"Box-car {window}": {"window": window} for window in (100, 300, 500, 1000)},
    "Whole recording": {"compensation": "recording"},
}
OTHER_FILTERS = {
    "RASTA 0.94": {"compensation": "rasta", "rasta_pole": 0.94},
    "RASTA 0.98": {"compensation": "rasta", "rasta_pole": 0.98},
    "Warping 300": {"compensation": "warp", "window": 300},
}
PUBLISHED = "Box-car 500"
TIMED_RUNS = 200

Outcomes = Mapping[tuple[str, str], Outcome]
"""By the set of tests and the way of scoring it."""


def experiment(setting: command.Setting, report: Report) -> None:
    announce("Simulating telephone speech")
    recordings = simulate(setting)
    report.table("Data", recordings.summary())

    announce("Designing the LDA-FIR filter")
    designed = report.folder / "lda-fir.toml"
    lda_fir.write_recipe(designed, lda_fir.design(recordings["Training"], setting.size.num_components))
    recipes = {name: Recipe.load(RECIPE, changes) for name, changes in (WINDOWS | OTHER_FILTERS).items()}
    recipes["LDA-FIR"] = Recipe.load(designed)

    results = {}
    for name, recipe in recipes.items():
        announce(f"Training and scoring: {name}")
        results[name] = measure(recipe, recordings, setting.size.num_components)
    report_errors(results, report)
    report_costs(recipes, Path(recordings["Enrollment"][0].audio.name), report)


def simulate(setting: command.Setting) -> Recordings:
    """Every recording, and each side of a call, has a handset and a line of its own."""
    roles, rng, longest = setting.roles, setting.rng, setting.session_seconds
    recordings = Recordings(setting.scratch, Recipe.load(RECIPE).front_end)

    def record(name: str, session: Session, samples: Floats, handset: augment.Handset) -> None:
        recordings.add(name, session, augment.telephone(samples, RATE, rng, handset), handset)

    def any_handset() -> augment.Handset:
        return "carbon" if rng.random() < CARBON_SHARE else "electret"

    for session in roles.training:
        for piece in pieces(session.read(), min(TRAINING_SECONDS, longest)):
            record("Training", session, piece, "electret")
    for session in roles.held_out:
        samples = session.read()[: TESTS["Long"] * RATE]
        for handset in ("electret", "carbon"):
            record("Cohort", session, samples, handset)
    sides, call_seconds = [], min(CALL_SECONDS, longest)
    for session in roles.evaluation:
        samples = session.read()
        if not (spoken := pieces(samples, call_seconds)):
            continue
        record("Enrollment", session, samples, "electret")
        for name, seconds in TESTS.items():
            for piece in pieces(samples, min(seconds, longest), TESTS_IN_A_SESSION):
                record(name, session, piece, any_handset())
        sides += [(session, augment.telephone(piece, RATE, rng, any_handset())) for piece in spoken]
    add_calls(recordings, sides, call_seconds, rng)
    return recordings


def add_calls(
    recordings: Recordings, sides: Sequence[tuple[Session, Floats]], seconds: int, rng: np.random.Generator
) -> None:
    """A side keeps its partner and their lines at every share, so that the share alone differs."""
    if len({session.speaker for session, _ in sides}) < 2:
        raise SamevoiceError(f"calls need two evaluation speakers with sessions of {seconds} s or more")
    for session, own in sides:
        others = [side for side in sides if side[0].speaker != session.speaker]
        partner, other = others[rng.integers(len(others))]
        for name, share in CALLS.items():
            samples = own
            if share < 1:
                shares = [share, 1 - share]
                samples = augment.call([own, other], augment.TELEPHONE_RATE, rng, seconds, shares).samples
            recordings.add(name, session, samples, partner=partner.speaker)


def measure(recipe: Recipe, recordings: Recordings, num_components: int) -> Outcomes:
    """One system, and one model of each session, serve both tasks."""
    system = samevoice.train(
        recordings["Training"],
        recipe,
        cohort=recordings["Cohort"],
        settings={"num_components": num_components},
    )
    ways = {
        "mean": ([*TESTS, *CALLS], {"norm": "none"}),
        "H-Norm": (TESTS, {"norm": "h"}),
        "bimodal": (CALLS, {"two_speaker": True}),
    }
    return {
        (name, way): outcome
        for way, (names, options) in ways.items()
        for name, outcome in trials.score(
            system, recordings["Enrollment"], {name: recordings[name] for name in names}, **options
        ).items()
    }


def report_errors(results: Mapping[str, Outcomes], report: Report) -> None:
    published = results[PUBLISHED]
    report.trial_counts({name: published[name, "mean"] for name in (*TESTS, *CALLS)})
    for task, sets, way in (("One speaker", TESTS, "H-Norm"), ("Two speakers", CALLS, "bimodal")):
        columns = {f"{name}, {each}": (name, each) for name in sets for each in ("mean", way)}
        report.table(
            f"{task}: EER in percent",
            {
                name: {heading: outcomes[key].eer for heading, key in columns.items()}
                for name, outcomes in results.items()
            },
        )
        report.table(
            f"{task}: points of EER above {PUBLISHED}",
            {
                name: {heading: outcomes[key].minus(published[key]) for heading, key in columns.items()}
                for name, outcomes in results.items()
                if name != PUBLISHED
            },
        )
        report.table(
            f"{task}: {way} against the mean, with {PUBLISHED}",
            {
                name: {
                    "mean": published[name, "mean"].estimate(),
                    way: published[name, way].estimate(),
                    "Difference": published[name, way].minus(published[name, "mean"]),
                }
                for name in sets
            },
        )
    for title, file, key in (
        ("One speaker, long tests, H-Norm", "det-one-speaker.png", ("Long", "H-Norm")),
        ("Two speakers, equal shares, bimodal fit", "det-two-speakers.png", ("Half", "bimodal")),
    ):
        report.figure(title, file, plots.det({name: results[name][key].curve for name in WINDOWS}, title))


def report_costs(recipes: Mapping[str, Recipe], speech: Path, report: Report) -> None:
    """Time each filter alone on a minute of cepstra, and the cepstra themselves for scale."""
    mfcc = recipes[PUBLISHED].front_end.mfcc
    samples = np.resize(samevoice.Audio.read(speech).samples, 60 * mfcc.sample_rate)
    statics = np.ascontiguousarray(mfcc(samples)[:, 1:])
    calls = {"Computing the cepstra": partial(mfcc, samples)}
    for name, recipe in recipes.items():
        front_end = recipe.front_end
        filters = {
            "sliding": partial(features.sliding_cms, statics, front_end.window),
            "recording": partial(features.cms, statics),
            "rasta": partial(features.rasta, statics, front_end.rasta_pole),
            "fir": partial(features.fir, statics, np.array(front_end.fir_taps, np.float32)),
            "warp": partial(features.warp, statics, front_end.window),
        }
        if front_end.compensation in filters:
            calls[name] = filters[front_end.compensation]
    # Other programs only ever add time, so the best of many runs is the steadiest figure.
    best = {
        name: min(timeit.repeat(call, timer=time.process_time, repeat=TIMED_RUNS, number=1))
        for name, call in calls.items()
    }
    report.table(
        "Cost",
        {
            name: {"CPU µs for a minute": 1e6 * seconds, f"Over {PUBLISHED}": seconds / best[PUBLISHED]}
            for name, seconds in best.items()
        },
    )


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(experiment, __doc__, arguments)


if __name__ == "__main__":
    main()
