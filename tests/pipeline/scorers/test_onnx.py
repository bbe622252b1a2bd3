import pickle
import shutil
import subprocess
import sys

import huggingface_hub
import kaldi_native_fbank
import numpy as np
import pytest
from distributed import Client

import networks
import samevoice as sv
import voices
from samevoice.cli import main
from samevoice.features import fbank
from samevoice.pipeline.scorers import self_normalization
from samevoice.pipeline.scorers.onnx import network_input

pytestmark = networks.needs_runtime
RECIPE = """
[front_end]
vad = "energy"

[branches.network]
scorer = "onnx"
model = "{}"
"""
"""The trained detector does not take the made-up voices for speech."""


def with_recipe(model, settings=""):
    (recipe := model.with_suffix(".toml")).write_text(RECIPE.format(model.name) + settings)
    return sv.load(recipe)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return networks.write(tmp_path_factory.mktemp("network") / "tiny.onnx")


@pytest.fixture(scope="module")
def system(model):
    return with_recipe(model)


def as_trained(family, samples):
    """(frames, 80): a toolkit's own features, by kaldi-native-fbank."""
    options = kaldi_native_fbank.FbankOptions()
    framing, bank = options.frame_opts, options.mel_opts
    framing.dither, bank.num_bins = 0, 80
    framing.window_type = {"3d-speaker": "povey", "wespeaker": "hamming", "nemo": "hanning"}[family]
    if family == "nemo":
        framing.remove_dc_offset, bank.is_librosa, bank.low_freq, options.use_log_fbank = False, True, 0, False
    computer = kaldi_native_fbank.OnlineFbank(options)
    computer.accept_waveform(16000, samples * (32768 if family == "wespeaker" else 1))
    banks = np.array([computer.get_frame(index) for index in range(computer.num_frames_ready)])
    if family != "nemo":
        return banks - banks.mean(axis=0)
    banks = np.log(banks + 2**-24)
    return (banks - banks.mean(axis=0)) / (banks.std(axis=0, ddof=1) + 1e-5)


@pytest.mark.parametrize("family", networks.METADATA)
@pytest.mark.parametrize("level", [1, 0.01])
def test_a_network_gets_the_features_that_it_was_trained_on(tmp_path, family, level):
    loaded = sv.load(networks.write(tmp_path / "tiny.onnx", family))
    samples = level * (voices.speech(1) + np.float32(0.02))
    cepstra, expected = loaded.recipe.front_end.analyze(samples)[0], as_trained(family, samples)
    found = network_input(fbank.from_cepstra(cepstra), family)
    np.testing.assert_allclose(found.T if family == "nemo" else found, expected, atol=0.02)
    vector = networks.forward(expected)
    assert loaded._model.separator.embed([cepstra])[0] @ vector / np.linalg.norm(vector) > 0.9999


def test_it_decides_before_any_calibration_but_gives_no_ratio(system, data):
    person = system.enroll(voices.audio(2, seconds=8))
    same, other = (system.verify(person, voices.audio(speaker, 1)) for speaker in (2, 1))
    assert (same.accepted, same.llr, other.accepted, other.llr) == (True, None, False, None)
    assert not system.verify(person, voices.audio(2, 1), false_accept=1e-9)
    assert system.verify(person, voices.audio(2, 1, 0.9)).reason_code == "short_recording"
    assert system.verify(person, voices.audio(2, 1), prior=0.5).reason_code == "uncalibrated"
    with pytest.raises(sv.SamevoiceError, match="gives no LLRs"):
        system.score(data / "enroll", data / "test", llr=True)


def test_the_cosine_back_end_gives_the_plain_score(system):
    pair = voices.audio(1, seconds=8), voices.audio(1, 1)
    first, second = (vector for _, vector in system.embed(map(sv.Utterance, "ab", "ab", pair, strict=True)))
    result = system.compare(*pair, backend="cosine")
    assert (result.score, result.reason_code) == (pytest.approx(first @ second, abs=1e-5), "uncalibrated")


