"""One labelled recording of a data set."""

from dataclasses import dataclass
from typing import Literal

from samevoice.io.audio.recording import Recording
from samevoice.io.kaldi.archives import StoredFeatures
from samevoice.io.lists.text import line_error

Sex = Literal["f", "m"]

_SEXES: dict[str, Sex | None] = {
    **dict.fromkeys(["f", "female", "woman"], "f"),
    **dict.fromkeys(["m", "male", "man"], "m"),
    **dict.fromkeys(["", "-", "?", "u", "unknown", "x", "other", "na", "n/a", "nan", "none", "null"]),
}


@dataclass(frozen=True)
class Utterance:
    """Who speaks in a recording and, where known, through what and on which occasion."""

    id: str
    speaker: str
    audio: Recording | StoredFeatures
    sex: Sex | None = None
    handset: str | None = None
    session: str | None = None


def to_sex(field: str, path: object, line: int) -> Sex | None:
    """Return the sex that a field of a table names."""
    if field.casefold() not in _SEXES:
        raise line_error(path, line, f"{field!r:.60} is not a known sex; write f, m or unknown")
    return _SEXES[field.casefold()]
