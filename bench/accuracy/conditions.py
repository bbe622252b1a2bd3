"""What is done to a set's recordings before they are scored. All of it is simulated, with fixed seeds."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile

from accuracy import files, sets
from accuracy.sets import TrialSet
from bundled import scenes, sounds
from bundled.corpora import RATE
from bundled.scenes import Channel
from papers.experiments.recordings import Excerpt
from papers.experiments.styles import draw_slow
from samevoice import Audio, SamevoiceError, augment
from samevoice.augment import TELEPHONE_RATE

Condition = Callable[[TrialSet], TrialSet]
MakeChannel = Callable[[scenes.Stage], Channel]

ANNOUNCER = files.Clip("103", "1240-0000")
"""A LibriSpeech reader who is in no training set and no trial."""
BACKGROUND_SNR_DB = 12


def through(make_channel: MakeChannel, recordings: Iterable[Excerpt]) -> list[Excerpt]:
    """The channel is drawn from the same seed at every call, so calibration data can share it with a test set."""
    channel = make_channel(scenes.Stage({}, [], np.random.default_rng(0)))
    return [replace(each, audio=channel(each.audio.samples)) for each in recordings]


def on_both_sides(make_channel: MakeChannel, trial_set: TrialSet) -> TrialSet:
    changed, count = through(make_channel, trial_set.enrollments + trial_set.tests), len(trial_set.enrollments)
    return TrialSet(changed[:count], changed[count:])


AS_RECORDED, TELEPHONE = "As recorded", "On one telephone line"
BANDS: dict[str, MakeChannel] = {AS_RECORDED: scenes.as_recorded, TELEPHONE: scenes.one_line}


def slowed(stage: scenes.Stage) -> Channel:
    return lambda samples: Audio(draw_slow(stage.rng)(samples), RATE)


def slow_tests(trial_set: TrialSet) -> TrialSet:
    return trial_set._replace(tests=through(slowed, trial_set.tests))


def telephone_tests(trial_set: TrialSet) -> TrialSet:
    return trial_set._replace(tests=through(scenes.own_lines, trial_set.tests))


def calls(trial_set: TrialSet) -> TrialSet:
    """A session's tests are joined into one side of a call. Another speaker, on another line, talks as long."""
    sessions = defaultdict(list)
    for test in trial_set.tests:
        sessions[test.speaker, test.session].append(test)
    joined = [
        replace(tests[0], audio=Audio(np.concatenate([each.audio.samples for each in tests]), RATE))
        for tests in sessions.values()
    ]
    enrollments, sides = on_both_sides(scenes.own_lines, trial_set._replace(tests=joined))
    rng, tests = np.random.default_rng(0), []
    for side in sides:
        others = [each for each in sides if each.speaker != side.speaker]
        partner = others[rng.integers(len(others))]
        seconds = 2 * int(min(side.audio.seconds, partner.audio.seconds))
        call = augment.call([side.audio.samples, partner.audio.samples], TELEPHONE_RATE, rng, seconds)
        tests.append(replace(side, audio=Audio(call.samples, TELEPHONE_RATE), partner=partner.speaker))
    return TrialSet(enrollments, tests)


def shared_sounds(speech: Path, noise: Path) -> dict[str, Condition]:
    """Each puts the same thing into every enrollment and test. No bundled system was trained on the recorded ones."""
    held_out = sounds.recorded(noise, held_out=True, music_seconds=15)
    if not held_out.get("rain"):
        raise SamevoiceError(f"{noise}: has no folder rain with clips of ESC-10's first fold")
    music, rain = held_out["music"][0][5 * RATE :], held_out["rain"][0]
    talker = sets.read_samples(files.find(speech, "LibriSpeech", [ANNOUNCER]).values(), 11)[RATE:]
    channels = {
        "A beep first, on a telephone line": partial(_first, _tones([1400], 0.5)),
        "Ringing first, on a telephone line": partial(_first, _tones([440, 480], 2)),
        "Hold music first, on a telephone line": partial(_first, music[: 5 * RATE]),
        "An announcement first, on a telephone line": partial(_first, talker[: 2 * RATE]),
        "The GSM codec, on a telephone line": _gsm,
        "Music in the background": partial(_behind, music),
        "A talker in the background": partial(_behind, talker),
        "Rain in the background": partial(_behind, rain),
        "Mains hum": partial(_behind, _tones([60, 120, 180, 300], 1)),
        "No bass below 400 Hz": _without_bass,
        "One noisy room and microphone": _room,
    }
    return {name: partial(on_both_sides, channel) for name, channel in channels.items()}


def _tones(frequencies: list[int], seconds: float) -> np.ndarray:
    time = np.arange(seconds * RATE) / RATE
    return sum(np.sin(2 * np.pi * hertz * time) for hertz in frequencies)


def _first(sound: np.ndarray, stage: scenes.Stage) -> Channel:
    """The sound is as loud as the speech."""
    line, pause = scenes.one_line(stage), np.zeros(RATE // 4)
    return lambda samples: line(np.concatenate([sound * (samples.std() / sound.std()), pause, samples]))


def _behind(sound: np.ndarray, stage: scenes.Stage) -> Channel:
    return lambda samples: _unclipped(augment.noise(samples, RATE, stage.rng, BACKGROUND_SNR_DB, sound))


def _gsm(stage: scenes.Stage) -> Channel:
    line = scenes.one_line(stage)

    def code(samples: np.ndarray) -> Audio:
        soundfile.write(file := io.BytesIO(), line(samples).samples, TELEPHONE_RATE, "GSM610", format="WAV")
        return Audio.from_bytes(file.getvalue())

    return code


def _without_bass(stage: scenes.Stage) -> Channel:
    sections = scipy.signal.butter(8, 400, "highpass", fs=RATE, output="sos")
    return lambda samples: _unclipped(scipy.signal.sosfilt(sections, samples))


def _room(stage: scenes.Stage) -> Channel:
    room = augment.Room.draw(RATE, stage.rng, rt60=0.5, direct_db=3)

    def record(samples: np.ndarray) -> Audio:
        heard = augment.microphone(room(samples), RATE, np.random.default_rng(0))
        return _unclipped(augment.noise(heard, RATE, stage.rng, snr_db=20, slope_db=-3))

    return record


def _unclipped(samples: np.ndarray) -> Audio:
    return Audio(samples / max(abs(samples).max(), 1), RATE)
