"""Measures the checks of enrollment, diarization, clustering and streams on unseen speakers.

python -m accuracy.applications SPEECH [--development] [--only enrollments meetings clusters streams]

The meetings and takeovers are made up. With pyannote.metrics installed, its confusion is printed beside ours.
"""

import argparse
import importlib.util
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

import samevoice as sv
from accuracy.markdown import Row, percent, table
from bundled import corpora, scenes
from bundled.corpora import RATE

Corpora = dict[str, list[scenes.Voice]]
Turns = list[tuple[float, float, object]]
_MEETINGS_OF_EACH_SIZE = 3
_SPEAKING_SECONDS, _TURN_SECONDS = 30, 4
_WINDOW_SECONDS = 8


def speech_of(voice: scenes.Voice) -> np.ndarray:
    """All of one session, at a common level."""
    samples = np.concatenate(max(voice.sessions, key=lambda clips: sum(map(len, clips))))
    return samples * (0.04 / samples.std())


def meeting(voices: list[scenes.Voice], rng: np.random.Generator) -> tuple[sv.Audio, Turns]:
    """People take turns without overlap, each at a level of their own."""
    tracks = [speech_of(voice)[: _SPEAKING_SECONDS * RATE] * 10 ** rng.uniform(-0.2, 0.2) for voice in voices]
    lengths = [len(track) / RATE for track in tracks]
    call = sv.augment.call(tracks, RATE, rng, sum(lengths) - 0.1, lengths, turn_seconds=_TURN_SECONDS)
    return sv.Audio(call.samples, RATE), list(call.turns)


def confusion(reference: Turns, found: Turns) -> tuple[float, float]:
    """The seconds that were given to the wrong person, under the best matching of names, and all that were given."""
    overlaps: dict[object, dict[object, float]] = defaultdict(lambda: defaultdict(float))
    for start, end, person in reference:
        for first, last, name in found:
            overlaps[person][name] += max(min(end, last) - max(start, first), 0)
    seconds = np.array([list(row.values()) for row in overlaps.values()])
    return seconds.sum() - seconds[linear_sum_assignment(-seconds)].sum(), seconds.sum()


def pyannote_confusion(reference: Turns, found: Turns) -> float:
    from pyannote.core import Annotation, Segment
    from pyannote.metrics.diarization import DiarizationErrorRate

    sides = [
        Annotation.from_records((Segment(*turn[:2]), 0, str(turn[2])) for turn in turns) for turns in (reference, found)
    ]
    return DiarizationErrorRate()(*sides, detailed=True)["confusion"]


def meetings(system: sv.System, everybody: Corpora) -> Iterator[Row]:
    has_pyannote = importlib.util.find_spec("pyannote") is not None
    for corpus, voices in everybody.items():
        rng, totals, counts = np.random.default_rng(0), np.zeros(5), []
        for size in np.repeat([2, 3, 4, 5], _MEETINGS_OF_EACH_SIZE):
            audio, reference = meeting([voices[index] for index in rng.choice(len(voices), size, replace=False)], rng)
            found, told = system.diarize(audio), system.diarize(audio, speakers=size)
            outside = pyannote_confusion(reference, found.segments) if has_pyannote else 0
            totals += [*confusion(reference, found.segments), *confusion(reference, told.segments), outside]
            counts.append(len(found.speakers) - size)
        cells = {
            "Confusion": totals[0] / totals[1],
            "By pyannote.metrics": totals[4] / totals[1] if has_pyannote else np.nan,
        }
        cells |= {
            "Told the number": totals[2] / totals[3],
            "Too few": np.mean(np.less(counts, 0)),
            "Too many": np.mean(np.greater(counts, 0)),
        }
        yield corpus, {heading: percent(share) for heading, share in cells.items()}


def clusters(system: sv.System, everybody: Corpora) -> Iterator[Row]:
    """Up to 30 people with five recordings each, spread over their sessions. Single words are joined in threes."""
    for corpus, voices in everybody.items():
        recordings, people = [], []
        for person, voice in enumerate(voices):
            clips = [clip for session in voice.sessions[: 1 if corpus == "CREMA-D" else None] for clip in session]
            clips = (
                [np.concatenate(clips[at : at + 3]) for at in range(0, len(clips) - 2, 3)]
                if corpus == "SpeechCommands"
                else clips
            )
            if len(clips) >= 4 and len(set(people)) < 30:
                chosen = [clips[index] for index in np.unique(np.linspace(0, len(clips) - 1, 5).astype(int))]
                recordings += [sv.Audio(clip, RATE) for clip in chosen]
                people += [person] * len(chosen)
        found, told = system.cluster(recordings), system.cluster(recordings, speakers=len(set(people)))
        cells = {"People": len(set(people)), "Recordings": len(people), "Groups": max(found) + 1}
        cells |= {"Adjusted Rand index": f"{adjusted_rand_score(people, found):.2f}"}
        yield (
            corpus,
            {heading: str(cell) for heading, cell in cells.items()}
            | {"Told the number": f"{adjusted_rand_score(people, told):.2f}"},
        )


