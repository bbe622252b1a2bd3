"""Data sets of embeddings from elsewhere: one vector for each utterance, in a .ark, .scp or .npz file."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from samevoice.errors import SamevoiceError
from samevoice.io.datasets.kaldi_directory import labelled, read_labels
from samevoice.io.datasets.utterance import Utterance
from samevoice.io.kaldi.archives import StoredEmbedding, read_archive
from samevoice.io.numpy_files import read_numpy

LISTINGS = ("xvector.scp", "ivector.scp", "embeddings.scp")


def holds_embeddings(path: Path) -> bool:
    """A .scp file may as well list audio or features, so its name or else its first entry decides."""
    if (suffix := path.suffix.lower()) in (".ark", ".npz") or path.name in LISTINGS:
        return True
    if suffix == ".scp" and path.stem != "wav" and "feats" not in path.stem:
        with suppress(SamevoiceError):
            return any(array.ndim == 1 for _, array in islice(read_archive(path), 1))
    return False


def read_embeddings(path: Path, allow_commands: bool) -> list[Utterance]:
    """The speaker is the one in `utt2spk` beside the file or, without that, what the key has before any slash."""
    is_numpy = path.suffix.lower() == ".npz"
    sources: dict[str, StoredEmbedding] = {}
    size = 0
    for key, array in read_numpy(path) if is_numpy else read_archive(path, allow_commands=allow_commands):
        vector = array[0] if array.ndim == 2 and len(array) == 1 else array
        name = f"{path}, key {key!r:.80}"
        if vector.ndim != 1 or vector.dtype.kind not in "fiu":
            cure = "give one vector for each utterance, under its id; features go by their feats.scp"
            raise SamevoiceError(f"{name}: is no embedding, but {array.dtype} of shape {array.shape}; {cure}")
        if key in sources:
            raise SamevoiceError(f"{name}: comes twice; give each embedding its own key")
        if len(vector) != (size := size or len(vector)):
            raise SamevoiceError(f"{name}: has {len(vector)} dimensions, but those before it have {size}")
        sources[key] = StoredEmbedding(name, vector)
    if not sources:
        raise SamevoiceError(f"{path}: holds no embeddings; check that it is the right file")
    if not (utt2spk := path.with_name("utt2spk")).exists():
        return labelled(path.parent, sources, {key: key.partition("/")[0] for key in sources})
    speakers = read_labels(utt2spk)
    if missing := sources.keys() - speakers.keys():
        raise SamevoiceError(f"{utt2spk}: has no speaker for {min(missing)!r} of {path.name}; add a line for it")
    return labelled(path.parent, sources, speakers)
