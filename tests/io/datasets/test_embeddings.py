import numpy as np
import pytest

import samevoice as sv

VECTORS = {f"{speaker}/{take}": np.float32([1, take, ord(speaker)]) for speaker in "ab" for take in range(2)}


@pytest.fixture
def folder(tmp_path):
    sv.kaldi.write_archive(tmp_path / "mine.ark", VECTORS)
    np.savez(tmp_path / "mine.npz", **{key: vector[None] for key, vector in VECTORS.items()})
    return tmp_path


@pytest.mark.parametrize("name", ["mine.ark", "mine.scp", "mine.npz"])
def test_each_format_gives_the_vectors_and_the_speakers_in_the_keys(folder, name):
    data = sv.Dataset.read(folder / name)
    assert [(each.id, each.speaker) for each in data] == [(key, key[0]) for key in VECTORS]
    np.testing.assert_array_equal([each.audio.read() for each in data], list(VECTORS.values()))


def test_a_kaldi_directory_brings_its_labels(folder):
    (folder / "mine.scp").rename(folder / "xvector.scp")
    (folder / "utt2spk").write_text("".join(f"{key} take{key[-1]}\n" for key in [*VECTORS, "elsewhere/1"]))
    (folder / "spk2gender").write_text("take0 f\n")
    assert [(each.speaker, each.sex) for each in sv.Dataset.read(folder)] == [("take0", "f"), ("take1", None)] * 2
    (folder / "utt2spk").write_text("a/0 a\n")
    with pytest.raises(sv.SamevoiceError, match="utt2spk: has no speaker for 'a/1'"):
        sv.Dataset.read(folder)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({}, "holds no embeddings"),
        ({"all": np.ones((4, 3))}, "key 'all': is no embedding"),
        ({"ids": np.array(["a", "b"])}, "key 'ids': is no embedding"),
        ({"a": np.array([{}, 1])}, "cannot read its arrays"),
        ({"a": np.ones(3), "b": np.ones(4)}, "key 'b': has 4 dimensions"),
        ({"a": np.array([1, np.nan])}, "key 'a': the embedding must be finite"),
        ({"a": np.zeros(3)}, "key 'a': is all zeros"),
    ],
)
def test_other_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(sv.SamevoiceError, match=rf"^[^\n]*bad.npz[^\n]*{message}[^\n]*$"):
        sv.Dataset.read(tmp_path / "bad.npz")[0].audio.check()


def test_a_cut_or_joined_file_is_refused(folder):
    (folder / "cut.npz").write_bytes((folder / "mine.npz").read_bytes()[:-30])
    (folder / "twice.ark").write_bytes(2 * (folder / "mine.ark").read_bytes())
    for name, message in (("cut.npz", "cannot read its arrays"), ("twice.ark", "comes twice")):
        with pytest.raises(sv.SamevoiceError, match=f"{name}.*{message}"):
            sv.Dataset.read(folder / name)
