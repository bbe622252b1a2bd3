"""The one wording for a file that the operating system will not let us read."""

from collections.abc import Iterator
from contextlib import contextmanager

from samevoice.errors import SamevoiceError


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn an `OSError` in the block into a message about the file of this name."""
    try:
        yield
    except FileNotFoundError as error:
        raise SamevoiceError(f"{name}: no such file; check the path") from error
    except IsADirectoryError as error:
        raise SamevoiceError(f"{name}: is a folder; name a file") from error
    except OSError as error:
        raise SamevoiceError(
            f"{name}: cannot read ({error.strerror or error}); check the path and its permissions"
        ) from error
