"""Choosing a decoder: libsndfile for PCM and FLAC, and FFmpeg for whatever libsndfile cannot read whole."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO, Protocol

from samevoice.arrays import Floats
from samevoice.errors import SamevoiceError
from samevoice.io.audio.samples import MAX_CHANNELS, as_rate
from samevoice.io.files import reading

_RAW = {"ulaw": ("ULAW", 8000), "alaw": ("ALAW", 8000), "sln": ("PCM_16", 8000), "sln16": ("PCM_16", 16000)}
HEADERLESS = (*_RAW, "gsm", "g722")
"""Extensions of telephone files, which have nothing else to go by."""

_SNDFILE = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"caff", b".snd", b"dns.", b"NIST", b"fLaC", b"OggS")
_OGG_STREAM_START = b"OggS\0\2"


class Decoder(Protocol):
    """An open audio file, to be read once. `length` is the samples in each channel, if the header says so exactly."""

    rate: int
    channels: int
    length: int | None

    def seek(self, position: int) -> int:
        """Move to this sample or an earlier one, and return which."""

    def chunks(self) -> Iterator[Floats]:
        """Yield the rest of the samples, as finite (n, channels) arrays of bounded size."""


@contextmanager
def open_audio(source: str | bytes, name: str) -> Iterator[Decoder]:
    """Open a file, or the content of one, and check its header."""
    with reading(name), ExitStack() as stack:

        def open_file() -> BinaryIO:
            file: BinaryIO = io.BytesIO(source) if isinstance(source, bytes) else io.FileIO(source)
            return stack.enter_context(file)

        decoder = _choose_decoder(open_file, stack, name)
        as_rate(decoder.rate, name)
        if not 1 <= decoder.channels <= MAX_CHANNELS:
            raise SamevoiceError(f"{name}: has {decoder.channels} channels; export at most {MAX_CHANNELS}")
        yield decoder


def _choose_decoder(open_file: Callable[[], BinaryIO], stack: ExitStack, name: str) -> Decoder:
    """The libraries are imported here, so that a caller waits only for the one that its files need."""
    file, extension = open_file(), name.rpartition(".")[2].lower()
    if not (signature := file.read(4)):
        raise SamevoiceError(f"{name}: is empty (0 bytes); record or copy it again")
    headerless = extension if extension in HEADERLESS and signature not in _SNDFILE else ""
    if signature == b"PK\3\4" and not headerless:
        raise SamevoiceError(f"{name}: is a voiceprint, a system or another zip archive, not audio; name a recording")
    # One Ogg stream stays with libsndfile, which gives Opus at its own rate, not at 48 kHz, and seeks exactly.
    if headerless in _RAW or (signature in _SNDFILE and not (signature == b"OggS" and _has_second_stream(file))):
        from samevoice.io.audio.sndfile import SndfileDecoder, UnsupportedError

        with suppress(UnsupportedError):
            return SndfileDecoder(file, stack, name, _RAW.get(headerless))
    from samevoice.io.audio.ffmpeg import FfmpegDecoder

    return FfmpegDecoder(open_file, stack, name, headerless or None)


def _has_second_stream(ogg: BinaryIO) -> bool:
    piece = b""
    while more := ogg.read(2**20):
        if _OGG_STREAM_START in (piece := piece[-len(_OGG_STREAM_START) :] + more):
            return True
    return False
