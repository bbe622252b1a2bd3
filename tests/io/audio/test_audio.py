import io
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest
import soundfile

from samevoice.io import files as reading
from samevoice.io.audio import audio as audio_module
from samevoice.io.audio.audio import Audio, AudioFile, as_recording
from samevoice.io.audio.samples import BLOCK_SAMPLES, Resampler, to_float
from samevoice.io.audio.sndfile import SndfileDecoder


def joined(recording, rate):
    return np.concatenate(list(recording.blocks(rate)))


@pytest.fixture
def clip(tmp_path, voice):
    soundfile.write(tmp_path / "clip.wav", voice(), 8000)
    return tmp_path / "clip.wav"


@pytest.mark.parametrize(
    "samples",
    [
        np.array([-32768, 0, 16384], np.int16),
        np.array([-32768, 0, 16384], ">i2"),
        np.array([-(2**31), 0, 2**30], np.int32),
        np.array([0, 128, 192], np.uint8),
        [-32768, 0, 16384],
        np.array([-1, 9, 0, 9, 0.5])[::2],
    ],
)
def test_samples_are_scaled_and_left_unchanged(samples):
    before = np.array(samples)
    floats = to_float(samples)
    assert floats.dtype == np.float32
    assert floats.tolist() == [-1, 0, 0.5]
    np.testing.assert_array_equal(samples, before)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        ([0, np.nan], 8000, "NaN"),
        ([0, 1e300], 8000, "huge"),
        (np.zeros((2, 1000)), 8000, "samples.T"),
        (b"\0\0", 8000, "Audio.from_bytes"),
        ([[0.0], [0.0, 0.0]], 8000, "rectangular"),
        ([100_000], 8000, "scale"),
        ([0.0], 16, "sample rate"),
        ([0.0], 8000.5, "sample rate"),
        ([0.0], float("nan"), "sample rate"),
        ([0.0], "8000", "sample rate"),
    ],
)
def test_unusable_samples_are_refused(refused, samples, rate, cause):
    with refused("mine", cause):
        Audio(samples, rate, name="mine")


def test_audio_does_not_follow_the_callers_array(voice):
    samples = voice()
    audio = Audio(samples, np.int64(8000))
    samples[:] = 0
    np.testing.assert_array_equal(audio.samples, voice())
    assert audio.seconds == 2


def test_empty_audio_has_one_voice_and_no_blocks():
    for shape in [(0,), (0, 2)]:
        (only,) = Audio(np.zeros(shape), 16000).distinct_channels()
        assert list(only.blocks(8000)) == []


def test_every_kind_of_source_gives_the_same_samples(clip, voice):
    with clip.open("rb") as file:
        for source in [clip, str(clip), file, io.BytesIO(clip.read_bytes()), Audio(voice(), 8000)]:
            recording = pickle.loads(pickle.dumps(as_recording(source)))
            np.testing.assert_array_equal(joined(recording, 8000), voice())


def test_other_sources_are_refused(clip, refused):
    for source, cause in [
        (np.zeros(9), "Audio(samples, rate)"),
        (b"RIFF", "Audio.from_bytes"),
        (bytearray(b"RIFF"), "Audio.from_bytes"),
        (memoryview(b"RIFF"), "Audio.from_bytes"),
        ({"array": [0.0], "sampling_rate": 8000}, "Audio(samples, rate)"),
        (io.StringIO("text"), "'rb'"),
        (io.BytesIO(), "rewind"),
        (clip.parent, "is a folder"),
        (clip.with_name("absent.wav"), "no such file"),
        ("a\0b.wav", "null character"),
    ]:
        with refused(cause):
            as_recording(source).check()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_can_be_read_twice(clip, voice):
    os.mkfifo(pipe := clip.with_name("pipe"))
    threading.Thread(target=pipe.write_bytes, args=[clip.read_bytes()], daemon=True).start()
    recording = AudioFile(pipe)
    for _ in range(2):
        np.testing.assert_array_equal(joined(recording, 8000), voice())
    assert recording.identity() is None


def test_an_endless_stream_is_refused(monkeypatch, refused):
    monkeypatch.setattr(reading, "MAX_STREAM_BYTES", 1000)
    with refused("over 1,000 bytes"):
        Audio.read(io.BytesIO(bytes(2000)))


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
@pytest.mark.parametrize("end", [1.25, 99, None])
def test_a_part_of_a_channel(tmp_path, voice, name, end):
    soundfile.write(tmp_path / name, np.column_stack([voice(1), voice(2)]), 8000)
    expected = voice(2)[4000 : end and int(end * 8000)]
    np.testing.assert_array_equal(Audio.read(tmp_path / name, 1, 0.5, end).samples, expected)
    np.testing.assert_array_equal(joined(AudioFile(tmp_path / name, 1, 0.5, end), 8000), expected)


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ({"channel": 1}, "no channel 1"),
        ({"channel": -1}, "no channel -1"),
        ({"start": 2.0}, "ends before"),
        ({"start": -1}, "0 <= start"),
        ({"start": 1, "end": 1}, "0 <= start"),
        ({"end": float("nan")}, "0 <= start"),
    ],
)
def test_a_part_that_is_not_there_is_named_early(clip, refused, part, cause):
    with refused(clip, cause):
        AudioFile(clip, **part).check()


def test_a_file_that_changes_its_rate_while_in_use(clip, voice, refused):
    recording = AudioFile(clip)
    recording.check()
    soundfile.write(clip, voice(), 16000)
    with refused(clip, "changed"):
        joined(recording, 8000)


