"""What all long jobs share: options, a scratch folder, an executor, progress and bad files."""

import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from samevoice.errors import SamevoiceError, SamevoiceWarning
from samevoice.features import FrontEnd
from samevoice.io.audio.recording import Recording
from samevoice.io.datasets.dataset import Dataset, DatasetSource, Utterance, as_dataset
from samevoice.io.kaldi.scp import CommandAudio
from samevoice.pipeline import cancellation
from samevoice.pipeline.jobs.executors import Cluster, Executor, Item, Outcome, Threads, limit_blas
from samevoice.pipeline.options import JobOptions, require_known
from samevoice.pipeline.speech_reader import require_rate

Value = TypeVar("Value")

_FEWEST_SHARDS = 32


class Job:
    """Use it in a `with` block, which removes the scratch files."""

    def __init__(self, options: JobOptions) -> None:
        require_known(options, JobOptions)
        self._options = options
        self.cache = Path(cache).absolute() if (cache := options.get("cache")) else None
        self.skip_bad = options.get("skip_bad", False)
        self.report = options.get("progress") or (lambda stage, share: None)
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

    def map(
        self, task: Callable[[Item], Outcome], items: Sequence[Item], stage: str = "", most_at_once: int = 1 << 30
    ) -> Iterator[Outcome]:
        """Yield the task's outcome for each item, in order."""
        outcomes = self._stack.enter_context(closing(self._executor.map(task, items, most_at_once)))
        for done, outcome in enumerate(outcomes, 1):
            if stage:
                self.report(stage, done / len(items))
            yield outcome

    def dataset(self, source: DatasetSource) -> Dataset:
        return as_dataset(source, allow_commands=self._options.get("allow_commands", False))

    def readable(self, utterances: Sequence[Utterance], front_end: FrontEnd, name: str) -> list[Utterance]:
        """Look at every file's header, so that a bad one is named before hours are spent on the rest."""
        kept = []
        for utterance in utterances:
            if error := attempt(partial(_check, front_end), utterance, self.skip_bad):
                self.leave_out(utterance.id, error)
            else:
                kept.append(utterance)
        if not kept:
            raise SamevoiceError(f"{name}: has no recording that can be used")
        return kept

    def leave_out(self, utterance_id: str, error: SamevoiceError) -> None:
        """Tell the user, once, of a recording that `attempt` gave up on."""
        if (message := f"left out {utterance_id}: {error}") not in self._skipped:
            self._skipped.add(message)
            tell(message)


def attempt(task: Callable[[Item], Outcome], item: Item, skip_bad: bool) -> Outcome | SamevoiceError:
    """With `skip_bad`, a bad recording's error is the outcome."""
    cancellation.check()
    try:
        return task(item)
    except SamevoiceError as error:
        if not skip_bad:
            raise type(error)(f"{error} (or pass --skip-bad)") from error
        return type(error)(str(error))  # without its traceback, which holds on to the audio


def shards(items: Sequence[Value], largest: int = 128) -> list[Sequence[Value]]:
    """Cut work into parts. The cuts do not depend on the machine, so neither does the order of sums."""
    size = min(max(-(-len(items) // _FEWEST_SHARDS), 1), largest)
    return [items[first : first + size] for first in range(0, len(items), size)]


def tell(message: str) -> None:
    warnings.warn(message, SamevoiceWarning, stacklevel=3)


def _check(front_end: FrontEnd, utterance: Utterance) -> None:
    audio = utterance.audio
    if isinstance(audio, CommandAudio):
        return  # A look at its header would run it twice.
    audio.check()
    if isinstance(audio, Recording):
        require_rate(audio.name, audio.rate, front_end)
