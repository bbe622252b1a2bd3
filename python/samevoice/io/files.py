"""Reading and writing files, so that a failure has a plain message and never leaves half a file behind."""

import errno
import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from samevoice.errors import MachineError, SamevoiceError

MAX_STREAM_BYTES = 2**32
"""A pipe or file object may be readable only once, so its content is kept in memory."""

read_watchers: list[Callable[[object], None]] = []
"""Each is told of every file that is about to be read, on any thread, and may raise to stop the job."""

_MACHINE_FAULTS = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN, errno.ENOSPC, errno.EIO, errno.ESTALE)


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only if the block ends without an error.

    A `private` file is readable by its owner alone. A symbolic link keeps pointing at the new
    file. Devices and pipes cannot be replaced, so they are written directly.
    """
    file: BinaryIO
    with _explained(path):
        status, direct = _destination(path)
        if direct is not None:
            with open(direct, "wb", closefd=not isinstance(direct, int)) as file:
                yield file
            return
        with _temporary_beside(target := Path(path).resolve(), private) as (temporary, file):
            if status and not private:
                temporary.chmod(stat.S_IMODE(status.st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
            file.close()
            temporary.replace(target)


def check_writable(path: str | os.PathLike[str]) -> bool:
    """Raise now what `atomic_write` would raise at the end of a long job. Return whether it would replace a file."""
    with _explained(path):
        status, direct = _destination(path)
        if direct is not None:
            return False
        with _temporary_beside(Path(path).resolve(), private=True):
            return status is not None


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Let one process or thread at a time read, change and write this file. It is not reentrant."""
    from filelock import FileLock  # few runs need it, and start-up time counts

    check_writable(path)
    target = Path(path).resolve()
    marker = target.with_name(f".{target.name}.lock")  # the file itself is replaced, and its lock would go with it
    with _explained(path), FileLock(marker):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and there filelock removes it
                marker.unlink()  # those who wait notice that it has gone, and make another


@contextmanager
def _explained(path: object) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise MachineError(f"{path}: cannot write, as its folder does not exist; create it") from error
    except OSError as error:
        cure = "free some space" if error.errno == errno.ENOSPC else "choose another path"
        raise MachineError(f"{path}: cannot write ({error.strerror or error}); {cure}") from error


def _destination(path: str | os.PathLike[str]) -> tuple[os.stat_result | None, int | Path | None]:
    """Return the status of any file that is there and, if it cannot be replaced, what to write directly."""
    try:
        status = Path(path).stat()
    except FileNotFoundError:
        return None, None
    for descriptor in (1, 2):  # opening /dev/stdout anew would empty the file that a shell's >> appends to
        with suppress(OSError):  # it may be closed
            if os.path.samestat(status, os.fstat(descriptor)):
                return status, descriptor
    if stat.S_ISDIR(status.st_mode):
        raise SamevoiceError(f"{path}: is a folder; name a file to write")
    if not os.access(path, os.W_OK):  # a rename would get past the protection that the owner asked for
        raise MachineError(f"{path}: is read-only; make it writable or choose another path")
    return status, None if stat.S_ISREG(status.st_mode) else Path(path)


@contextmanager
def _temporary_beside(target: Path, private: bool) -> Iterator[tuple[Path, BinaryIO]]:
    temporary = target.with_name(f".samevoice-{os.urandom(8).hex()}.tmp")
    mode = 0o600 if private else 0o666
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield temporary, file
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def reading(name: object, path: object = None) -> Iterator[None]:
    """Turn an `OSError` in the block into a message about the file of this name. Give `path` if the name is none."""
    for watch in read_watchers:
        watch(path or name)
    try:
        yield
    except FileNotFoundError as error:
        raise SamevoiceError(f"{name}: no such file; check the path") from error
    except IsADirectoryError as error:
        raise SamevoiceError(f"{name}: is a folder; name a file") from error
    except OSError as error:
        cause = f"{name}: cannot read ({error.strerror or error})"
        if error.errno in _MACHINE_FAULTS:
            raise MachineError(f"{cause}; check the machine's disks and limits") from error
        raise SamevoiceError(f"{cause}; check the path and its permissions") from error


def read_bounded(stream: IO[bytes], name: object) -> bytes:
    """Return the rest of a stream that might never end."""
    content = io.BytesIO()
    with reading(name):
        while piece := stream.read(2**20):
            content.write(piece)
            if content.tell() > MAX_STREAM_BYTES:
                raise SamevoiceError(f"{name}: is over {MAX_STREAM_BYTES:,} bytes; save it and pass the path")
    return content.getvalue()


def file_identity(path: str | os.PathLike[str]) -> tuple[object, ...] | None:
    """Return what changes when a file does, or None unless it is a regular file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError, ValueError:
        return None
    # A copy can bring its modification time along, but not its inode or the time of the inode's last change.
    identity = os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns
    return identity if stat.S_ISREG(status.st_mode) else None
