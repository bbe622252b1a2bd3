"""Decoding with FFmpeg, through PyAV: MP3, M4A, WebM, the sound of videos and much more."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, repeat, zip_longest
from typing import Any, BinaryIO

import av
import numpy as np

from samevoice.arrays import Floats
from samevoice.errors import SamevoiceError
from samevoice.io.audio.samples import BLOCK_SAMPLES, MAX_CHANNELS, as_rate, to_float, truncated

_REFERENCES = {"concat", "dash", "hls", "imf", "image2", "lavfi", "mlv", "rtp", "rtsp", "sap", "sdp", "vobsub"}
_GUESSES = {"amrnb", "amrwb", "gsm"}  # these have no signature, so FFmpeg finds them in other bytes too
# FFmpeg gets an open file, no demuxer that refers to other files or addresses, and no protocol to open one with.
_FORMATS = ",".join(name for name in av.formats_available - _REFERENCES - _GUESSES if "," not in name)
_STREAMED = ("mp3", "mp3float", "mp2", "aac", "ac3", "eac3")
"""Codings that people cut and join as bytes, which leaves tags and halves of frames among the packets."""
_MAX_LOST_PACKETS = 50
_MAX_DELAY_SECONDS = 3600


class FfmpegDecoder:
    """A `Decoder` whose channels are those of every audio track, in order."""

    length: int | None = None

    def __init__(self, open_file: Callable[[], BinaryIO], stack: ExitStack, name: str, demuxer: str | None) -> None:
        def open_container() -> Any:
            options = {"protocol_whitelist": "none", "format_whitelist": demuxer or _FORMATS}
            return stack.enter_context(av.open(_Nameless(open_file()), "r", demuxer, container_options=options))

        self._name = name
        with self._explained("is not audio in a known format, or is damaged; convert it to WAV or FLAC"):
            container = open_container()
            indices = [stream.index for stream in container.streams.audio if stream.codec_context]
            if len(indices) > MAX_CHANNELS:
                raise SamevoiceError(f"{name}: has {len(indices)} audio tracks; export at most {MAX_CHANNELS}")
            # With a container for each, memory does not depend on how the tracks are interleaved.
            containers = [container, *(open_container() for _ in indices[1:])]
            self._streams = [each.streams[index] for each, index in zip(containers, indices, strict=False)]
            tracks = [self._frames(stream) for stream in self._streams]
            # A decoded frame is right where a header may not be, as in AAC with band replication.
            self._tracks = [(first, rest) for rest in tracks if (first := next(rest, None))]
        if not self._tracks:
            raise SamevoiceError(f"{name}: is not audio, or has no audio track that can be decoded; export it again")
        self.rate = max(as_rate(first.sample_rate, name) for first, _ in self._tracks)
        self.channels = sum(len(first.layout.channels) for first, _ in self._tracks)

    def seek(self, position: int) -> int:
        """Only MP3's time stamps count samples. Its frames borrow bits from earlier ones, so it needs a run-up."""
        stream, seconds = self._streams[0], position // self.rate - 2
        if stream.container.format.name != "mp3" or seconds <= 0:
            return 0
        with self._explained():
            origin = stream.start_time or 0
            stream.container.seek(origin + int(seconds / stream.time_base), stream=stream)
            first = next(rest := self._frames(stream), None)
        self._tracks = [(first, rest)] if first else []
        return round(float((first.pts - origin) * stream.time_base) * self.rate) if first else 0

    def chunks(self) -> Iterator[Floats]:
        size = BLOCK_SAMPLES // self.channels
        with self._explained():
            edges = np.cumsum([0, *(len(first.layout.channels) for first, _ in self._tracks)])
            for parts in zip_longest(*(self._blocks(first, rest, size) for first, rest in self._tracks)):
                present = {track: part for track, part in enumerate(parts) if part is not None}  # one may end early
                chunk = np.zeros((max(map(len, present.values())), self.channels), np.float32)
                for track, part in present.items():
                    chunk[: len(part), edges[track] : edges[track + 1]] = part
                yield to_float(chunk, self._name)

    def _blocks(self, first: Any, rest: Iterator[Any], size: int) -> Iterator[Floats]:
        """Yield (size, channels) of one track at the common rate; the last may be shorter."""
        # Silence goes before a track that starts late, so that times hold for all channels.
        delay = (first.time or 0) - min(other.time or 0 for other, _ in self._tracks)
        if delay > _MAX_DELAY_SECONDS:
            raise SamevoiceError(f"{self._name}: has a track that starts over an hour late; export each by itself")
        whole, rest_of_delay = divmod(round(delay * self.rate), size)
        silence = np.zeros((size, len(first.layout.channels)), np.float32)
        yield from repeat(silence, whole)
        pending, converter = silence[:rest_of_delay], av.AudioResampler("flt", rate=self.rate, frame_size=size)
        for frame in chain([first], rest, [None]):
            if frame and (frame.sample_rate, frame.layout.name) != (first.sample_rate, first.layout.name):
                raise SamevoiceError(f"{self._name}: changes its rate or channels midway; convert it with ffmpeg")
            for converted in converter.resample(frame):
                pending = np.concatenate([pending, converted.to_ndarray().reshape(converted.samples, -1)])
                while len(pending) >= size:
                    yield pending[:size]
                    pending = pending[size:]
        yield pending

    def _frames(self, stream: Any) -> Iterator[Any]:
        lost, is_indexed = 0, stream.container.format.name.startswith(("mov", "avi"))
        for count, packet in enumerate(stream.container.demux(stream)):
            if is_indexed and packet.is_corrupt:
                raise truncated(self._name)
            try:
                yield from packet.decode()
            except av.FFmpegError:
                lost += 1
                if is_indexed or stream.codec_context.name not in _STREAMED or lost > _MAX_LOST_PACKETS + count // 50:
                    raise

    @contextmanager
    def _explained(self, problem: str = "is truncated, damaged or badly joined; export it again") -> Iterator[None]:
        try:
            yield
        except SamevoiceError:
            raise
        except (av.FFmpegError, ValueError) as error:
            raise SamevoiceError(f"{self._name}: {problem}") from error


class _Nameless:
    """A file whose extension cannot sway FFmpeg, and whose refusal of a damaged offset PyAV does not print."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.read, self.tell = file, file.read, file.tell

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError, ValueError:
            return -1
