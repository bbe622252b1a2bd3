"""Made-up speakers, for tests that need something like speech: pulses through formant filters, with fricatives."""

import numpy as np
import soundfile
from scipy.signal import lfilter

import samevoice as sv

RATE = 16000
VOWELS = np.array(
    [[730, 1090, 2440], [270, 2290, 3010], [300, 870, 2240], [530, 1840, 2480], [570, 840, 2410], [660, 1720, 2410]]
)


def sex(speaker):
    return "mf"[speaker % 2]


def speech(speaker, take=0, seconds=4.0, scale=1.0):
    """`scale` moves every formant, as a change of speaking style would."""
    own, rng = np.random.default_rng(speaker), np.random.default_rng([speaker, take])
    female = sex(speaker) == "f"
    pitch = own.uniform(170, 240) if female else own.uniform(90, 140)
    formants = np.column_stack([VOWELS, np.full(len(VOWELS), 3500), np.full(len(VOWELS), 5000)])
    formants = formants * own.uniform(0.85, 1.15, formants.shape) * (1.12 if female else 1) * scale
    parts = []
    while sum(map(len, parts)) < seconds * RATE:
        length = int(rng.uniform(0.12, 0.28) * RATE)
        cycles = np.cumsum(np.linspace(*rng.uniform(0.85, 1.15, 2), length) * pitch / RATE)
        sound = np.diff(np.floor(cycles), prepend=0) + 0.01 * rng.normal(size=length)
        for hertz in rng.choice(formants) * rng.uniform(0.97, 1.03, 5):
            sound = lfilter([1], [1, -1.94 * np.cos(2 * np.pi * hertz / RATE), 0.97**2], sound)
        parts.append(sound / sound.std() * np.hanning(length) ** 0.7 * rng.uniform(0.03, 0.1))
        if rng.random() < 0.4:
            parts.append(np.diff(rng.normal(size=1281)) * np.hanning(1280) * 0.012)
        if rng.random() < 0.3:
            parts.append(np.zeros(int(rng.uniform(0.05, 0.25) * RATE)))
    samples = np.concatenate(parts)[: int(seconds * RATE)]
    return (samples + 1e-4 * rng.normal(size=len(samples))).astype(np.float32)


def other_sound(kind):
    """Sound that is not speech, with a root mean square of 1."""

    def tones(seconds, *hertz, decay=0):
        time = np.arange(int(seconds * RATE)) / RATE
        return np.sin(2 * np.pi * np.outer(hertz, time)).sum(axis=0) * np.exp(-decay * time)

    rng, gap = np.random.default_rng(0), np.zeros(RATE // 12)
    parts = {
        "beep": [tones(0.5, 880)],
        "ringing": [tones(0.4, 400, 450), gap, tones(0.4, 400, 450), *[gap] * 6] * 2,
        "keypad": [
            part for low in (697, 852, 770, 941) for high in (1209, 1477) for part in (tones(0.15, low, high), gap)
        ],
        "chords": [tones(0.3, *root * np.array([1, 1.26, 1.5, 2, 3]), decay=6) for root in rng.uniform(150, 400, 14)],
        "clicks": [np.exp(-np.arange(size) / 60) * rng.normal(size=size) for size in rng.integers(1000, 4000, 25)],
    }[kind]
    return np.concatenate(parts) / np.concatenate(parts).std()


def audio(speaker, take=0, seconds=4.0, scale=1.0):
    return sv.Audio(speech(speaker, take, seconds, scale), RATE)


def write_folder(folder, speakers, takes, seconds=4.0, scale=1.0):
    """SPEAKER/TAKE.wav"""
    for speaker in speakers:
        (folder / f"s{speaker}").mkdir(parents=True)
        for take in takes:
            soundfile.write(folder / f"s{speaker}" / f"{take}.wav", speech(speaker, take, seconds, scale), RATE)
    return folder


def write_corpora(root):
    """Folders of disjoint speakers, and the trials of `enroll` against `test`."""
    write_folder(root / "corpus", range(100, 116), range(3))
    write_folder(root / "cohort", range(200, 216), range(1))
    write_folder(root / "slow", range(100, 108), range(3, 5), scale=0.85)
    write_folder(root / "enroll", range(8), range(1), seconds=8)
    write_folder(root / "test", range(8), range(1, 4))
    rows = [
        f"s{model} s{speaker}/{take}.wav {'target' if model == speaker else 'nontarget'}\n"
        for model in range(8)
        for speaker in range(8)
        for take in range(1, 4)
    ]
    (root / "test" / "trials").write_text("".join(rows))
    return root
