"""Writing a file so that a failure never leaves half of it behind."""

import errno
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from samevoice.errors import SamevoiceError


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only if the block ends without an error.

    A `private` file is readable by its owner alone. A symbolic link keeps pointing at the new
    file. Devices and pipes cannot be replaced, so they are written directly.
    """
    path = Path(path)
    with _explained(path):
        status = _status_of_writable(path)
        if (stream := _standard_stream(status)) is not None:
            # Opening /dev/stdout anew would empty the file that a shell's >> appends to.
            with os.fdopen(os.dup(stream), "wb") as file:
                yield file
        elif _is_special(status):
            with path.open("wb") as file:
                yield file
        else:
            target = path.resolve()
            with _temporary_beside(target, private) as (temporary, file):
                if status and not private:
                    temporary.chmod(stat.S_IMODE(status.st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
                file.close()
                temporary.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now what `atomic_write` would raise at the end of a long job. Changes nothing."""
    path = Path(path)
    with _explained(path):
        status = _status_of_writable(path)
        if _standard_stream(status) is None and not _is_special(status):
            with _temporary_beside(path.resolve(), private=True):
                pass


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise SamevoiceError(f"{path}: cannot write, as its folder does not exist; create it") from error
    except OSError as error:
        cure = "free some space" if error.errno == errno.ENOSPC else "choose another path"
        raise SamevoiceError(f"{path}: cannot write ({error.strerror or error}); {cure}") from error


def _status_of_writable(path: Path) -> os.stat_result | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(status.st_mode):
        raise SamevoiceError(f"{path}: is a folder; name a file to write")
    if not os.access(path, os.W_OK) and _standard_stream(status) is None:
        # A rename would get past the protection that the owner asked for.
        raise SamevoiceError(f"{path}: is read-only; make it writable or choose another path")
    return status


def _is_special(status: os.stat_result | None) -> bool:
    return status is not None and not stat.S_ISREG(status.st_mode)


def _standard_stream(status: os.stat_result | None) -> int | None:
    """Return the descriptor of standard output or error, if it is this very file."""
    for descriptor in (1, 2):
        with suppress(OSError):  # it may be closed
            if status and os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def _temporary_beside(target: Path, private: bool) -> Iterator[tuple[Path, BinaryIO]]:
    temporary = target.with_name(f".samevoice-{os.urandom(8).hex()}.tmp")
    mode = 0o600 if private else 0o666
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield temporary, file
    finally:
        temporary.unlink(missing_ok=True)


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
