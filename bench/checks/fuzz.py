"""Feed mutated files to every reader. Each must give a result or a one-line `SamevoiceError`.

    python bench/checks/fuzz.py --cases 2000 [--seed 0] [--only TARGET...]

A seed always gives the same cases. Inputs that show a fault are kept in a folder whose name is printed
first. A crash or a hang ends the run with a traceback, and leaves its input there under `current`.
"""

import argparse
import faulthandler
import gzip
import io
import json
import math
import shutil
import sys
import tempfile
import traceback
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

import samevoice
from samevoice import kaldi
from samevoice.errors import SamevoiceError, SamevoiceWarning
from samevoice.fmllr import Transform
from samevoice.gmm import Gmm
from samevoice.io.audio.audio import Audio, AudioFile
from samevoice.io.container import read_container, write_container
from samevoice.io.datasets.dataset import Dataset, Utterance
from samevoice.io.lists.scores import Scores
from samevoice.io.lists.trials import Trials

HANG_SECONDS = 30
SNIPPETS = [
    *(bytes([byte]) for byte in b'\0\xff\n\r\t ",;|#[]:-.01'),
    *(word.encode() for word in ["nan", "inf", "1e999", "-1", "target", "\ufeff", "\x85", "²", "٣", "9" * 30]),
    b"9" * 5000,
]
INTEGERS = [0, 1, 2, 64, 65, 255, 2**15, 2**16 - 1, 2**24, 2**31 - 1, 2**31, 2**32 - 1]
VALUES: list[object] = [
    None,
    True,
    -1,
    0,
    1,
    3,
    1000,
    10**9,
    2**70,
    -0.5,
    1e-300,
    1e300,
    math.nan,
    "",
    "x",
    [],
    ["x"],
    {},
]
EXTREMES = [math.nan, math.inf, 0, -1, 1e-38, 1e-19, 1e19, 3e38, -3e38]
KALDI_TABLES = {
    "wav.scp": b"r1 wav.ark:3\nr2 'b c.wav'\n",
    "segments": b"u1 r1 0.01 0.05\nu2 r2 0 -1 0\n",
    "utt2spk": b'u1 alice\nu2 "Mary Ann"\n',
    "spk2gender": b"alice f\n",
    "feats.scp": b"u1 feats.ark:3\nu2 feats.ark:3[1:2,0:1]\n",
}
LHOTSE = {
    "a_recordings.jsonl": b'{"id": "r", "sources": [{"type": "file", "channels": [0, 1], "source": "a.wav"}]}\n',
    "a_supervisions.jsonl": b'{"id": "u", "recording_id": "r", "start": 0, "duration": 1, "channel":1, "speaker": "s"}',
}
MANIFESTS = [
    b"path,speaker,sex,channel,start,end\na.wav,alice,f,0,0,0.05\nb c.wav,bob,,,,\n",
    b'client_id\tpath\tsentence\nc1\ta.wav\t"Go," she said.\nc2\tb c.wav\t"Open it.\n',
    b"ID,duration,wav,start,stop,spk_id\nu,0.05,a.wav,80,480,s\n",
]
NEMO = b'{"audio_filepath": "a.wav", "offset": 0.01, "duration": 0.05, "label": "s"}\n'


def mutate_bytes(content: bytes, random: Random) -> bytes:
    data = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 4, 8])):
        # Half of the changes go to the start, where the header is.
        at = random.randint(0, min(len(data), random.choice([100, len(data)])))
        span = slice(at, at + random.choice([1, 1, 2, 4, 16]))
        match random.randrange(12):
            case 0:
                del data[at:]
            case 1:
                del data[span]
            case 2:
                data[at:at] = data[span] * random.choice([1, 2, 500])
            case 3 | 4:
                data[at:at] = random.choice(SNIPPETS)
            case 5 | 6:
                data[span] = random.choice(SNIPPETS)
            case 7 | 8:
                data[at : at + 4] = random.choice(INTEGERS).to_bytes(4, random.choice(["little", "big"]))
            case _:
                data[at : at + 1] = random.randbytes(1)
    return bytes(data)


def mutate_header(content: bytes, random: Random) -> bytes:
    def places(node: Any) -> Iterator[tuple[Any, Any]]:
        if isinstance(node, dict | list):
            for key in node if isinstance(node, dict) else range(len(node)):
                yield node, key
                yield from places(node[key])

    envelope = json.loads(content)
    owner, key = random.choice(list(places(envelope["header"])))
    if random.random() < 0.15:
        del owner[key]
    else:
        owner[key] = random.choice(VALUES)
    return json.dumps(envelope).encode()