def streams(system: sv.System, everybody: Corpora) -> Iterator[Row]:
    """On a telephone line, with every provisional result counted. Strangers are of the same corpus, sex and age."""
    for corpus, voices in everybody.items():
        rng, outcomes = np.random.default_rng(0), defaultdict(list)
        calls = [
            sv.augment.line(speech_of(voice)[: 45 * RATE], RATE, np.random.default_rng(1)) for voice in voices[:30]
        ]
        for voice, call in zip(voices, calls, strict=False):
            kind = voice.speaker.sex, voice.speaker.is_child
            others = [
                own
                for each, own in zip(voices, calls, strict=False)
                if each is not voice and (each.speaker.sex, each.speaker.is_child) == kind
            ]
            cut = min(len(call) // 2, 15 * 8000)
            try:
                person = system.enroll(sv.Audio(call[:cut], 8000), force=True)
            except sv.NoSpeechError:
                continue
            for stranger in (others[index][: 20 * 8000] for index in rng.permutation(len(others))[:2]):
                for heading, window in (("Stranger ever accepted", None), ("The same with a window", _WINDOW_SECONDS)):
                    stream = system.stream(person, 8000, window=window)
                    outcomes[heading].append(
                        any(stream.push(stranger[at : at + 2000]) for at in range(0, len(stranger), 2000))
                    )
                stream = system.stream(person, 8000, window=_WINDOW_SECONDS)
                outcomes["Owner accepted"].append(bool(stream.push(call[cut:][: 15 * 8000])))
                if outcomes["Owner accepted"][-1]:
                    # These are seconds of audio, pauses included, so they hold less than a window of speech.
                    taken = np.resize(stranger, _WINDOW_SECONDS * 8000).reshape(-1, 2000)
                    outcomes["Takeover noticed within a window"].append(not all(map(stream.push, taken)))
        yield (
            corpus,
            {"Calls": str(len(outcomes["Owner accepted"]))}
            | {name: percent(np.mean(own)) for name, own in outcomes.items()},
        )


def enrollments(system: sv.System, everybody: Corpora) -> Iterator[Row]:
    """How often `enroll` objects, to 10 s of one person and to the same with a stranger of the same sex and age."""

    def outcome(*parts: np.ndarray, add_to: sv.Voiceprint | None = None) -> str:
        with warnings.catch_warnings(record=True, action="always") as notes:
            try:
                system.enroll(sv.Audio(np.concatenate(parts), RATE), add_to=add_to)
            except sv.SamevoiceError:
                return "refused"
        return "repaired" if notes else "taken"

    outcomes = defaultdict(list)
    for voices in everybody.values():
        ordered = sorted(voices, key=lambda voice: (str(voice.speaker.sex), voice.speaker.is_child))
        speech = [samples for samples in map(speech_of, ordered) if len(samples) >= 15 * RATE][:30]
        for own, other in pairwise(speech):
            first, person = own[: 10 * RATE], system.enroll(sv.Audio(own[: 10 * RATE], RATE), force=True)
            outcomes["One person"].append(outcome(first))
            outcomes["After 2.5 s of another"].append(outcome(other[RATE // 2 : 3 * RATE], first))
            outcomes["Two people, 10 s each"].append(outcome(first, other[: 10 * RATE]))
            outcomes["Adding 5 s of the same person"].append(outcome(own[-5 * RATE :], add_to=person))
            outcomes["Adding 5 s of another"].append(outcome(other[-5 * RATE :], add_to=person))
    for name, own in outcomes.items():
        yield (
            name,
            {"Cases": str(len(own))}
            | {kind.title(): percent(own.count(kind) / len(own), 0) for kind in ("repaired", "refused")},
        )


def main() -> None:
    jobs = {job.__name__: job for job in (enrollments, meetings, clusters, streams)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("--system", default="general-2")
    parser.add_argument("--development", action="store_true", help="use the held-out training speakers")
    parser.add_argument("--only", nargs="+", choices=jobs, default=list(jobs))
    arguments, everybody = parser.parse_args(), defaultdict(list)
    warnings.simplefilter("ignore")
    for speaker in corpora.unseen_speakers(arguments.speech, arguments.development):
        everybody[speaker.corpus].append(scenes.read_voice(speaker))
    for name in arguments.only:
        table(f"{name.title()}, in percent", jobs[name](sv.load(arguments.system), everybody))


if __name__ == "__main__":
    main()
