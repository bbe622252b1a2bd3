"""What all readers need from the operating system, with one wording for its refusals."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from samevoice.errors import SamevoiceError

MAX_STREAM_BYTES = 2**32
"""A pipe or file object may be readable only once, so its content is kept in memory."""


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


def read_bounded(stream: IO[bytes], name: object) -> bytes:
    """Return the rest of a stream that might never end."""
    content = io.BytesIO()
    with reading(name):
        while piece := stream.read(2**20):
            content.write(piece)
            if content.tell() > MAX_STREAM_BYTES:
                raise SamevoiceError(f"{name}: is over {MAX_STREAM_BYTES:,} bytes; save it and pass the path")
    return content.getvalue()


def file_identity(path: str | os.PathLike[str]) -> tuple[str, int, int] | None:
    """Return what changes when a file does, or None unless it is a regular file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return (os.path.realpath(path), status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None
