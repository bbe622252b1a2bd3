"""From samples to features. Frames are float32 arrays of shape (frames, dims)."""

from samevoice.features.compensation import cms, fir, rasta, sliding_cms, warp
from samevoice.features.deltas import add_deltas
from samevoice.features.front_end import FrontEnd
from samevoice.features.mfcc import Mfcc
from samevoice.features.speech import Speech, SpeechExtractor, extract_speech

__all__ = [
    "FrontEnd",
    "Mfcc",
    "Speech",
    "SpeechExtractor",
    "add_deltas",
    "cms",
    "extract_speech",
    "fir",
    "rasta",
    "sliding_cms",
    "warp",
]
