"""Mixtures of diagonal Gaussians: training, MAP adaptation and top-N scoring."""

from samevoice.gmm.model import Gmm, Statistics
from samevoice.gmm.rotation import principal_axes
from samevoice.gmm.speaker_bank import SpeakerBank
from samevoice.gmm.training import train, update

__all__ = ["Gmm", "SpeakerBank", "Statistics", "principal_axes", "train", "update"]
