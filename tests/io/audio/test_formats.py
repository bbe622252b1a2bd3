import io
import struct

import av
import numpy as np
import pytest
import soundfile

from samevoice.errors import SamevoiceError
from samevoice.io.audio.audio import Audio, AudioFile


def encoded(samples, container="WAV", coding=None, rate=8000):
    soundfile.write(content := io.BytesIO(), samples, rate, coding, format=container)
    return content.getvalue()


def muxed(container, codec, *tracks, rate=48000, delays=(0, 0), title=None, **options):
    """Mono tracks as FFmpeg writes them. Delays are in seconds."""
    with av.open(content := io.BytesIO(), "w", format=container, options=options) as output:
        if title:
            output.metadata["title"] = title
        streams = [output.add_stream(codec, rate=rate, layout="mono") for _ in tracks]
        for stream, samples, delay in zip(streams, tracks, delays, strict=False):
            frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
            frame.sample_rate, frame.pts = rate, delay * rate
            output.mux([*stream.encode(frame), *stream.encode(None)])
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


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        *((container, "aac") for container in ["ipod", "mov", "adts", "flv"]),
        *((container, "mp3") for container in ["avi", "wav"]),
        ("webm", "libopus"),
        ("mpegts", "mp2"),
        ("ac3", "ac3"),
        ("wv", "wavpack"),
    ],
)
def test_whatever_ffmpeg_decodes_is_read(write, voice, container, codec):
    samples = voice(rate=48000, seconds=1)
    content = muxed(container, codec, samples)
    audio = Audio.read(write("clip.txt", content))
    assert (audio.rate, audio.seconds) == (48000, pytest.approx(1, abs=0.06))
    assert likeness(audio.samples, samples) > 0.95
    part = Audio.read(io.BytesIO(content), start=0.5, end=0.75)
    np.testing.assert_array_equal(part.samples, audio.samples[24000:36000])


def test_tags_do_not_get_in_the_way(write, voice):
    samples = voice(rate=48000, seconds=1)
    latin_1 = muxed("ipod", "aac", samples, title="cafe").replace(b"cafe", b"caf\xe9")
    for content in [latin_1, muxed("adts", "aac", samples, title="A call", write_id3v2="1")]:
        assert likeness(Audio.read(write("clip", content)).samples, samples) > 0.95


@pytest.mark.parametrize("before", [b"", bytes(5000), None], ids=["piped", "after zeros", "mid-frame"])
def test_mp3_without_a_length_header_is_read_whole(write, voice, before):
    # Loud at first, so that the first frame's bit rate is no guide to the length.
    samples = np.concatenate([np.random.default_rng(0).uniform(-0.5, 0.5, 4000), voice(rate=16000, seconds=3.75)])
    content = encoded(samples, "MP3", rate=16000)
    content = content[content.index(content[:2], 4) :]  # from the frame after the Xing header
    audio = Audio.read(write("a.mp3", content[50:] if before is None else before + content))
    assert audio.seconds == pytest.approx(4, abs=0.15)


def test_excerpts_of_mp3_are_those_of_the_whole(write, voice, refused):
    path = write("a.mp3", muxed("mp3", "mp3", voice(rate=16000, seconds=8), rate=16000))
    whole = Audio.read(path).samples
    for start in [3, 6.5]:
        np.testing.assert_allclose(Audio.read(path, start=start).samples, whole[int(start * 16000) :], atol=1e-6)
    with refused("a.mp3", "ends before"):
        Audio.read(path, start=20)


@pytest.mark.parametrize("form", [("mp3", "mp3"), ("ogg", "libopus"), ("adts", "aac"), None])
def test_streams_end_to_end_are_all_read(write, voice, form):
    first, second = voice(1, 48000, 1), voice(2, 48000, 1)
    parts = [muxed(*form, each) if form else encoded(each, "OGG", rate=48000) for each in (first, second)]
    for source in [write("joined", b"".join(parts)), io.BytesIO(b"".join(parts))]:
        audio = Audio.read(source)
        assert audio.seconds == pytest.approx(2, abs=0.1)
        assert likeness(audio.samples[48000:], second) > 0.9


def test_joined_files_that_cannot_be_read_whole_are_refused(write, voice, refused):
    for container in ["WAV", "FLAC"]:
        with refused("twice", "end to end"):
            Audio.read(write("twice", 2 * encoded(voice(seconds=6), container)))
    with refused("a.mp3", "midway"):
        Audio.read(write("a.mp3", muxed("mp3", "mp3", voice(), rate=8000) + muxed("mp3", "mp3", voice(), rate=16000)))


