"""Verify a voice while it is being recorded. Reads 16-bit mono samples from a pipe:

arecord -q -f S16_LE -r 16000 -t raw | python listen.py alice.voiceprint --rate 16000
"""

import argparse
import sys

import samevoice as sv

ANSWERS = {True: "same speaker", False: "someone else", None: "cannot tell"}


def show(result: sv.Result) -> None:
    print(
        f"{result.speech_seconds:5.1f} s of speech: {ANSWERS[result.accepted]} (score {result.score:.2f})", flush=True
    )


parser = argparse.ArgumentParser(description="Verify the voice in 16-bit mono samples on standard input.")
parser.add_argument("voiceprint")
parser.add_argument("--rate", type=int, default=16000)
arguments = parser.parse_args()

stream, shown_second = sv.load("general-2").stream(arguments.voiceprint, arguments.rate, encoding="pcm"), 0
while chunk := sys.stdin.buffer.read(2 * (arguments.rate // 50)):  # 20 ms
    result = stream.push(chunk)
    # A rejection is false as a condition, so ask for None.
    if result is not None and int(result.speech_seconds) > shown_second:
        show(result)
        shown_second = int(result.speech_seconds)
print("In the end:")
show(stream.finish())
