import io
import struct
import sys

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from samevoice.errors import SamevoiceError
from samevoice.io.audio.audio import Audio, AudioFile
from samevoice.io.audio.wav import PlainWavDecoder


def encoded(samples, container="WAV", coding=None, rate=8000):
    soundfile.write(content := io.BytesIO(), samples, rate, coding, format=container)
    return content.getvalue()


def with_sizes(wav, size):
    field, data = struct.pack("<I", size), wav.index(b"data") + 4
    return wav[:4] + field + wav[8:data] + field + wav[data + 4 :]


def likeness(decoded, original):
    """The normalized correlation at the best delay, since lossy coders add one."""
    size = len(decoded) + len(original)
    correlation = np.fft.irfft(np.fft.rfft(decoded, size) * np.fft.rfft(original, size).conj())
    return correlation.max() / np.linalg.norm(decoded) / np.linalg.norm(original)


def shorten_sphere(samples, coding="pcm"):
    """16-bit samples in shorten's simplest mode: Rice codes, with no prediction."""

    def rice(value, bits):
        return "0" * (value >> bits) + format(value % 2**bits + 2**bits, "b")

    settings = [5, 1, 256, 0, 0, 0]  # little-endian, mono, the block size, and no predictor, means or padding
    bits = "".join(rice(9, 2) + rice(value, 9) for value in settings)
    for block in np.round(samples * 2**15).astype(int).reshape(-1, 256).tolist():
        bits += rice(0, 2) + rice(11, 3)
        bits += "".join(rice(2 * value if value >= 0 else -2 * value - 1, 12) for value in block)
    bits += rice(4, 2)
    bits += "0" * (-len(bits) % 32)
    header = (
        f"NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i {len(samples)}\nsample_rate -i 8000\n"
        "sample_n_bytes -i 2\nsample_byte_format -s2 01\n"
        f"sample_coding -s{len(coding) + 23} {coding},embedded-shorten-v2.00\nend_head\n"
    )
    return header.encode().ljust(1024) + b"ajkg\2" + int(bits, 2).to_bytes(len(bits) // 8)


@pytest.mark.parametrize(
    ("container", "coding"),
    [
        *(("WAV", coding) for coding in ["PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"]),
        *((container, "PCM_16") for container in ["WAVEX", "RF64", "W64", "FLAC", "AIFF", "NIST", "AU", "CAF"]),
    ],
)
def test_lossless_forms_give_the_same_samples_whatever_the_name(write, voice, container, coding):
    audio = Audio.read(write("José's calls/é 1.WAV", encoded(voice(), container, coding)))
    assert audio.rate == 8000
    np.testing.assert_array_equal(audio.samples, voice())


@pytest.mark.parametrize(
    ("container", "coding"),
    [
        *(("WAV", coding) for coding in ["PCM_U8", "ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM", "GSM610"]),
        ("NIST", "ULAW"),
        ("OGG", "VORBIS"),
        ("OGG", "OPUS"),
        ("MP3", "MPEG_LAYER_III"),
    ],
)
def test_lossy_forms_whole_and_in_part(write, voice, container, coding):
    path = write("clip", encoded(voice(), container, coding))
    whole = Audio.read(path).samples
    assert likeness(whole, voice()) > 0.95
    part = Audio.read(path, start=1.25, end=1.75).samples
    assert len(part) == 4000
    assert np.corrcoef(part, whole[10000:14000])[0, 1] > 0.99


@pytest.mark.parametrize("coding", ["PCM_16", "ULAW", "FLOAT"])
@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000, 0x7FFFFFFF])
def test_a_wav_written_to_a_pipe_is_read_whole(write, voice, coding, size):
    wav = encoded(voice(), "WAV", coding)
    expected = soundfile.read(io.BytesIO(wav), dtype="float32")[0]
    for source in [write("piped.wav", with_sizes(wav, size)), io.BytesIO(with_sizes(wav, size))]:
        np.testing.assert_array_equal(Audio.read(source).samples, expected)


@pytest.mark.parametrize("seconds", [0.1, 2])
def test_a_wav_whose_sizes_were_never_filled_in(write, voice, seconds):
    path = write("unfinished.wav", with_sizes(encoded(voice(seconds=seconds)), 0))
    np.testing.assert_array_equal(Audio.read(path).samples, voice(seconds=seconds))