@pytest.mark.parametrize("rate", [16000, 44100, 48000])
def test_resampling_keeps_a_tone_and_drops_what_would_alias(rate):
    def tone(hertz, rate):
        return 0.4 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)

    result = joined(Audio(tone(1000, rate) + tone(5000, rate), rate), 8000)
    np.testing.assert_allclose(result[200:-200], tone(1000, 8000)[200:-200], atol=1e-3)


def test_resampling_does_not_depend_on_the_cuts(voice):
    def resampled(pieces):
        resampler = Resampler(44100, 16000)
        return np.concatenate([*map(resampler.push, pieces), resampler.finish()])

    samples = voice(rate=44100)
    np.testing.assert_array_equal(resampled(np.split(samples, [1, 1, 700, 30001])), resampled([samples]))


def test_ten_hours_are_read_in_bounded_memory(write):
    count = 10 * 3600 * 8000
    soundfile.write(content := io.BytesIO(), np.zeros(2), 8000, format="WAV")
    path = write("long.wav", content.getvalue()[:40] + (2 * count).to_bytes(4, "little"))
    os.truncate(path, 44 + 2 * count)  # sparse, where the file system allows
    tracemalloc.start()
    try:
        lengths = [len(block) for block in AudioFile(path).blocks(8000)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        path.unlink()
    assert sum(lengths) == count
    assert max(lengths) <= BLOCK_SAMPLES
    assert peak < 20e6


def test_identity_follows_the_audio(clip, voice):
    clip.with_name("link.wav").symlink_to(clip)
    assert AudioFile(clip).identity() == AudioFile(clip.with_name("link.wav")).identity()
    assert Audio(voice(), 8000).identity() == Audio(voice().astype(float), 8000, name="other").identity()
    call = Audio(np.column_stack([voice(1), voice(2)]), 8000)
    different = [
        *(AudioFile(clip, *part) for part in [(), (0,), (None, 1.0), (None, 0.0, 1.0)]),
        *(Audio(*audio) for audio in [(voice(), 8000), (voice(), 16000), (voice().reshape(-1, 2), 8000)]),
        call,
        *call.distinct_channels(),
    ]
    identities = [recording.identity() for recording in different]
    os.utime(clip, ns=(0, 0))
    identities.append(AudioFile(clip).identity())
    assert None not in identities
    assert len(set(identities)) == len(identities)
    assert AudioFile(clip.with_name("absent.wav")).identity() is None


def test_identity_notices_a_replacement_of_the_same_size_and_time(clip, voice):
    recording, status = AudioFile(clip), clip.stat()
    before, _ = recording.identity(), joined(recording, 8000)
    soundfile.write(other := clip.with_name("other.wav"), voice(1), 8000)
    os.utime(other, ns=(status.st_atime_ns, status.st_mtime_ns))
    other.replace(clip)
    assert (clip.stat().st_size, clip.stat().st_mtime_ns) == (status.st_size, status.st_mtime_ns)
    assert recording.identity() != before
    np.testing.assert_array_equal(joined(recording, 8000), voice(1))


@pytest.fixture
def decodings(monkeypatch):
    """Grows by one whenever a file is decoded."""
    calls, chunks = [], SndfileDecoder.chunks
    monkeypatch.setattr(SndfileDecoder, "chunks", lambda decoder: calls.append(1) or chunks(decoder))
    return calls


def test_recordings_are_decoded_once_for_all_channels_and_rates(tmp_path, voice, decodings):
    soundfile.write(tmp_path / "call.wav", np.column_stack([voice(1, seconds=20), voice(2, seconds=20)]), 8000)
    soundfile.write(tmp_path / "mono.wav", voice(seconds=40), 8000)
    recordings = [AudioFile(tmp_path / "mono.wav"), AudioFile(tmp_path / "call.wav")]
    next(recordings[0].blocks(8000))  # a reader that stops early
    for rate in [8000, 16000]:
        lengths = [len(joined(one, rate)) for each in recordings for one in each.distinct_channels()]
        assert lengths == [40 * rate, 20 * rate, 20 * rate]
    assert len(decodings) == 2
    assert len(pickle.dumps(recordings)) < 2000


def test_a_long_recording_is_decoded_for_each_reading(clip, voice, decodings, monkeypatch):
    monkeypatch.setattr(audio_module, "_KEPT_SAMPLES", 1000)
    recording = AudioFile(clip)
    for _ in range(2):
        np.testing.assert_array_equal(joined(recording, 8000), voice())
    assert len(decodings) == 2


def test_many_recordings_hold_the_samples_of_few(clip):
    recordings = [AudioFile(clip, end=2.0 + index) for index in range(100)]
    chunks = [weakref.ref(next(recording.chunks())) for recording in recordings]
    assert 0 < sum(chunk() is not None for chunk in chunks) <= 8
    del recordings
    assert not any(chunk() is not None for chunk in chunks)


def test_an_excerpt_knows_its_start(tmp_path, voice):
    soundfile.write(path := tmp_path / "call.wav", np.column_stack([voice(1, seconds=6), voice(2, seconds=6)]), 8000)
    for excerpt in [AudioFile(path, start=0.5), Audio.read(path, start=0.5)]:
        assert [each.start for each in [excerpt, *excerpt.distinct_channels()]] == [0.5] * 3
    assert Audio(voice(), 8000).start == AudioFile(path).start == 0


def test_plain_wav_loads_no_heavy_library(clip):
    script = (
        "import sys, samevoice.io.container, samevoice.io.audio.audio as audio;"
        "list(audio.AudioFile(sys.argv[1]).blocks(8000));"
        "print(sorted({'av', 'scipy', 'soxr'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, clip], text=True).strip() == "[]"
