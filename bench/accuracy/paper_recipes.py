"""Train the papers' three recipes on the test sets that docs/benchmarks.md describes, and print their EERs.

python -m accuracy.paper_recipes SETS
"""

import argparse
import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import samevoice as sv

COLLAR_SECONDS = 0.25
Rows = Iterator[tuple[str, float]]


def telephone(sets: Path) -> Rows:
    system = sv.train(sets / "train", "telephone-gmm", cohort=sets / "cohort")
    enroll, test, calls = sets / "enroll", sets / "test", sets / "two-speaker"
    for norm in ("none", "z", "h", "t", "zt", "s", "as"):
        yield f"one speaker, norm {norm}", sv.evaluate(system.score(enroll, test, norm=norm), test / "trials").eer
    unlabelled = [dataclasses.replace(utterance, handset=None) for utterance in sv.Dataset.read(test)]
    scores = system.score(enroll, unlabelled, test / "trials")
    yield "one speaker, H-Norm with classified handsets", sv.evaluate(scores, test / "trials").eer
    for two_speaker, label in ((False, "mean score"), (True, "bimodal fit")):
        scores = system.score(enroll, calls, norm="none", two_speaker=two_speaker)
        yield f"two speakers, {label}", sv.evaluate(scores, calls / "trials").eer
    yield "tracking, by frame", tracking_eer(system, sv.Dataset.read(enroll), calls)
    yield from streaming(system, sv.Dataset.read(enroll), test)


def tracking_eer(system: sv.System, enrollments: sv.Dataset, calls: Path) -> float:
    """Over the turns of every call that holds the target, with one threshold for all."""
    turns = defaultdict(list)
    for line in (calls / "rttm").read_text().splitlines():
        _, call, _, start, length, _, _, speaker, *_ = line.split()
        moments = np.arange(float(start) + COLLAR_SECONDS, float(start) + float(length) - COLLAR_SECONDS, 0.01)
        turns[call].append((speaker, moments))
    people = {each.id: (each.speaker, system.enroll(each.audio, sex=each.sex)) for each in enrollments}
    audio, trials = {each.id: each.audio for each in sv.Dataset.read(calls)}, sv.Trials.read(calls / "trials")
    scores, is_target = [], []
    for row in np.flatnonzero(trials.is_target):
        model, call = trials.pairs[row]
        target, voiceprint = people[model]
        track = system.track(voiceprint, audio[call])
        for speaker, moments in turns[call]:
            scores.append(np.interp(moments, track.times, track.scores))
            is_target.append(np.full(len(moments), speaker == target))
    return sv.metrics.eer(np.concatenate(scores), np.concatenate(is_target))


def streaming(system: sv.System, enrollments: sv.Dataset, test: Path) -> Rows:
    """A stream holds one voiceprint, so this takes every target trial and one in ten of the others."""
    people = {each.id: system.enroll(each.audio, sex=each.sex) for each in enrollments}
    files, trials = {each.id: each.audio for each in sv.Dataset.read(test)}, sv.Trials.read(test / "trials")
    rows = np.flatnonzero(trials.is_target | (np.arange(len(trials)) % 10 == 0))
    batch, streamed = [], []
    for model, recording in map(trials.pairs.__getitem__, rows):
        audio = sv.Audio.read(files[recording].path)
        stream = system.stream(people[model], audio.rate, norm="none")
        stream.push(audio.samples)
        streamed.append(stream.finish().score)
        batch.append(system.verify(people[model], audio, norm="none").score)
    yield "fewer trials, norm none, whole files", sv.metrics.eer(batch, trials.is_target[rows])
    yield "the same, streamed", sv.metrics.eer(streamed, trials.is_target[rows])
    yield "their RMS difference, of the scores' deviation", np.std(np.subtract(streamed, batch)) / np.std(batch)


def wideband(sets: Path) -> Rows:
    mixture = sv.train(sets / "train", "wideband-gmm").adapt(sets / "slow-train", "slow", sets / "train")
    ivectors = sv.train(sets / "train", "wideband-ivector").with_transform("slow", mixture)
    for label, system, backend in (("GMM", mixture, None), ("cosine", ivectors, "cosine"), ("PLDA", ivectors, "plda")):
        for test in ("test", "slow-test", "tempo-test"):
            for transform in ("none", "slow", "auto"):
                scores = system.score(sets / "enroll", sets / test, transform=transform, backend=backend)
                yield f"{label}, {test}, transform {transform}", sv.evaluate(scores, sets / test / "trials").eer


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, help="the folder that holds telephone/ and wideband/")
    parser.add_argument("--only", choices=["telephone", "wideband"])
    arguments = parser.parse_args()
    for band in (telephone, wideband):
        if arguments.only in (None, band.__name__):
            for name, rate in band(arguments.sets / band.__name__):
                print(f"{band.__name__}: {name:50} {rate:6.2%}", flush=True)