def test_a_wav_of_no_samples_is_empty_audio(write):
    assert Audio.read(write("none.wav", encoded(np.zeros(0)))).samples.shape == (0,)


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.webm", "libopus")])
def test_media_files(tmp_path, voice, name, codec):
    av = pytest.importorskip("av")
    samples = voice(rate=48000, seconds=1)
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(codec, rate=48000, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate = 48000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    audio = Audio.read(tmp_path / name)
    assert audio.rate == 48000
    assert likeness(audio.samples, samples) > 0.95
    part = Audio.read(io.BytesIO((tmp_path / name).read_bytes()), start=0.5, end=0.75)
    np.testing.assert_array_equal(part.samples, audio.samples[24000:36000])


def test_shorten_coded_sphere(write, voice, refused):
    pytest.importorskip("av")
    samples = voice()[:4096]
    np.testing.assert_array_equal(Audio.read(write("a.sph", shorten_sphere(samples))).samples, samples)
    with refused("b.sph", "sph2pipe"):
        Audio.read(write("b.sph", shorten_sphere(samples, "ulaw")))


@pytest.mark.parametrize("start", [b"\0\0\0\x18ftypM4A ", b"\x1a\x45\xdf\xa3", shorten_sphere(np.zeros(256))])
def test_without_the_media_extra_the_message_names_it(write, monkeypatch, refused, start):
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delitem(sys.modules, "samevoice.io.audio.ffmpeg", raising=False)
    with refused("clip", "samevoice[media]"):
        Audio.read(write("clip", start + bytes(100)))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"Dear Alice,\n" * 50, "is not audio"),
        (b"#EXTM3U\nother.wav\n", "is not audio"),
        (with_sizes(encoded(np.zeros(800)), 3_000_000_000), "less audio than its header claims"),
        (encoded(np.zeros(800), rate=1000), "sample rate"),
        (encoded(np.zeros((8, 65))), "65 channels"),
    ],
    ids=["empty", "text", "playlist", "gigabytes", "rate", "channels"],
)
def test_a_bad_file_is_named_from_its_header(write, refused, content, cause):
    with refused("bad.wav", cause):
        AudioFile(write("bad.wav", content)).check()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_samples_that_are_not_finite(write, voice, refused, value):
    with refused("bad.wav", "NaN"):
        Audio.read(write("bad.wav", encoded(np.append(voice(), value), "WAV", "FLOAT")))


@pytest.mark.parametrize("container", ["WAV", "RF64", "AIFF", "NIST", "AU", "FLAC"])
def test_a_truncated_file_is_refused(write, voice, refused, container):
    content = encoded(voice(), container)
    with refused("half", "truncated"):
        Audio.read(write("half", content[: len(content) // 2]))


def test_rf64_with_a_wrong_count_of_frames(write, voice):
    content = bytearray(encoded(voice(), "RF64"))
    struct.pack_into("<Q", content, content.index(b"ds64") + 24, 10**6)
    np.testing.assert_array_equal(Audio.read(write("a.wav", content)).samples, voice())


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    form=st.sampled_from([(1, 2), (7, 1)]),
    channels=st.integers(1, 3),
    data=st.binary(min_size=6, max_size=60) | st.just(bytes(range(256))),
    note=st.binary(max_size=5),
)
def test_plain_wav_is_decoded_as_libsndfile_does(form, channels, data, note):
    def chunk(kind, content):
        return kind + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)

    coding, width = form
    data = data[: len(data) - len(data) % (width * channels * 2)] or bytes(12)
    header = struct.pack("<HHIIHH", coding, channels, 8000, 8000 * width * channels, width * channels, 8 * width)
    chunks = chunk(b"fmt ", header) + chunk(b"JUNK", note) + chunk(b"data", data) + chunk(b"JUNK", note)
    wav = chunk(b"RIFF", b"WAVE" + chunks)
    assert PlainWavDecoder.open(io.BytesIO(wav), wav, "wav")
    expected = soundfile.read(io.BytesIO(wav), dtype="float32")[0]
    np.testing.assert_array_equal(Audio.read(io.BytesIO(wav)).samples, expected)


def test_files_from_other_projects(formats):
    unusable = ["1234Hz", "early-eof", "incomplete-chunk", "36bit", "45bit", "53bit"]
    paths = [*formats.glob("*/*.wav"), *formats.glob("*/*.sph")]
    assert len(paths) > 40
    for path in paths:
        if any(mark in path.name for mark in unusable):
            with pytest.raises(SamevoiceError, match=path.name):
                Audio.read(path)
        elif "64bit.wav" not in path.name:  # libsndfile has no 64-bit integers to compare with
            expected, rate = soundfile.read(path, soundfile.info(path).frames, dtype="float32")
            audio = Audio.read(path)
            assert audio.rate == rate
            np.testing.assert_array_equal(audio.samples, expected, err_msg=path.name)
