"""A labelled collection of recordings, from any of the layouts that corpora come in."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Final, Self, overload

from samevoice.errors import SamevoiceError
from samevoice.io.audio.audio import AUDIO_FILE, AudioFile
from samevoice.io.datasets import embeddings
from samevoice.io.datasets.folders import as_id, read_speaker_folders
from samevoice.io.datasets.kaldi_directory import read_kaldi_directory
from samevoice.io.datasets.manifests import read_manifest
from samevoice.io.datasets.utterance import Utterance
from samevoice.io.files import reading

__all__ = ["Dataset", "DatasetSource", "Utterance", "as_dataset"]

_LISTINGS = ("wav.scp", "feats.scp", "supervisions.jsonl.gz", "supervisions.jsonl", *embeddings.LISTINGS)


class Dataset(Sequence[Utterance]):
    """An immutable sequence of utterances with unique ids."""

    def __init__(
        self, utterances: Iterable[Utterance], name: str = "data set", trials_path: Path | None = None
    ) -> None:
        if isinstance(utterances, str | os.PathLike):
            raise SamevoiceError(f"{utterances}: is a path; open it with Dataset.read")
        self._utterances = tuple(utterances)
        self.name: Final = name
        """What messages call it."""
        self.trials_path: Final = trials_path
        """The file `trials` in the directory that it was read from, if there is one."""
        for other in (each for each in self._utterances if not isinstance(each, Utterance)):
            raise SamevoiceError(f"{name}: holds a {type(other).__name__}; pass Utterance objects")
        for repeated, count in Counter(utterance.id for utterance in self._utterances).most_common(1):
            if count > 1:
                raise SamevoiceError(f"{name}: {count} utterances have the id {repeated!r}; give each its own")

    @classmethod
    def read(cls, path: str | os.PathLike[str], *, allow_commands: bool = False) -> Self:
        """Read a folder of speaker folders, a Kaldi data directory or its .scp file, a manifest, one audio file, or
        embeddings in a .ark, .scp or .npz file.

        Decodes no audio. With `allow_commands`, a .scp entry that ends in a pipe sign is run by the shell when its
        utterance is used or, for an embedding, at once.
        """
        with reading(path := Path(path)):
            if not path.exists():
                raise SamevoiceError(f"{path}: no such folder or file; check the path")
            if not path.is_dir() and AUDIO_FILE.fullmatch(path.name):
                return cls([Utterance(as_id(path.stem), as_id(path.stem), AudioFile(path.absolute()))], str(path))
            listing = next(filter(Path.exists, map(path.joinpath, _LISTINGS)), None) if path.is_dir() else path
            if not listing:
                utterances = read_speaker_folders(path)
            elif embeddings.holds_embeddings(listing):
                utterances = embeddings.read_embeddings(listing, allow_commands)
            elif listing.suffix == ".scp":
                utterances = read_kaldi_directory(listing, allow_commands)
            else:
                return cls(read_manifest(listing, allow_commands), str(path))
            trials = (listing.parent if listing else path) / "trials"
            return cls(utterances, str(path), trials if trials.is_file() else None)

    def by_speaker(self) -> dict[str, list[Utterance]]:
        """Return each speaker's utterances, in order of appearance."""
        speakers: dict[str, list[Utterance]] = {}
        for utterance in self._utterances:
            speakers.setdefault(utterance.speaker, []).append(utterance)
        return speakers

    def select(self, predicate: Callable[[Utterance], bool]) -> Self:
        """Return the utterances for which `predicate` is true."""
        return type(self)(filter(predicate, self._utterances), self.name, self.trials_path)

    @overload
    def __getitem__(self, index: int) -> Utterance: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Utterance | Self:
        if isinstance(index, slice):
            return type(self)(self._utterances[index], self.name, self.trials_path)
        return self._utterances[index]

    def __iter__(self) -> Iterator[Utterance]:
        return iter(self._utterances)

    def __len__(self) -> int:
        return len(self._utterances)

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r}: {len(self):,} utterances of {len(self.by_speaker()):,} speakers>"


DatasetSource = str | os.PathLike[str] | Iterable[Utterance]


def as_dataset(source: DatasetSource, *, allow_commands: bool = False) -> Dataset:
    """Return whatever a caller passed as data as a `Dataset`."""
    if isinstance(source, str | os.PathLike):
        return Dataset.read(source, allow_commands=allow_commands)
    if isinstance(source, Iterable):
        return source if isinstance(source, Dataset) else Dataset(source)
    raise SamevoiceError(f"data must be a path or a list of Utterance(id, speaker, audio), not {type(source).__name__}")
