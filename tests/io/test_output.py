import errno
import os
import subprocess
import sys

import pytest

from samevoice.io.files import atomic_write, check_writable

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
