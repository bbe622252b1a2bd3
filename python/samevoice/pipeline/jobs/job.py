"""What all long jobs share: options, a scratch folder, an executor, progress and bad files."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Self

from samevoice.errors import MachineError, SamevoiceError, warn
from samevoice.features import FrontEnd
from samevoice.io.audio.recording import Recording
from samevoice.io.datasets.dataset import Dataset, DatasetSource, Utterance, as_dataset
from samevoice.io.kaldi.scp import CommandAudio
from samevoice.pipeline import cancellation
from samevoice.pipeline.jobs.executors import Cluster, Executor, Threads, limit_blas
from samevoice.pipeline.options import JobOptions, require_known
from samevoice.pipeline.speech_reader import require_rate

_FEWEST_SHARDS = 32


class Job:
    """Use it in a `with` block, which removes the scratch files."""

    def __init__(self, options: JobOptions) -> None:
        require_known(options, JobOptions)
        self._options = options
        self.cache = Path(cache).absolute() if (cache := options.get("cache")) else None
        self.skip_bad = options.get("skip_bad", False)
        self.report = options.get("progress") or (lambda stage, share: None)
        self.is_local = options.get("scheduler") is None
        self._skipped: set[str] = set()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            try:
                if self.cache:
                    self.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.scratch = Path(tempfile.mkdtemp(prefix="samevoice-", dir=self.cache))
            except OSError as error:
                folder = self.cache or tempfile.gettempdir()
                raise SamevoiceError(f"{folder}: cannot write ({error.strerror}); choose another cache") from error
            clean_up = partial(shutil.rmtree, self.scratch, ignore_errors=True)
            stack.callback(clean_up)
            scheduler = self._options.get("scheduler")
            self._executor: Executor = Threads() if scheduler is None else Cluster(scheduler)
            stack.callback(self._executor.close, clean_up)
            stack.enter_context(limit_blas())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: object) -> None:
        self._stack.close()

    def map[Item, Outcome](
        self, task: Callable[[Item], Outcome], items: Sequence[Item], stage: str = "", most_at_once: int = 1 << 30
    ) -> Iterator[Outcome]:
        """Yield the task's outcome for each item, in order."""
        outcomes = self._stack.enter_context(closing(self._executor.map(task, items, most_at_once)))
        for done, outcome in enumerate(outcomes, 1):
            if stage:
                self.report(stage, done / len(items))
            yield outcome

    def map_utterances(
        self,
        read: Callable[[Utterance], Any],
        items: Sequence[tuple[Utterance, *tuple[Any, ...]]],
        stage: str = "",
        finish: Callable[[list[Any]], Any] = list,
        largest_shard: int = 128,
    ) -> Iterator[Any]:
        """Read the utterance that each item begins with, in shards, and report those that are left out.

        For each shard, yield what `finish` makes of its (item, outcome) pairs, on the machine that read them.
        """
        task = partial(_read_shard, read, finish, self.skip_bad)
        for finished, failures in self.map(task, shards(items, largest_shard), stage):
            for utterance_id, error in failures:
                self.leave_out(utterance_id, error)
            yield from finished

    def dataset(self, source: DatasetSource) -> Dataset:
        return as_dataset(source, allow_commands=self._options.get("allow_commands", False))

    def readable(self, utterances: Sequence[Utterance], front_end: FrontEnd, name: str) -> list[Utterance]:
        """Look at every file's header, so that a bad one is named before hours are spent on the rest."""
        kept = []
        for utterance in utterances:
            if error := run_or_skip(partial(_check, front_end), utterance, self.skip_bad):
                self.leave_out(utterance.id, error)
            else:
                kept.append(utterance)
        if not kept:
            raise SamevoiceError(f"{name}: has no recording that can be used")
        return kept

    def leave_out(self, utterance_id: str, error: SamevoiceError) -> None:
        """Tell the user, once, of a recording that `run_or_skip` gave up on."""
        if (message := f"left out {utterance_id}: {error}") not in self._skipped:
            self._skipped.add(message)
            warn(message)


def run_or_skip[Item, Outcome](task: Callable[[Item], Outcome], item: Item, skip_bad: bool) -> Outcome | SamevoiceError:
    """With `skip_bad`, a bad recording's error is the outcome. A fault of the machine always stops the run."""
    cancellation.check()
    try:
        return task(item)
    except MachineError:
        raise
    except SamevoiceError as error:
        if not skip_bad:
            raise type(error)(f"{error} (or pass --skip-bad)") from error
        return type(error)(str(error))  # without its traceback, which holds on to the audio


def shards[Value](items: Sequence[Value], largest: int = 128) -> list[Sequence[Value]]:
    """Cut work into parts. The cuts do not depend on the machine, so neither does the order of sums."""
    size = min(max(-(-len(items) // _FEWEST_SHARDS), 1), largest)
    return [items[first : first + size] for first in range(0, len(items), size)]


def _read_shard[Outcome, Value](
    read: Callable[[Utterance], Outcome], finish: Callable[[list[Any]], Value], skip_bad: bool, items: Sequence[Any]
) -> tuple[list[Value], list[tuple[str, SamevoiceError]]]:
    outcomes = [(item, run_or_skip(read, item[0], skip_bad)) for item in items]
    kept = [(item, outcome) for item, outcome in outcomes if not isinstance(outcome, SamevoiceError)]
    failures = [(item[0].id, outcome) for item, outcome in outcomes if isinstance(outcome, SamevoiceError)]
    return [finish(kept)] if kept else [], failures


def _check(front_end: FrontEnd, utterance: Utterance) -> None:
    audio = utterance.audio
    if isinstance(audio, CommandAudio):
        return  # A look at its header would run it twice.
    audio.check()
    if isinstance(audio, Recording):
        require_rate(audio.name, audio.rate, front_end)
