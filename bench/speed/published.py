"""The CPU time of a published network's embeddings and of general-2's, beside sherpa-onnx's, on the same clips.

python bench/speed/published.py MODEL.onnx FOLDER

It needs `pip install sherpa-onnx`. All run on one thread, from samples in memory.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import sherpa_onnx

import samevoice as sv

_CLIPS, _ROUNDS = 20, 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("folder", type=Path, help="a data set of mono speech")
    arguments = parser.parse_args()
    data = sv.Dataset.read(arguments.folder)
    clips = [sv.Audio.read(each.audio.path) for each in data[:: -(-len(data) // _CLIPS)]]
    published, default = sv.load(arguments.model), sv.load("general-2")
    peer = sherpa_onnx.SpeakerEmbeddingExtractor(sherpa_onnx.SpeakerEmbeddingExtractorConfig(arguments.model, 1))

    def ours(system: sv.System) -> list:
        return [vector for _, vector in system.embed(sv.Utterance(str(at), "", each) for at, each in enumerate(clips))]

    def theirs() -> list:
        vectors = []
        for clip in clips:
            (stream := peer.create_stream()).accept_waveform(clip.rate, clip.samples.ravel())
            stream.input_finished()
            vectors.append(peer.compute(stream))
        return vectors

    def timed(embed: Callable[[], list]) -> tuple[float, np.ndarray]:
        start, vectors = time.process_time(), np.array(embed())
        return time.process_time() - start, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    rounds = [(timed(partial(ours, published)), timed(theirs), timed(partial(ours, default))) for _ in range(_ROUNDS)]
    seconds = sum(len(clip.samples) / clip.rate for clip in clips)
    for name, runs in zip(("samevoice", "sherpa-onnx", "general-2"), zip(*rounds, strict=True), strict=True):
        print(f"{name:12} {seconds / min(spent for spent, _ in runs):.0f} times real time")
    (_, own), (_, other), _ = rounds[0]
    print(f"mean cosine between their embeddings: {(own * other).sum(axis=1).mean():.3f}")


if __name__ == "__main__":
    main()