def test_opus_keeps_its_own_rate(write, voice):
    assert Audio.read(write("a.opus", encoded(voice(), "OGG", "OPUS"))).rate == 8000


@pytest.mark.parametrize("delay", [0, 3])
def test_tracks_are_channels_on_one_time_line(write, voice, delay):
    first, second = voice(1, seconds=20), voice(2, seconds=4)
    path = write("a.mkv", muxed("matroska", "flac", first, second, rate=8000, delays=(0, delay)))
    samples = Audio.read(path).samples
    np.testing.assert_array_equal(samples[:, 0], first)
    np.testing.assert_array_equal(samples[:, 1], np.pad(second, (8000 * delay, 8000 * (16 - delay))))
    assert [each.channel for each in AudioFile(path).distinct_channels()] == [0, 1]


def test_a_track_that_starts_hours_late_is_refused(write, voice, refused):
    with refused("a.mkv", "an hour late"):
        Audio.read(write("a.mkv", muxed("matroska", "flac", voice(), voice(), rate=8000, delays=(0, 9000))))


@pytest.mark.parametrize(
    ("extension", "coding", "rate"),
    [
        ("ulaw", "ULAW", 8000),
        ("ALAW", "ALAW", 8000),
        ("sln", "PCM_16", 8000),
        ("sln16", "PCM_16", 16000),
        ("gsm", "GSM610", 8000),
        ("g722", None, 16000),
    ],
)
def test_headerless_telephone_files_go_by_their_extension(write, voice, extension, coding, rate):
    samples = voice(rate=rate)
    content = encoded(samples, "RAW", coding, rate) if coding else muxed("g722", "g722", samples, rate=rate)
    audio = Audio.read(write(f"call.{extension}", content))
    assert (audio.rate, audio.seconds) == (rate, 2)
    assert likeness(audio.samples, samples) > 0.95
    np.testing.assert_array_equal(Audio.read(write(f"wav.{extension}", encoded(samples))).samples, samples)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.ffconcat", "ffconcat version 1.0\nfile other.mp3\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_is_not_followed(write, voice, refused, monkeypatch, name, text):
    other = write("other.mp3", encoded(voice(), "MP3"))
    monkeypatch.chdir(other.parent)
    with av.open(str(path := write(name, text.format(other)))) as unguarded:
        assert unguarded.streams.audio
    with refused(name, "is not audio"):
        Audio.read(path)


def test_shorten_coded_sphere(write, voice, refused):
    samples = voice()[:4096]
    np.testing.assert_array_equal(Audio.read(write("a.sph", shorten_sphere(samples))).samples, samples)
    with refused("b.sph", "sph2pipe"):
        Audio.read(write("b.sph", shorten_sphere(samples, "ulaw")))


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
        Audio.read(write("bad.wav", encoded(np.append(voice(), np.float32(value)), "WAV", "FLOAT")))


@pytest.mark.parametrize("container", ["WAV", "RF64", "AIFF", "NIST", "AU", "FLAC", "W64", "CAF"])
def test_a_truncated_file_is_refused(write, voice, refused, container):
    content = encoded(voice(), container)
    with refused("half", "truncated"):
        Audio.read(write("half", content[: len(content) // 2]))


def test_a_truncated_file_is_refused_whatever_comes_before_its_audio(write, voice, refused):
    wav, tags = encoded(voice()), b"INFO" + 20 * (b"ICMT" + struct.pack("<I", 500) + 500 * b"x")
    wav = wav[:36] + b"LIST" + struct.pack("<I", len(tags)) + tags + wav[36:]
    np.testing.assert_array_equal(Audio.read(write("whole", wav)).samples, voice())
    for content in [wav, muxed("wav", "mp3", voice(), rate=8000), muxed("avi", "pcm_s16le", voice(), rate=8000)]:
        with refused("part", "truncated"):
            Audio.read(write("part", content[: len(content) * 3 // 4]))


def test_rf64_with_a_wrong_count_of_frames(write, voice):
    content = bytearray(encoded(voice(), "RF64"))
    struct.pack_into("<Q", content, content.index(b"ds64") + 24, 10**6)
    np.testing.assert_array_equal(Audio.read(write("a.wav", content)).samples, voice())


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
