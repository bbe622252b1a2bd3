"""From recordings to a voiceprint, and the checks that it is one person's and fit for use."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from samevoice.arrays import Arrays, Floats
from samevoice.errors import NoSpeechError, SamevoiceError, warn
from samevoice.features import Speech
from samevoice.features.quality import AudioQuality, quality_of
from samevoice.io.datasets.utterance import Sex
from samevoice.pipeline.model.system_model import SystemModel
from samevoice.pipeline.model.voiceprint import BranchEnrollment, Voiceprint
from samevoice.pipeline.scoring import voices
from samevoice.pipeline.scoring.candidates import Candidates, Flaw, flaws_of
from samevoice.pipeline.scoring.decision import ABSTAIN_REASONS, DIFFERENT_LLR, assess, least_speech
from samevoice.pipeline.speech_reader import SpeechReader

_SHORTEST_VOICE_SECONDS = 0.8
_MINOR_VOICE_LIKENESS, _MIXED_LIKENESS = -0.12, -0.21
"""Two parts of a recording that are less alike than this are two voices. Refusing costs more than leaving out."""
_MINOR_SHARE = 0.4
"""Of the speech. A second voice that has no more is left out, and one that has more leaves no main voice."""
_OTHER_RECORDING_LLR = -3.0
"""Recordings that are given together were meant to be of one person, so it takes firm evidence to part them."""
_INSIST = "or insist with --force (force=True)"


def enroll_recording(
    model: SystemModel, reader: SpeechReader, sex: Sex | None = None, force: bool = False
) -> tuple[Voiceprint, float]:
    """Return the voiceprint, whatever its flaws, and the seconds of another voice that were left out of it."""
    pieces, left_out = [], 0.0
    for speech in reader:
        statistics, quality = _enroll_piece(model, speech, force)
        left_out += quality_of(speech, model.front_end).speech_seconds - quality.speech_seconds
        pieces.append([BranchEnrollment(model.recipe.name, own, 0, quality) for own in statistics])
    entries = {}
    for branch, own in zip(model.branches, zip(*pieces, strict=True), strict=True):
        whole = reduce(BranchEnrollment.plus, own)
        quality = whole.quality._replace(narrow_seconds=reader.is_narrow * whole.quality.speech_seconds)
        entries[branch.fingerprint] = whole._replace(recordings=1, quality=quality)
    return Voiceprint(entries, sex), left_out


def enroll(
    model: SystemModel, readers: Sequence[SpeechReader], sex: Sex | None, earlier: Voiceprint | None, force: bool
) -> Voiceprint:
    """Leave out, with a warning, what the enrollment can do without. Refuse one that could not be trusted."""
    usable: list[tuple[str, Voiceprint]] = []
    faults, notes = [], []
    for reader in readers:
        try:
            person, left_out = enroll_recording(model, reader, sex, force)
            usable.append((reader.name, person if force else _require_clean(model, reader.name, person)))
        except (NoSpeechError, _FlawedError) as fault:
            faults.append(fault)
            continue
        notes += [f"{reader.name}: left out {left_out:.1f} s that sound like another voice"] * (left_out > 0)
    if not usable:
        raise faults[0]
    names = ", ".join(name for name, _ in usable)
    kept = [person for _, person in usable] if force else _of_one_person(model, usable, notes)
    person = reduce(Voiceprint.merged, kept)
    if earlier:
        person, added = earlier.merged(person), person
        if not force:
            require_one_person(model, earlier, added, names)
    calibration = model.calibrations.get(model.scoring_options({}).key)
    if calibration and not force and person.speech_seconds < (least := least_speech(calibration)[0]) - 1e-4:
        raise (
            faults[0]
            if faults
            else SamevoiceError(
                f"{names}: has only {person.speech_seconds:.2f} s of speech, and {least:.2g} s is the least for a "
                f"voiceprint; give more, {_INSIST}"
            )
        )
    for note in (*(f"left out {fault}" for fault in faults), *notes):
        warn(note)
    return person


def require_one_person(model: SystemModel, earlier: Voiceprint, added: Voiceprint, name: str) -> None:
    if (llr := _llr(model, earlier, added)) <= DIFFERENT_LLR:
        raise SamevoiceError(
            f"{name}: sounds like another person than {earlier.name} (LLR {llr:.1f}), so nothing was added; "
            "check the files, or insist with --force (enroll's add_to with force=True)"
        )


class _FlawedError(SamevoiceError):
    """A recording with speech that is not fit to be enrolled."""


def _require_clean(model: SystemModel, name: str, person: Voiceprint) -> Voiceprint:
    flaws = flaws_of(person.entries_for(model)[0].quality, is_enrollment=True) * bool(model.calibrations)
    for code in ("mixed_enrollment", "clipped_enrollment"):
        if flaws & Flaw[code.upper()]:
            raise _FlawedError(f"{name}: {ABSTAIN_REASONS[code].removeprefix('the enrollment ')}, {_INSIST}")
    return person


def _of_one_person(model: SystemModel, named: list[tuple[str, Voiceprint]], notes: list[str]) -> list[Voiceprint]:
    """Hold each recording against the longer ones that were kept."""
    (first, so_far), *others = sorted(named, key=lambda each: -each[1].speech_seconds)
    strays = []
    for name, person in others:
        if _llr(model, so_far, person) < _OTHER_RECORDING_LLR:
            strays.append((name, person))
        else:
            so_far = so_far.merged(person)
    if sum(person.speech_seconds for _, person in strays) > _MINOR_SHARE * sum(
        each.speech_seconds for _, each in named
    ):
        raise SamevoiceError(f"{strays[0][0]}: sounds like another person than {first}; check the files, {_INSIST}")
    notes += [f"left out {name}: it sounds like another person than {first}" for name, _ in strays]
    return [person for name, person in named if (name, person) not in strays]


def _llr(model: SystemModel, enrolled: Voiceprint, test: Voiceprint) -> float:
    """0 unless the system is calibrated, and can take a voiceprint as a test."""
    if (key := model.scoring_options({}).key) not in model.calibrations:
        return 0
    if (row := (candidates := Candidates(model, [enrolled], key)).row_of(test)) is None:
        return 0
    scores = (
        candidates.score(row[None]).pick(0).with_flaws(test.entries_for(model)[0].quality._replace(mixed_seconds=0))
    )
    llrs, _ = assess(candidates.calibration, scores)
    return 0 if llrs is None else float(llrs[0])


def statistics_of(model: SystemModel, frames: Floats) -> list[Arrays]:
    """For each branch."""
    return [each.scorer.enroll(frames[:, model.front_ends.columns(each.front_end)]) for each in model.branches]


def _enroll_piece(model: SystemModel, speech: Speech, force: bool) -> tuple[list[Arrays], AudioQuality]:
    quality, scorer = quality_of(speech, model.front_end), model.separator
    if force or not (scorer and model.recipe.guards.main_voice):
        return statistics_of(model, speech.frames), quality
    rows = scorer.statistics(speech.frames, scorer.window_frames)
    sides, whole = voices.two_voices(scorer, rows), [{"statistics": rows.sum(axis=0)}]
    sums = np.array([sides, ~sides] if sides.mean() > 0.5 else [~sides, sides], np.float32) @ rows
    minor = float(sums[1, 0] / sums[:, 0].sum())
    if minor * quality.speech_seconds < _SHORTEST_VOICE_SECONDS:
        return whole, quality
    alike = voices.likeness(model, sums)[0, 1]
    if minor <= _MINOR_SHARE and alike < _MINOR_VOICE_LIKENESS:
        return [{"statistics": sums[0]}], AudioQuality(*((1 - minor) * seconds for seconds in quality))
    return whole, quality._replace(mixed_seconds=quality.speech_seconds * bool(alike < _MIXED_LIKENESS))
