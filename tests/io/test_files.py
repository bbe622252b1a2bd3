import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from samevoice.errors import MachineError, SamevoiceError
from samevoice.io.files import atomic_write, check_writable, locked, reading

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def test_a_full_disk_leaves_the_earlier_file(write, monkeypatch, refused):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write("out", "earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with refused(path, "free some space"), atomic_write(path) as file:
        file.write(b"later")
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS, errno.EACCES, errno.EDQUOT])
def test_a_disk_that_cannot_be_written_is_the_machines_fault(tmp_path, number):
    with pytest.raises(MachineError, match="out: cannot write"), atomic_write(tmp_path / "out"):
        raise OSError(number, os.strerror(number))


@pytest.mark.parametrize(
    ("number", "kind"),
    [
        (errno.EMFILE, MachineError),
        (errno.EIO, MachineError),
        (errno.EACCES, SamevoiceError),
        (errno.ENOENT, SamevoiceError),
    ],
)
def test_reading_tells_the_machines_faults_from_the_files(number, kind):
    with pytest.raises(SamevoiceError, match="clip") as caught, reading("clip"):
        raise OSError(number, os.strerror(number))
    assert caught.type is kind


COUNT_UP = """
import pathlib, sys
from samevoice.io.files import atomic_write, locked
for _ in range(20):
    with locked(path), atomic_write(path) as file:
        file.write(b"%d" % (int(pathlib.Path(path).read_text()) + 1))
"""


def test_a_lock_loses_no_update_among_processes_and_threads(write):
    path = write("count", "0")
    script = f"path = {str(path)!r}{COUNT_UP}"
    with ThreadPoolExecutor(6) as pool:
        jobs = [pool.submit(subprocess.check_call, [sys.executable, "-c", script]) for _ in range(3)]
        jobs += [pool.submit(exec, script, {}) for _ in range(3)]
    assert not any(job.result() for job in jobs)
    assert path.read_text() == "120"
    assert list(path.parent.iterdir()) == [path]


def test_a_lock_is_given_up_after_an_error(tmp_path):
    for _ in range(2):
        with pytest.raises(KeyError), locked(tmp_path / "new"):
            raise KeyError
    assert list(tmp_path.iterdir()) == []


def test_an_interruption_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "out") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_a_process_that_dies_leaves_the_earlier_file(write):
    path = write("out", "earlier")
    script = (
        "import os, sys; from samevoice.io.files import atomic_write\n"
        "with atomic_write(sys.argv[1]) as file: file.write(b'later'); file.flush(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert path.read_text() == "earlier"


@posix
@pytest.mark.parametrize(("private", "mode"), [(False, 0o640), (True, 0o600)])
def test_links_and_permissions(write, private, mode):
    path = write("out", "earlier")
    path.chmod(0o640)
    (link := path.with_name("link")).symlink_to(path)
    with atomic_write(link, private=private) as file:
        file.write(b"later")
    assert link.is_symlink()
    assert path.read_text() == "later"
    assert path.stat().st_mode & 0o777 == mode


@posix
def test_standard_output_is_added_to(capfd):
    os.write(1, b"first ")
    with atomic_write("/dev/stdout") as file:
        file.write(b"second")
    assert capfd.readouterr().out == "first second"


def test_a_bad_path_is_found_before_the_work(tmp_path, refused):
    with refused("absent", "folder does not exist"):
        check_writable(tmp_path / "absent" / "out")
    with refused("is a folder"):
        check_writable(tmp_path)
    check_writable(tmp_path / "out")
    assert list(tmp_path.iterdir()) == []
