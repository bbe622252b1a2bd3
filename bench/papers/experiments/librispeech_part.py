"""The part of LibriSpeech behind the manual's figures, picked out of the whole subsets."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from samevoice import SamevoiceError, Utterance

LIST = Path(__file__).with_name("librispeech-part.txt")


def select(files: Iterable[Utterance]) -> list[Utterance]:
    """In the order of the list, since the speakers' roles are drawn by position."""
    by_name, wanted = {Path(file.audio.name).stem: file for file in files}, list(names())
    if missing := [name for name in wanted if name not in by_name]:
        raise SamevoiceError(
            f"the data lacks {len(missing):,} files of {LIST.name}, such as {missing[0]}; "
            "give LibriSpeech's dev-other, test-other and train-clean-100"
        )
    return [by_name[name] for name in wanted]


def names() -> Iterator[str]:
    for chapter, *ranges in (line.split() for line in LIST.read_text("utf-8").splitlines() if line[0] != "#"):
        for ends in (each.split("-") for each in ranges):
            yield from (f"{chapter}-{number:04}" for number in range(int(ends[0]), int(ends[-1]) + 1))
