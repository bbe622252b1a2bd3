"""What goes wrong with a user's input. Each message is one line: the source, the cause, the cure."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class SamevoiceError(ValueError):
    """Something that the user gave cannot be used."""


class NoSpeechError(SamevoiceError):
    """A recording holds no speech."""


class MachineError(SamevoiceError):
    """The machine failed, as with a full disk. No recording is to blame, so leaving one out is no cure."""


class OutsideFileError(SamevoiceError):
    """A saved system is sound, but a file that it names cannot be used."""


class SamevoiceWarning(UserWarning):
    """The job went on, but the user should know how."""


def warn(message: str) -> None:
    warnings.warn(message, SamevoiceWarning, stacklevel=3)


def require_range(name: str, value: float, lowest: float, highest: float = float("inf")) -> None:
    """Refuse a setting outside these bounds, or NaN."""
    if not lowest <= value <= highest:
        bounds = f"at least {lowest:g}" if highest == float("inf") else f"between {lowest:g} and {highest:g}"
        raise SamevoiceError(f"{name} must be {bounds}, not {value}")


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file, or of whatever else is to blame, before the message of an error within."""
    try:
        yield
    except SamevoiceError as error:
        raise type(error)(f"{source}: {error}") from error
