"""Design an LDA-FIR filter for channel compensation, and write a recipe that uses it.

    python -m papers.lda_fir DATA -o lda-fir.toml
    samevoice train DATA --recipe lda-fir.toml -o my.system

The filter is the weighting of a cepstral coefficient's trajectory that best tells kinds of sound apart.
A channel shifts the whole trajectory whatever the sound, so the filter learns to reject it, provided that
DATA has many channels. The original method takes the kinds from phone labels; here they are a UBM's
best components.
"""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, sparse

from samevoice import Dataset, Recipe, SamevoiceError, Utterance, features, gmm
from samevoice.arrays import Doubles, Floats, Indices

BASE_RECIPE = "telephone-gmm"
TAPS = 301
_FRAME_STEP = 10
"""Neighboring trajectories are nearly the same."""


def design(data: Iterable[Utterance], num_components: int = 512) -> Doubles:
    """Return (TAPS,) weights for the setting `fir_taps`."""
    # Labels from box-car features would teach the filter to be that box-car.
    front_end = Recipe.load(BASE_RECIPE, {"compensation": "recording"}).front_end
    frames, trajectories = [], []
    for utterance in data:
        blocks = list(utterance.audio.blocks(front_end.sample_rate))
        statics = front_end.mfcc(np.concatenate(blocks))[:, 1:]
        for speech in features.extract_speech(front_end, blocks):
            starts = speech.positions - TAPS // 2
            chosen = np.flatnonzero((starts >= 0) & (starts + TAPS <= len(statics)))[::_FRAME_STEP]
            if len(chosen):
                frames.append(speech.frames[chosen])
                trajectories.append((sliding_window_view(statics, TAPS, axis=0), starts[chosen]))
    if (count := sum(map(len, frames))) < 2 * (TAPS + num_components):
        raise SamevoiceError(f"{count} trajectories of {TAPS} frames are too few; give more or longer speech")
    centers = np.concatenate(frames)
    sounds = gmm.train(centers, num_components).shortlist(centers, 1)[:, 0]
    return discriminant(
        (
            np.concatenate([windows[starts, coefficient] for windows, starts in trajectories])
            for coefficient in range(front_end.num_ceps - 1)
        ),
        sounds,
    )


def discriminant(coefficients: Iterable[Floats], labels: Indices) -> Doubles:
    """Return the leading linear discriminant, at unit length and with its largest weight positive.

    Args:
        coefficients: (trajectories, taps) for each coefficient. One filter serves them all, so their
            scatters are pooled, each at unit variance.
        labels: (trajectories,) the class at the center of each.
    """
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    members = sparse.csr_array((counts[classes] ** -0.5, (classes, np.arange(len(classes)))))
    total = between = 0.0
    for trajectories in coefficients:
        centered = trajectories - trajectories.mean(axis=0, dtype=np.float64)
        centered /= centered.std()
        weighted_means = members @ centered
        total, between = total + centered.T @ centered, between + weighted_means.T @ weighted_means
    taps = linalg.eigh(between, total - between)[1][:, -1]
    return taps * np.sign(taps[abs(taps).argmax()]) / np.linalg.norm(taps)


def write_recipe(path: Path, taps: Doubles) -> None:
    rows = "".join(f"    {tap:.6g},\n" for tap in taps)
    path.write_text(f'base = "{BASE_RECIPE}"\n\n[front_end]\ncompensation = "fir"\nfir_taps = [\n{rows}]\n')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", help="telephone speech, in any layout that `samevoice train` reads")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the recipe to write")
    options = parser.parse_args()
    try:
        write_recipe(options.output, design(Dataset.read(options.data)))
    except (SamevoiceError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
