"""A newcomer's first guesses, each of which must be told what to call instead."""

from pathlib import Path

import pytest

import samevoice as sv
import voices

RELEASED = Path(__file__).with_name("released") / "version-2"


@pytest.mark.parametrize(
    ("guess", "cure"),
    [
        (lambda: sv.Voiceprint("alice.voiceprint"), "Voiceprint.load"),
        (lambda: sv.Voiceprint.load(RELEASED / "people.db"), "is a gallery"),
        (lambda: sv.verify((RELEASED / "bundled.voiceprint").read_bytes(), voices.audio(1)), "Voiceprint.from_bytes"),
        (lambda: sv.Audio.from_bytes(b"\xff" * 8000), "give their rate and encoding"),
        (lambda: sv.Dataset("corpus"), "Dataset.read"),
        (lambda: sv.make_trials(voices.audio(1)), r"Utterance\(id, speaker, audio\)"),
    ],
)
def test_a_wrong_guess_is_told_the_cure(guess, cure):
    with pytest.raises(sv.SamevoiceError, match=cure):
        guess()
