"""One labelled recording of a data set. Quick to import, since voiceprints need `Sex`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, cast

from samevoice.io.audio.audio import AudioSource, Recording, as_recording

if TYPE_CHECKING:
    from samevoice.io.kaldi.archives import StoredEmbedding, StoredFeatures

Sex = Literal["f", "m"]


@dataclass(frozen=True)
class Utterance:
    """Who speaks in a recording and, where known, through what and on which occasion. `audio` may be a path."""

    id: str
    speaker: str
    audio: "Recording | StoredFeatures | StoredEmbedding"
    sex: Sex | None = None
    handset: str | None = None
    session: str | None = None

    def __post_init__(self) -> None:
        if not hasattr(self.audio, "identity"):
            object.__setattr__(self, "audio", as_recording(cast(AudioSource, self.audio)))
