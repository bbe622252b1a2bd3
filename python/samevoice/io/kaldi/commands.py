"""Shell commands that a Kaldi script file gives in place of a file."""

import os
import threading
from dataclasses import dataclass
from pathlib import Path

from samevoice.errors import SamevoiceError
from samevoice.io.audio.audio import OpenedOnUse
from samevoice.io.files import read_bounded, reading

# The segments of a recording come in a row, and each is read more than once. Keeping each thread's
# last output saves those runs without holding a corpus in memory.
_last = threading.local()


@dataclass(frozen=True)
class Command:
    """A command that the user has allowed, and the folder to run it in."""

    text: str
    folder: Path
    name: str

    def output(self) -> bytes:
        """Run it, and return what it writes."""
        if getattr(_last, "command", None) is not self:
            _last.command = _last.output = None
            _last.output = self._run()
            _last.command = self
        output: bytes = _last.output
        return output

    def _run(self) -> bytes:
        import subprocess  # few runs need these, and start-up time counts
        import tempfile

        with (
            reading(self.name),
            tempfile.TemporaryFile() as messages,
            subprocess.Popen(
                self.text,
                shell=True,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=messages,
            ) as process,
        ):
            assert process.stdout
            output = read_bounded(process.stdout, self.name)
            if process.wait() == 0 and output:
                return output
            messages.seek(max(messages.seek(0, os.SEEK_END) - 300, 0))
            last_words = messages.read().decode(errors="replace").strip().splitlines()[-1:]
        cause = f"failed with status {process.returncode}" if process.returncode else "wrote nothing"
        quote = "".join(f" ({line!r})" for line in last_words)
        raise SamevoiceError(f"{self.name}: the command {cause}{quote}; try it in a shell, in {self.folder}")


@dataclass(frozen=True)
class CommandAudio(OpenedOnUse):
    """One channel (from 0) or all of what a command writes, from `start` to `end` seconds."""

    command: Command
    channel: int | None = None
    start: float = 0.0
    end: float | None = None

    @property
    def name(self) -> str:
        return self.command.name

    def _source(self) -> bytes:
        return self.command.output()
