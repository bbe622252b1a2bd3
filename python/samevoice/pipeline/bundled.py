"""The systems that come with the package, and the choice between them."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Unpack

from samevoice.errors import SamevoiceError
from samevoice.features.bandwidth import BandMeter
from samevoice.io.audio.audio import AudioSource, Recording, as_recording
from samevoice.pipeline.model.recipe import recipe_names
from samevoice.pipeline.model.storage import load_system
from samevoice.pipeline.model.voiceprint import Voiceprint, VoiceprintSource, as_voiceprint
from samevoice.pipeline.options import DecisionOptions
from samevoice.pipeline.scoring import identify as identification
from samevoice.pipeline.scoring.decision import Result, Rule
from samevoice.pipeline.scoring.identify import Identification, People
from samevoice.pipeline.scoring.track import Track
from samevoice.pipeline.speech_reader import hear_each
from samevoice.pipeline.system import System, as_recordings

TELEPHONE, WIDEBAND = "telephone-1", "wideband-1"
BUNDLED = (TELEPHONE, WIDEBAND)
_FOLDER = Path(__file__).parents[1] / "systems"
_WIDEBAND_RATE = 16000


def load(source: str | os.PathLike[str]) -> System:
    """Open a bundled system by its name, or a saved one by its path."""
    if source in BUNDLED:
        return _bundled(source)
    if not Path(source).exists():
        cause = "is a recipe, which needs training" if source in recipe_names() else "no such file"
        raise SamevoiceError(f"{source}: {cause}; name a saved system, {TELEPHONE} or {WIDEBAND}")
    return System(load_system(source, os.fspath(source)))


def compare(
    first: AudioSource, second: AudioSource, *, two_speaker: bool = False, **options: Unpack[DecisionOptions]
) -> Result:
    """Are these the same person? The first recording is the enrollment."""
    recordings = as_recording(first), as_recording(second)
    return system_for(recordings).compare(*recordings, two_speaker=two_speaker, **options)


def enroll(audio: AudioSource | Iterable[AudioSource]) -> Voiceprint:
    """Make a voiceprint for the telephone system and, from the recordings that suit it, for the wideband one."""
    recordings = as_recordings(audio)
    entries = dict(_bundled(TELEPHONE).enroll(recordings).entries)
    if wide := list(filter(_is_wideband, recordings)):
        entries |= _bundled(WIDEBAND).enroll(wide).entries
    return Voiceprint(entries)


def verify(
    person: VoiceprintSource, audio: AudioSource, *, two_speaker: bool = False, **options: Unpack[DecisionOptions]
) -> Result:
    """Is this the enrolled person? With `two_speaker`, they may be one of two people."""
    person, recording = as_voiceprint(person), as_recording(audio)
    return system_for([recording], person).verify(person, recording, two_speaker=two_speaker, **options)


def track(person: VoiceprintSource, audio: AudioSource, **options: Unpack[DecisionOptions]) -> Track:
    """When does the enrolled person speak, among any number of others?"""
    person, recording = as_voiceprint(person), as_recording(audio)
    return system_for([recording], person).track(person, recording, **options)


def identify(
    people: People, audio: AudioSource, *, two_speaker: bool = False, **options: Unpack[DecisionOptions]
) -> Identification:
    """Which of these people is it, if any? Each is judged by the system that suits their voiceprint."""
    rule, recording, known = Rule(options), as_recording(audio), identification.as_people(people)
    is_wide, candidates = _is_wideband(recording), []
    for group in identification.in_groups(known):
        chosen = {name: _choose(is_wide, person) for name, person in group.items()}
        for system in dict.fromkeys(chosen.values()):
            own = {name: person for name, person in group.items() if chosen[name] is system}
            hearings = hear_each(recording, system.recipe.front_end)
            method = system._parts.method(options, two_speaker)
            candidates += identification.judge(system._parts, method, rule, own, hearings, len(known))
    return identification.conclude(candidates)


def system_for(recordings: Sequence[Recording], person: Voiceprint | None = None) -> System:
    """The wideband system if all the speech reaches above the telephone band, else the telephone system."""
    return _choose(all(map(_is_wideband, recordings)), person)


def _choose(is_wide: bool, person: Voiceprint | None) -> System:
    if person is None:
        return _bundled(WIDEBAND if is_wide else TELEPHONE)
    entry = person.entries.get(_bundled(WIDEBAND).fingerprint) if is_wide else None
    # Much more speech outweighs a wider band.
    has_enough = entry and entry.speech_seconds >= min(person.speech_seconds / 4, 10)
    return _bundled(WIDEBAND if has_enough else TELEPHONE)


def _is_wideband(recording: Recording) -> bool:
    if recording.rate < _WIDEBAND_RATE:
        return False
    meters = []
    for voice in recording.distinct_channels():
        meters.append(BandMeter(_WIDEBAND_RATE))
        for block in voice.blocks(_WIDEBAND_RATE):
            meters[-1].push(block)
            if meters[-1].is_settled:
                break
    return not any(meter.is_narrow for meter in meters)


@cache
def _bundled(name: str) -> System:
    return System(load_system(_FOLDER / f"{name}.system", name))