def mutate_json(content: bytes, random: Random) -> bytes:
    if random.random() < 0.5:
        return mutate_bytes(content, random)
    return json.dumps(json.loads(mutate_header(b'{"header": %s}' % content, random))["header"]).encode()


def mutate_array(content: bytes, random: Random) -> bytes:
    array: NDArray[Any] = np.load(io.BytesIO(content))
    with np.errstate(all="ignore"):
        extreme = np.array(random.choice(EXTREMES)).astype(array.dtype)
        match random.randrange(6):
            case 0:
                array = np.atleast_1d(array)[: random.choice([0, 1, -1])]
            case 1:
                array = np.atleast_1d(array)[..., : random.choice([0, 1, -1])]
            case 2:
                array = random.choice([array.T, array.ravel(), array[None], extreme])
            case 3:
                array = array.astype(random.choice(["?", "i1", "u8", "f2", "f8", ">f4", "c8", "U4"]))
            case 4 if array.size:
                array.flat[random.randrange(array.size)] = extreme
            case _:
                array[...] = extreme
    np.save(result := io.BytesIO(), np.asarray(array, order="C"))
    return result.getvalue()


def mutate_member(content: bytes, random: Random) -> bytes:
    """Change one member of a container and keep the checksums valid, to reach the code behind them."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(result, "w") as changed:
        header, *arrays = source.namelist()
        chosen, mutate = random.choice([(header, mutate_header), (random.choice(arrays), mutate_array)])
        if random.random() < 0.2:
            mutate = mutate_bytes
        for name in source.namelist():
            member = source.read(name)
            changed.writestr(zipfile.ZipInfo(name), mutate(member, random) if name == chosen else member)
    return result.getvalue()


@dataclass(frozen=True)
class Target:
    name: str
    """Also the name of the file, which lies among the valid files that it may refer to."""
    read: Callable[[Path], object]
    samples: list[bytes]
    mutate: Callable[[bytes, Random], bytes] = mutate_bytes


def read_audio(path: Path) -> None:
    for recording in [*AudioFile(path).distinct_channels(), AudioFile(path, 0, 0.01, 0.05)]:
        assert all(np.isfinite(block).all() for block in recording.blocks(8000))


def read_dataset(path: Path) -> None:
    for utterance in Dataset.read(path):
        utterance.audio.check()
        utterance.audio.identity()


def read_scores(path: Path) -> None:
    scores = Scores.read(path)
    assert np.array_equal(scores.aligned(Trials(scores.pairs)), scores.values)


def audio_samples() -> Iterator[bytes]:
    sound = np.random.default_rng(0).uniform(-0.5, 0.5, (800, 2))
    forms = [("WAV", coding) for coding in ["PCM_16", "ULAW", "PCM_24", "FLOAT", "IMA_ADPCM"]]
    forms += [(container, "PCM_16") for container in ["WAVEX", "RF64", "W64", "CAF", "AU", "FLAC", "AIFF", "NIST"]]
    for container, coding in [*forms, ("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3", "MPEG_LAYER_III")]:
        soundfile.write(content := io.BytesIO(), sound, 8000, coding, format=container)
        yield content.getvalue()


def media_samples() -> Iterator[bytes]:
    import av

    sound = np.random.default_rng(0).uniform(-0.5, 0.5, (1, 4800)).astype(np.float32)
    forms = [("mp4", "aac"), ("webm", "libopus"), ("adts", "aac"), ("mpegts", "mp2"), ("avi", "mp3"), ("wav", "mp3")]
    for form, codec in [*forms, ("flv", "aac"), ("wv", "wavpack"), ("ogg", "libopus"), ("matroska", "flac")]:
        with av.open(content := io.BytesIO(), "w", format=form, options={"fflags": "+bitexact"}) as container:
            tracks = 2 if form in ("matroska", "mpegts") else 1
            for stream in [container.add_stream(codec, rate=48000, layout="mono") for _ in range(tracks)]:
                assert isinstance(stream, av.AudioStream)
                frame = av.AudioFrame.from_ndarray(sound, format="fltp", layout="mono")
                frame.sample_rate, frame.pts = 48000, 0
                container.mux([*stream.encode(frame), *stream.encode(None)])
        yield content.getvalue() * (2 if form == "ogg" else 1)


def model_targets(scratch: Path) -> Iterator[Target]:
    mixtures, transforms = [], []
    for binary in (True, False):
        kaldi.write_gmm(scratch, Gmm([0.25, 0.75], [[1, 2], [3, 4]], [[1, 2], [3, 4]]), binary=binary)
        mixtures.append(scratch.read_bytes())
        kaldi.write_transform(scratch, Transform.identity(2), binary=binary)
        transforms.append(scratch.read_bytes())
    yield Target("final.dubm", kaldi.read_gmm, mixtures)
    yield Target("transform.mat", kaldi.read_transform, transforms)
    write_container(scratch, "system", {"rate": 8000}, {"means": np.eye(3), "names": np.array(["1"])})
    for name, mutate in [("container", mutate_bytes), ("container-members", mutate_member)]:
        yield Target(name, lambda path: read_container(path, "system"), [scratch.read_bytes()], mutate)


def synthetic_voice(speaker: int, take: int) -> Audio:
    """Six seconds of syllables, with a pitch and a timbre for each speaker."""
    own, random = np.random.default_rng(speaker), np.random.default_rng([speaker, take])
    time, knots = np.arange(6 * 16000) / 16000, np.arange(0, 6.1, 0.1)

    def wander(lowest: float, highest: float) -> NDArray[np.float64]:
        return np.asarray(np.interp(time, knots, random.uniform(lowest, highest, len(knots))))

    phase = 2 * np.pi * np.cumsum(own.uniform(100, 200) * wander(0.8, 1.2)) / 16000
    buzz = sum(own.uniform() * wander(0, 1) ** 3 * np.sin(number * phase) for number in range(1, 30))
    return Audio((buzz + random.normal(0, 0.1, len(time))) * wander(0, 1) ** 3 / 20, 16000)


def system_targets(scratch: Path) -> Iterator[Target]:
    """A changed system or voiceprint that loads must also give a finite score, or be refused then."""
    data = [
        Utterance(f"{speaker}-{take}", str(speaker), synthetic_voice(speaker, take))
        for speaker in range(12)
        for take in range(3)
    ]
    speech = synthetic_voice(99, 0)
    systems, voiceprints = {}, {}
    for recipe, settings in [("telephone-gmm", {}), ("wideband-ivector", {"rank": 4})]:
        system = samevoice.train(data, recipe, cohort=data, settings={"num_components": 8, **settings})
        system = system.adapt(data[:9], "style").calibrate(data[::3], data[1::3] + data[2::3])
        system.save(scratch)
        systems[scratch.read_bytes()] = system
        system.enroll([speech]).save(scratch)
        voiceprints[scratch.read_bytes()] = system

    def check(result: samevoice.Result) -> None:
        assert math.isfinite(result.score), "the score is not finite"
        assert result.llr is None or math.isfinite(result.llr), "the likelihood ratio is not finite"

    def use_system(path: Path) -> None:
        system = samevoice.load(path)
        person = system.enroll([speech])
        check(system.verify(person, speech))
        check(system.verify(person, speech, two_speaker=True, transform="style"))

    def use_voiceprint(path: Path) -> None:
        person = samevoice.Voiceprint.load(path)
        repr(person)
        makers = [system for system in systems.values() if system.fingerprint in person.entries]
        for system in makers or systems.values():
            check(system.verify(person, speech))

    yield Target("system", use_system, list(systems), mutate_member)
    yield Target("voiceprint", use_voiceprint, list(voiceprints), mutate_member)


def targets(folder: Path) -> Iterator[Target]:
    """Fill the folder with valid files, and yield the ways to read a changed one."""
    sounds = list(audio_samples())
    for name, content in {
        **KALDI_TABLES,
        **LHOTSE,
        "a.wav": sounds[0],
        "b c.wav": sounds[1],
        "wav.ark": b"r1 " + sounds[0],
    }.items():
        (folder / name).write_bytes(content)
    kaldi.write_archive(folder / "valid.ark", [("u1", np.eye(4, dtype=np.float32)), ("u2", np.ones(3))])
    archive = (folder / "valid.ark").replace(folder / "feats.ark").read_bytes()
    sizes = np.array([0, 1], "<f4").tobytes() + np.array([2, 2], "<i4").tobytes()
    compressed = [
        b"u \0B" + kind + sizes + bytes(range(size)) for kind, size in [(b"CM ", 20), (b"CM2 ", 8), (b"CM3 ", 4)]
    ]
    archives = [archive, b"u1 [\n 1 2\n 3 4 ]\nu2 [ 1 2 ]\n", *compressed]
    trials = [b"a b target\na c nontarget\n", b"1 a b\n0 a c\n", b'Title\nenroll;test;key\n"a b";c;yes\n']
    scores = [b"a b 1.5\na c -2\n", b"a;b;1,5;target\na;c;1.234,5;imp\n", b'enroll,test,score\n"a\nb",c,1\n']
    trials += [b"model\ttest\tside\tkey\nm\tc\ta\t1\nm\tc\tb\t0\n", b"m u bonafide target\nm v A01 spoof\n"]
    scores += [b"m c a 1.5\nm c b 2\n", b"a b 0.5 target 9.1 9.2 0.1 0.2\n"]

    yield Target("audio", read_audio, sounds)
    yield Target("media", read_audio, list(media_samples()))
    yield Target("trials", Trials.read, trials)
    yield Target("scores", read_scores, scores)
    yield Target("list.csv", read_dataset, MANIFESTS)
    yield Target("nemo.json", read_dataset, [NEMO], mutate_json)
    yield Target("nemo.json.gz", read_dataset, [gzip.compress(NEMO, mtime=0)])
    for name, content in LHOTSE.items():
        yield Target(name, read_dataset, [content], mutate_json)
    for extension in ["ulaw", "gsm", "g722"]:
        yield Target(f"call.{extension}", read_audio, [bytes(range(208, 241)) * 20])
    for name, content in KALDI_TABLES.items():
        read = read_dataset if name.endswith(".scp") else lambda path: read_dataset(path.parent)
        yield Target(name, read, [content])
    yield Target("any.ark", lambda path: list(kaldi.read_archive(path)), archives)
    recipe = b'base = "telephone-gmm"\n[front_end]\nwindow = 300\n[branches.gmm]\ntop = 3\n'
    yield Target("recipe.toml", samevoice.Recipe.load, [recipe])
    yield from model_targets(folder / "scratch")
    yield from system_targets(folder / "scratch")


def outcome(target: Target, path: Path) -> str:
    """Return "read", "refused", or what went wrong and where."""
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    try:
        target.read(path)
    except SamevoiceError as error:
        return "refused" if "\n" not in str(error) else "a message of several lines"
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} at {place.filename}:{place.lineno}"
    finally:
        faulthandler.cancel_dump_traceback_later()
    return "read"


def fuzz(target: Target, path: Path, seed: int, cases: int) -> int:
    """Return how many cases showed a fault, and keep the first of each kind."""
    for sample in target.samples:
        path.write_bytes(sample)
        target.read(path)  # mutations of a sample that is refused anyway would test little
    outcomes: Counter[str] = Counter()
    for case in range(cases):
        random = Random(f"{seed} {target.name} {case}")
        path.unlink()  # quicker than truncating, which makes some file systems flush
        path.write_bytes(target.mutate(random.choice(target.samples), random))
        result = outcome(target, path)
        if result not in ("read", "refused", *outcomes):
            print(f"  {shutil.copy(path, path.parents[1] / f'{case}-{target.name}')}: {result}")
        outcomes[result] += 1
    path.write_bytes(target.samples[0])
    faults = cases - outcomes["read"] - outcomes["refused"]
    print(f"{target.name:20} {outcomes['read']:7} read {outcomes['refused']:7} refused {faults:7} faults")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=int, default=2000, help="for each target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", metavar="TARGET")
    arguments = parser.parse_args()
    faulthandler.enable()
    warnings.simplefilter("ignore", SamevoiceWarning)
    warnings.simplefilter("error", RuntimeWarning)
    (folder := Path(tempfile.mkdtemp(prefix="samevoice-fuzz-")) / "current").mkdir()
    print(f"Inputs are in {folder.parent}", flush=True)
    faults, wanted = 0, set(arguments.only or ())
    for target in targets(folder):
        if target.name in wanted or not arguments.only:
            faults += fuzz(target, folder / target.name, arguments.seed, arguments.cases)
            wanted.discard(target.name)
        if arguments.only and not wanted:
            break  # the last targets take a while to prepare
    if wanted:
        parser.error(f"no target is called {wanted.pop()}")
    if not faults:
        shutil.rmtree(folder.parent)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