def test_what_all_embeddings_share_does_not_move_a_self_normalized_score(system):
    front_end = system.recipe.front_end
    enrolled, *tests = (fbank.fbank(voices.speech(*each), front_end.mfcc) for each in [(1, 0, 8), (1, 1), (3, 1)])

    def scores(shared):
        def embed(banks):
            vector = networks.forward(banks - banks.mean(axis=0))
            return np.append(np.sqrt(1 - shared) * vector / np.linalg.norm(vector), np.sqrt(shared))

        radius = self_normalization.radius(embed, enrolled, front_end.mfcc.corners_hz[1:-1])
        cosines = np.array([[embed(enrolled) @ embed(test)] for test in tests])
        return self_normalization.scores(cosines, np.array([radius]), np.array([800]), np.array([400, 400]))

    np.testing.assert_allclose(scores(0.7), scores(0), atol=1e-3)


def test_it_finds_people_in_a_conversation(system):
    talk = sv.Audio(np.concatenate([voices.speech(1 + turn % 2, 1 + turn, 6) for turn in range(4)]), voices.RATE)
    person, stranger = (system.enroll(voices.audio(speaker, seconds=8)) for speaker in (1, 3))
    assert system.verify(person, talk, two_speaker=True)
    assert not system.verify(stranger, talk, two_speaker=True)
    np.testing.assert_allclose(system.track(person, talk).segments, [(0, 6), (12, 18)], atol=1.2)
    people = sv.Gallery(system=system)
    people.add("one", person)
    people.add("three", stranger)
    assert people.identify(voices.audio(1, 7)).name == "one"
    turns = system.diarize(talk, people=people).segments
    assert [next(turn.speaker for turn in turns if turn.end > at) for at in (3, 9, 15, 21)] == ["one", "speaker-1"] * 2
    assert system.cluster([voices.audio(speaker, take) for take in (1, 2) for speaker in (1, 2)]) == [0, 1, 0, 1]


def test_a_stream_ends_at_the_files_score(system):
    person, samples = system.enroll(voices.audio(1, seconds=8)), voices.speech(1, 1)
    stream = system.stream(person, voices.RATE)
    for chunk in np.array_split(samples, 9):
        stream.push(chunk)
    assert stream.finish().score == pytest.approx(system.verify(person, sv.Audio(samples, voices.RATE)).score, abs=1e-3)


@pytest.mark.parametrize("frames", [1, 2, 49, 151, 3100])
def test_any_length_gives_rows_that_count_its_frames(system, frames):
    scorer, cepstra = system._model.separator, np.random.default_rng(0).normal(size=(frames, 80)).astype(np.float32)
    for step in (scorer.window_frames, frames):
        rows = scorer.statistics(cepstra + np.eye(1, 80, dtype=np.float32) * 150, step)
        assert (len(rows), rows[:, 0].sum(), np.isfinite(rows).all()) == (-(-frames // step), frames, True)


def test_a_calibration_adds_ratios_and_keeps_voiceprints(system, data):
    person, calibrated = system.enroll(voices.audio(2, seconds=8)), system.calibrate(data / "enroll", data / "test")
    same, other = (calibrated.verify(person, voices.audio(speaker, 9), prior=0.5) for speaker in (2, 1))
    assert (same.accepted, other.accepted) == (True, False)
    assert same.llr > 0 > other.llr
    assert same.score == pytest.approx(system.verify(person, voices.audio(2, 9), backend="cosine").score)
    with pytest.raises(sv.SamevoiceError, match="made after calibration"):
        system.verify(calibrated.enroll(voices.audio(1)), voices.audio(1, 9))


def test_a_saved_system_follows_its_network_and_refuses_another(tmp_path):
    (first := tmp_path / "first").mkdir()
    original = with_recipe(networks.write(first / "tiny.onnx"))
    original.save(first / "my.system")
    second, pair = shutil.move(first, tmp_path / "second"), (voices.audio(1), voices.audio(1, 1))
    assert sv.load(second / "my.system").compare(*pair).score == original.compare(*pair).score
    other = with_recipe(networks.write(second / "tiny.onnx", seed=1))
    with pytest.raises(sv.SamevoiceError, match=r"my.system: its network .*tiny.onnx: is another network"):
        sv.load(second / "my.system")
    with pytest.raises(sv.SamevoiceError, match="another system"):
        other.verify(original.enroll(pair[0]), pair[1])
    (second / "tiny.onnx").unlink()
    with pytest.raises(sv.SamevoiceError, match=r"its network .*tiny.onnx: no such file"):
        sv.load(second / "my.system")


def test_workers_need_no_copy_of_the_file(tmp_path, data):
    system = with_recipe(networks.write(tmp_path / "tiny.onnx"))
    (tmp_path / "tiny.onnx").unlink()
    expected = system.score(data / "enroll", data / "test").values
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(system)).score(data / "enroll", data / "test").values, expected
    )
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        np.testing.assert_allclose(system.score(data / "enroll", data / "test", scheduler=client).values, expected)


