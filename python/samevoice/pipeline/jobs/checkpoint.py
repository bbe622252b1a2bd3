"""Resuming an interrupted training.

Training is a fixed sequence of passes over the data, each giving statistics. The checkpoint keeps those, so a
second run replays the finished passes without reading the data, and arrives at the same model.
"""

import dataclasses
import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import cast

import numpy as np

from samevoice.errors import SamevoiceError
from samevoice.io.container import read_container, write_container
from samevoice.io.datasets.dataset import Utterance
from samevoice.sources import Additive


class Checkpoint:
    """Keeps nothing without a cache, or if some audio cannot be known to be unchanged."""

    def __init__(self, cache: Path | None, settings: str = "", utterances: Iterable[Utterance] = ()) -> None:
        self._folder: Path | None = None
        self._passes = 0
        if cache is None:
            return
        digest = hashlib.sha256(settings.encode())
        for utterance in utterances:
            if (identity := utterance.audio.identity()) is None:
                return
            labels = utterance.id, utterance.speaker, utterance.sex, utterance.handset, utterance.session
            digest.update(ascii([identity, labels]).encode())
        self._folder = cache / f"training-{digest.hexdigest()[:24]}"

    def replay_or_run[Total: Additive](self, run: Callable[[], Total]) -> Total:
        if self._folder is None:
            return run()
        self._passes += 1
        path = self._folder / f"pass-{self._passes}"
        if path.exists():
            header, arrays = read_container(path, "checkpoint")
            kinds = {_name(kind): kind for kind in Additive.__subclasses__()}
            if header.get("kind") not in kinds:
                raise SamevoiceError(f"{path}: this cache file is damaged; delete its folder")
            values = {name: array if array.ndim else array.item() for name, array in arrays.items()}
            return cast(Total, kinds[header["kind"]](**values))
        total = run()
        self._folder.mkdir(mode=0o700, exist_ok=True)
        arrays = {field.name: np.asarray(getattr(total, field.name)) for field in dataclasses.fields(total)}
        write_container(path, "checkpoint", {"kind": _name(type(total))}, arrays)
        return total

    def discard(self) -> None:
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"
