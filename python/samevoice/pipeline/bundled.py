"""The systems that come with the package, and the choice among them."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, cast

from samevoice.errors import SamevoiceError
from samevoice.features.quality import BandMeter
from samevoice.io.audio.audio import AudioSource
from samevoice.io.audio.recording import Recording
from samevoice.pipeline.model.recipe import recipe_names
from samevoice.pipeline.model.storage import BUNDLED, GENERAL, TELEPHONE, WIDEBAND, load_bundled, load_system
from samevoice.pipeline.model.system_model import SystemModel
from samevoice.pipeline.model.voiceprint import Voiceprint, VoiceprintSource, as_voiceprint
from samevoice.pipeline.options import DecisionOptions
from samevoice.pipeline.scoring import identify as identification
from samevoice.pipeline.scoring.decision import Result
from samevoice.pipeline.scoring.track import Track
from samevoice.pipeline.system import Phrases, System, as_recordings

if TYPE_CHECKING:
    from samevoice.pipeline.scoring.diarize import Diarization

_WIDEBAND_RATE = 16000


def load(source: str | os.PathLike[str]) -> System:
    """Open a bundled system by its name, a saved one by its path, or a published network.

    That is a .onnx file, "hf://owner/repository/file.onnx", or a .toml recipe that names one.
    """
    if source in BUNDLED:
        return _bundled(source)
    if (name := os.fspath(source)).startswith("hf://") or name.lower().endswith((".onnx", ".toml")):
        from samevoice.pipeline.model.published import load_published

        return System(load_published(name))
    if not Path(source).exists():
        cause = "is a recipe, which needs training" if source in recipe_names() else "no such file"
        raise SamevoiceError(f"{source}: {cause}; name a saved system, or one of {', '.join(BUNDLED)}")
    return System(load_system(source, name))


def compare(
    first: AudioSource, second: Phrases, *, two_speaker: bool = False, **options: Unpack[DecisionOptions]
) -> Result:
    """Are these the same person? The first recording is the enrollment."""
    return load(GENERAL).compare(first, second, two_speaker=two_speaker, **options)


def enroll(audio: Phrases, *, add_to: VoiceprintSource | None = None, force: bool = False) -> Voiceprint:
    """Make a voiceprint from recordings of one person, or add them to that person's. See `System.enroll`."""
    if add_to is None or not _is_from_an_earlier_system(person := as_voiceprint(add_to)):
        return load(GENERAL).enroll(audio, add_to=None if add_to is None else person, force=force)
    recordings = as_recordings(audio)
    person = (
        load(TELEPHONE).enroll(recordings, add_to=person, force=force)
        if person.suits(load_bundled(TELEPHONE))
        else person
    )
    if person.suits(load_bundled(WIDEBAND)):
        wide = [each for each in recordings if _is_wideband([each]) or not person.suits(load_bundled(TELEPHONE))]
        person = load(WIDEBAND).enroll(wide, add_to=person, force=force) if wide else person
    return person


def verify(
    person: VoiceprintSource, audio: Phrases, *, two_speaker: bool = False, **options: Unpack[DecisionOptions]
) -> Result:
    """Is this the enrolled person? Several phrases are pooled. With `two_speaker`, they may be one of two people."""
    person, phrases = as_voiceprint(person), as_recordings(audio)
    system = load(_choose(partial(_is_wideband, phrases), person))
    return system.verify(person, phrases, two_speaker=two_speaker, **options)


def track(person: VoiceprintSource, audio: AudioSource, **options: Unpack[DecisionOptions]) -> Track:
    """When does the enrolled person speak, among any number of others?"""
    person, recordings = as_voiceprint(person), as_recordings([audio])
    return load(_choose(partial(_is_wideband, recordings), person)).track(person, *recordings, **options)


def identify(
    people: identification.People, audio: Phrases, *, two_speaker: bool = False, **options: Unpack[DecisionOptions]
) -> identification.Identification:
    """Which of these people is it, if any? Each is judged by the system that suits their voiceprint."""
    if search := getattr(people, "identify", None):  # A gallery need not score everybody.
        return cast(identification.Identification, search(audio, two_speaker=two_speaker, **options))
    phrases, known = as_recordings(audio), identification.as_people(people)
    return identification.identify(chooser(phrases), known.items(), len(known), phrases, two_speaker, options)


def diarize(
    audio: AudioSource,
    *,
    speakers: int | None = None,
    people: identification.People | None = None,
    threshold: float | None = None,
    false_accept: float | None = None,
) -> "Diarization":
    """Who spoke when? See `System.diarize`."""
    from samevoice.pipeline.scoring import diarize

    name = None if people is None else diarize.namer(partial(identify, people), false_accept)
    return diarize.diarize(load_bundled(GENERAL), as_recordings([audio])[0], speakers, threshold, name)


def cluster(
    recordings: Iterable[AudioSource], *, speakers: int | None = None, threshold: float | None = None
) -> list[int]:
    """Group recordings of one person each by speaker: a number from 0 for each. See `System.cluster`."""
    return load(GENERAL).cluster(recordings, speakers=speakers, threshold=threshold)


def chooser(phrases: Sequence[Recording]) -> Callable[[Voiceprint], SystemModel]:
    """Gives the system that judges a person on this test."""
    is_wide = cache(partial(_is_wideband, phrases))
    return lambda person: load_bundled(_choose(is_wide, person))


def _is_from_an_earlier_system(person: Voiceprint) -> bool:
    return not person.suits(load_bundled(GENERAL)) and any(person.suits(load_bundled(name)) for name in BUNDLED)


def _choose(is_wide: Callable[[], bool], person: Voiceprint) -> str:
    """A voiceprint that `general-2` did not make goes to the one of the two earlier systems that suits the audio."""
    if not _is_from_an_earlier_system(person):
        return GENERAL
    if not person.suits(load_bundled(TELEPHONE)):
        return WIDEBAND
    entry = person.entries.get(load_bundled(WIDEBAND).branches[0].fingerprint)
    # Much more speech outweighs a wider band.
    has_enough = entry and entry.quality.speech_seconds >= min(person.speech_seconds / 4, 10)
    return WIDEBAND if has_enough and is_wide() else TELEPHONE


def _is_wideband(recordings: Sequence[Recording]) -> bool:
    for channel in (channel for recording in recordings for channel in recording.distinct_channels()):
        meter = BandMeter(_WIDEBAND_RATE)
        for block in channel.blocks(_WIDEBAND_RATE):
            meter.push(block)
            if meter.is_settled:
                break
        if channel.rate < _WIDEBAND_RATE or meter.is_narrow:
            return False
    return True


@cache
def _bundled(name: str) -> System:
    return System(load_bundled(name))
