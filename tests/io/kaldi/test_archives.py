import os
import pickle
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from samevoice.errors import NoSpeechError
from samevoice.io.datasets.dataset import Dataset
from samevoice.kaldi import StoredFeatures, read_archive, write_archive

MATRIX = np.random.default_rng(0).normal(0, 10, (40, 5)).astype(np.float32)


def matrix_header(rows, columns):
    return b"key \0BFM " + struct.pack("<bibi", 4, rows, 4, columns)


@pytest.fixture
def reference():
    return pytest.importorskip("kaldi_native_io")


@pytest.fixture
def features(tmp_path, write):
    def directory(matrix=MATRIX, speech=None):
        write_archive(tmp_path / "feats.ark", {"u": matrix})
        if speech is not None:
            write_archive(tmp_path / "vad.ark", {"u": speech})
        return write("utt2spk", "u alice\n").parent

    return directory


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(
        st.text("aé0:[]|/#", min_size=1, max_size=5).filter(lambda key: key.strip("#")),
        arrays.arrays(
            st.sampled_from([np.float32, np.float64]),
            arrays.array_shapes(max_dims=2, max_side=3),
            elements={"allow_nan": False, "allow_infinity": False},
        ),
        max_size=3,
    )
)
def test_any_archive_reads_back(tmp_path_factory, items):
    path = tmp_path_factory.getbasetemp() / "any thing.ark"
    write_archive(path, iter(items.items()))
    for source in [path, path.with_suffix(".scp")]:
        loaded = dict(read_archive(source))
        assert list(loaded) == list(items)
        for key, array in items.items():
            np.testing.assert_array_equal(loaded[key], array, strict=True)


@pytest.mark.parametrize(("kind", "array"), [("Matrix", MATRIX), ("Vector", MATRIX[0])])
def test_the_reference_reads_ours(tmp_path, reference, kind, array):
    write_archive(tmp_path / "a.ark", {"a": array, "b": 2 * array.astype(float)})
    for form in ["ark", "scp"]:
        with getattr(reference, f"SequentialFloat{kind}Reader")(f"{form}:{tmp_path}/a.{form}") as reader:
            loaded = {key: values.copy() for key, values in reader}
        np.testing.assert_equal(loaded, {"a": array, "b": 2 * array})


@pytest.mark.parametrize("mode", ["b", "t"])
@pytest.mark.parametrize(
    ("kind", "array"),
    [
        ("FloatMatrix", MATRIX),
        ("FloatMatrix", MATRIX[:1]),
        ("FloatVector", MATRIX[0]),
        ("DoubleMatrix", MATRIX.astype(float)),
    ],
)
def test_we_read_the_references(tmp_path, reference, mode, kind, array):
    with getattr(reference, f"{kind}Writer")(f"ark,scp,{mode}:{tmp_path}/a.ark,{tmp_path}/a.scp") as writer:
        writer["a"] = writer["b"] = array
    for name in ["a.ark", "a.scp"]:
        loaded = dict(read_archive(tmp_path / name))
        assert list(loaded) == ["a", "b"]
        assert loaded["b"].shape == array.shape
        np.testing.assert_allclose(loaded["b"], array, rtol=1e-5)


@pytest.mark.parametrize("method", ["kSpeechFeature", "kTwoByteAuto", "kOneByteAuto"])
def test_compressed_matrices(tmp_path, reference, method):
    with reference.CompressedMatrixWriter(f"ark:{tmp_path}/a.ark") as writer:
        writer.write("a", MATRIX, getattr(reference.CompressionMethod, method))
    ((_, ours),) = read_archive(tmp_path / "a.ark")
    assert ours.dtype == np.float32
    with reference.SequentialFloatMatrixReader(f"ark:{tmp_path}/a.ark") as reader:
        np.testing.assert_allclose(ours, reader.value, atol=2e-5)


def test_archives_from_other_projects(formats, reference):
    paths = list(formats.glob("*/*.ark"))
    assert len(paths) >= 4
    for path in paths:
        with reference.SequentialFloatMatrixReader(f"ark:{path}") as reader:
            for (key, ours), (their_key, theirs) in zip(read_archive(path), reader, strict=True):
                assert key == their_key
                np.testing.assert_allclose(ours, theirs, atol=2e-5)


def test_a_script_from_another_project(formats, write):
    folder = formats / "kaldi-io-for-python"
    lines = (folder / "feats_ascii.scp").read_text().splitlines()[:3]  # a key is repeated after these
    script = write("a.scp", "\n".join(lines).replace("tests/data", str(folder)))
    first, second = (matrix for _, matrix in read_archive(folder / "feats_ascii.ark"))
    np.testing.assert_equal([matrix for _, matrix in read_archive(script)], [first, second, second])