def test_the_hub_is_asked_by_its_own_client(model, monkeypatch, clips, tmp_path, capsys):
    asked = []

    def download(repository, file, revision):
        asked.append((repository, file, revision))
        if file != "onnx/tiny.onnx":
            raise OSError("404\nEntry not found")
        return model

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    sv.load("hf://owner/voices@v2/onnx/tiny.onnx").save(tmp_path / "hub.system")
    assert sv.load(tmp_path / "hub.system").fingerprint == sv.load(model).fingerprint
    assert asked == [("owner/voices", "onnx/tiny.onnx", "v2")] * 2
    clip = str(clips / "a1.ogg")
    assert main(["compare", clip, clip, "--system", "hf://owner/voices/onnx/tiny.onnx", "--json"]) == 0
    assert '"accepted": true' in capsys.readouterr().out
    with pytest.raises(sv.SamevoiceError, match=r"other.onnx: cannot be downloaded.*404 Entry"):
        sv.load("hf://owner/voices/other.onnx")
    with pytest.raises(sv.SamevoiceError, match="names no model"):
        sv.load("hf://owner/voices")


def test_a_recipe_stands_in_for_metadata(tmp_path):
    bare = networks.write(tmp_path / "bare.onnx", "wespeaker", metadata={})
    with pytest.raises(sv.SamevoiceError, match=r"bare.onnx: its metadata names no toolkit"):
        sv.load(bare)
    pair = voices.audio(1), voices.audio(1, 1)
    expected = with_recipe(networks.write(tmp_path / "full.onnx", "wespeaker")).compare(*pair).score
    assert with_recipe(bare, 'family = "wespeaker"').compare(*pair).score == expected
    with pytest.raises(sv.SamevoiceError, match="is another network"):
        with_recipe(bare, f'family = "wespeaker"\nsha256 = "{"0" * 64}"')


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"feat_dim": "64"}, r"cannot take filter banks of shape \(50, 64\)"),
        ({"sample_rate": "fast"}, "has no front end"),
        ({"window_type": "blackman"}, "has no front end"),
        ({"feature_normalize_type": "per_feature"}, "asks for the normalization"),
    ],
)
def test_metadata_that_does_not_fit_is_refused_at_once(tmp_path, metadata, message):
    with pytest.raises(sv.SamevoiceError, match=rf"^[^\n]*odd.onnx: [^\n]*{message}[^\n]*$"):
        sv.load(networks.write(tmp_path / "odd.onnx", metadata={"framework": "wespeaker"} | metadata))


def test_other_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    networks.write(tmp_path / "split.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "folder.onnx").mkdir()
    (tmp_path / "gmm.toml").write_text('base = "wideband-gmm"')
    causes = {"text.onnx": "is no ONNX", "split.onnx": "all its weights", "folder.onnx": "is no regular file"}
    for name, cause in (causes | {"gone.onnx": "no such file", "gmm.toml": "needs training"}).items():
        with pytest.raises(sv.SamevoiceError, match=rf"^{name}: [^\n]*{cause}[^\n]*$"):
            sv.load(name)


def test_it_cannot_be_trained_or_adapted(system, data):
    with pytest.raises(sv.SamevoiceError, match="takes no transforms"):
        system.adapt(data / "slow", "slow")
    with pytest.raises(sv.SamevoiceError, match="needs no training"):
        sv.train(data / "enroll", system.recipe)


def test_without_the_extra_it_says_what_to_install(model):
    code = "import sys, samevoice as sv; sys.modules['onnxruntime'] = None; sv.load('general-2'); sv.load(sys.argv[1])"
    failure = subprocess.run([sys.executable, "-c", code, model], capture_output=True, text=True, check=False).stderr
    assert failure.splitlines()[-1].endswith("needs onnxruntime; run pip install 'samevoice[neural]'")
