"""Decoding with PyAV, for what libsndfile cannot read: M4A, WebM, shorten and more."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO

import av

from samevoice.arrays import Floats
from samevoice.errors import SamevoiceError
from samevoice.io.audio.samples import BLOCK_SAMPLES, to_float


class MediaDecoder:
    """A `Decoder` for the first audio stream of a file.

    FFmpeg gets an open file, a fixed demuxer and no protocols. So it cannot take the file for a
    playlist, nor follow a reference in it to another file or to the network.
    """

    length: int | None = None

    def __init__(self, file: BinaryIO, demuxer: str, name: str) -> None:
        self._name = name
        with self._explained():
            options = {"protocol_whitelist": "none"}
            self._container = av.open(file, "r", format=demuxer, container_options=options)
            if not self._container.streams.audio:
                raise SamevoiceError(f"{name}: has no audio track; name a file with sound")
            frames = self._container.decode(audio=0)
            first = next(frames, None)
        if first is None:
            raise SamevoiceError(f"{name}: is empty or damaged, with no audio to decode; export it again")
        # A decoded frame is right where a header may not be, as in AAC with band replication.
        self.rate: int = first.sample_rate
        self.channels: int = len(first.layout.channels)
        self._frames = chain([first], frames)

    def seek(self, position: int) -> int:
        return 0  # time stamps are not exact to the sample

    def chunks(self) -> Iterator[Floats]:
        converter = av.AudioResampler(format="flt", frame_size=BLOCK_SAMPLES // self.channels)
        with self._explained():
            for frame in chain(self._frames, [None]):
                if frame and (frame.sample_rate, len(frame.layout.channels)) != (self.rate, self.channels):
                    raise SamevoiceError(f"{self._name}: changes its format midway; convert it with ffmpeg")
                for converted in converter.resample(frame):
                    yield to_float(converted.to_ndarray().reshape(-1, self.channels), self._name)

    def close(self) -> None:
        self._container.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except SamevoiceError:
            raise
        except (av.FFmpegError, OSError, ValueError) as error:
            raise SamevoiceError(
                f"{self._name}: is truncated, damaged or in an unknown coding; copy or export it again"
            ) from error
