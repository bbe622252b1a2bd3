"""Train a back end on embeddings, score trials with cosine and PLDA, and measure the errors.

The embeddings are simulated, so the figures say nothing about real speech. Put your own i-vectors
or neural embeddings in their place: any (recordings, dims) array will do.
"""

import numpy as np

from samevoice import metrics
from samevoice.arrays import Doubles
from samevoice.backend import Backend

DIMS = 100
rng = np.random.default_rng(0)
voice_directions = rng.normal(size=(40, DIMS))
channel_directions = 3 * rng.normal(size=(15, DIMS))


def simulate(speakers: int, recordings: int) -> Doubles:
    """Return (speakers, recordings, dims): a voice, plus a channel and noise for each recording."""
    voices = rng.normal(size=(speakers, 1, len(voice_directions))) @ voice_directions
    channels = rng.normal(size=(speakers, recordings, len(channel_directions))) @ channel_directions
    return voices + channels + rng.normal(scale=10, size=channels.shape)


# Training learns the whitening, the LDA and the PLDA from one label for each recording.
training = simulate(speakers=300, recordings=10).reshape(-1, DIMS)
backend = Backend.train(training, speakers=np.repeat(range(300), 10), lda_dims=50)

# Enroll 500 new speakers from three recordings each, and try every model on everyone's fourth.
unseen = simulate(speakers=500, recordings=4)
models, tests = unseen[:, :3], unseen[:, 3]
model_speakers, test_speakers = np.indices((500, 500)).reshape(2, -1)
is_target = model_speakers == test_speakers

for name, matrix in {
    "dot product": models.mean(axis=1) @ tests.T,
    "LDA, cosine": backend.score_raw(models, tests, method="cosine"),
    "LDA, PLDA": backend.score_raw(models, tests, method="plda"),
}.items():
    scores = matrix.ravel()
    curve = metrics.det_curve(scores, is_target)
    low, high = metrics.eer_interval(scores, is_target, model_speakers, test_speakers)
    print(
        f"{name:12} EER {curve.eer():6.2%} (95% interval {low:.2%} to {high:.2%})"
        f"  minDCF {curve.min_dcf(metrics.VOXCELEB):.3f}"
    )