def test_ranges(features, write, refused):
    features()
    for text, expected in [("2:4", MATRIX[2:5]), (":,1:2", MATRIX[:, 1:3]), ("38:42,0:0", MATRIX[38:, :1])]:
        np.testing.assert_equal(dict(read_archive(write("a.scp", f"a feats.ark:2[{text}]\n"))), {"a": expected})
    for text in ["4:2", "0:43", ":,0:5", "-1:2", ""]:
        with refused("feats.ark", "(40, 5)"):
            list(read_archive(write("a.scp", f"a feats.ark:2[{text}]\n")))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (matrix_header(2, 2) + bytes(15), "truncated"),
        (matrix_header(30_000, 30_000), "truncated"),
        (matrix_header(2**31 - 1, 2**31 - 1), "claims"),
        (matrix_header(-1, 2), "claims"),
        (b"key [\n 1 2\n 3 ]\n", "row 2"),
        (b"key [ 1 two ]\n", "numbers"),
        (b"key [ 1 2\n", "truncated"),
        (b"key 1 2 3\n", "not a Kaldi matrix"),
        (b"\x1f\x8b\x08\0", "not a Kaldi archive"),
    ],
)
def test_a_bad_archive_is_refused_quietly_and_cheaply(write, refused, capfd, content, cause):
    tracemalloc.start()
    try:
        with refused("bad.ark", cause):
            list(read_archive(write("bad.ark", content)))
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert capfd.readouterr().err == ""


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
def test_commands_run_only_when_allowed(write, refused, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = write("feats.scp", "u touch ran; printf '[\\n1 2 ]' |\n")
    write("utt2spk", "u alice\n")
    with refused("feats.scp, line 1", "--allow-commands"):
        list(read_archive(script))
    with refused("feats.scp, line 1", "--allow-commands"):
        Dataset.read(tmp_path)
    with refused("no such file"):
        list(read_archive("touch ran |"))
    stored = Dataset.read(tmp_path, allow_commands=True)[0].audio
    assert stored.identity() is None
    assert not (tmp_path / "ran").exists()
    assert stored.read().tolist() == dict(read_archive(script, allow_commands=True))["u"].tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        *(((key, MATRIX), "cannot be a key") for key in ["", "a b", "a\tb", "a\nb", "#", 7]),
        (("a", MATRIX), "twice"),
        (("b", [np.nan]), "finite"),
        (("b", np.zeros((1, 1, 1))), "shape"),
    ],
)
def test_a_failed_write_leaves_both_earlier_files(features, refused, item, cause):
    directory = features()
    before = {path: path.read_bytes() for path in directory.iterdir()}
    with refused("feats.ark", cause):
        write_archive(directory / "feats.ark", [("a", MATRIX), item])
    assert {path: path.read_bytes() for path in directory.iterdir()} == before


def test_an_archive_is_private_and_must_be_named_ark(features, refused):
    directory = features()
    assert os.name != "posix" or {path.stat().st_mode & 0o777 for path in directory.glob("feats.*")} == {0o600}
    with refused(".ark"):
        write_archive(directory / "feats.scp", {})


def test_features_stand_in_for_audio(features, write):
    directory = features(MATRIX.astype(float))
    write("segments", "u call 0 1\n")  # features are cut already
    stored = pickle.loads(pickle.dumps(Dataset.read(directory)[0].audio))
    assert isinstance(stored, StoredFeatures)
    np.testing.assert_array_equal(stored.read(), MATRIX, strict=True)
    write("wav.scp", "call a.wav\n")
    assert not isinstance(Dataset.read(directory)[0].audio, StoredFeatures)
    assert Dataset.read(directory / "feats.scp")[0].audio == stored


def test_speech_decisions_select_frames_and_count_in_the_identity(features):
    whole = Dataset.read(features())[0].audio
    identities = {whole.identity()}
    stored = Dataset.read(features(speech=np.arange(40) % 2))[0].audio
    np.testing.assert_array_equal(stored.read(), MATRIX[1::2])
    identities.add(stored.identity())
    os.utime(stored.speech.source, ns=(0, 0))
    assert len(identities | {stored.identity()}) == 3


@pytest.mark.parametrize(("matrix", "speech"), [(MATRIX[:0], None), (MATRIX, np.zeros(40))])
def test_features_with_no_speech(features, matrix, speech):
    with pytest.raises(NoSpeechError, match="'u'"):
        Dataset.read(features(matrix, speech))[0].audio.check()


def test_unusable_features(features, write, refused):
    with refused("feats.ark", "'u'", "shape"):
        Dataset.read(features(MATRIX[0]))[0].audio.check()
    with refused("feats.ark", "'u'", "finite"):
        Dataset.read(write("feats.ark", "u [\n 1 nan ]\n").parent)[0].audio.check()
    with refused("vad.ark", "40 frames", "(39,)"):
        Dataset.read(features(speech=np.ones(39)))[0].audio.check()
    with refused("feats.scp, line 1", "not in vad.scp"):
        Dataset.read(write("vad.scp", "").parent)
