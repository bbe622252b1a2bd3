"""Choosing a decoder by what a file holds, whatever it is called."""

import io
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

from samevoice.errors import SamevoiceError
from samevoice.io.audio.decoder import Decoder
from samevoice.io.audio.samples import MAX_CHANNELS, as_rate
from samevoice.io.audio.wav import PlainWavDecoder
from samevoice.io.files import reading

_START_BYTES = 4096
_SHORTEN_SPHERE = rb"NIST_1A.*embedded-shorten"
_SHORTEN_MU_LAW = rb"NIST_1A.*u-?law,embedded-shorten"
_ONLY_FFMPEG = {
    "mov": rb"....(ftyp|moov|mdat|wide)",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "nistsphere": _SHORTEN_SPHERE,
    "shn": rb"ajkg",
    "aac": rb"\xff[\xf0\xf1\xf8\xf9]",
    "amr": rb"#!AMR",
    "asf": rb"\x30\x26\xb2\x75",
}
"""Signatures, by the name of FFmpeg's demuxer. None of these formats is a playlist."""
_RARE_CODINGS = {"wav": rb"RIFF....WAVE", "ogg": rb"OggS", "caf": rb"caff"}
"""Formats that libsndfile reads, but not in every coding."""


@contextmanager
def open_audio(source: str | bytes, name: str) -> Iterator[Decoder]:
    """Open a file, or the content of one, and check its header."""
    with (
        reading(name),
        io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb", buffering=0) as file,  # noqa: PTH123
        closing(_choose_decoder(file, name)) as decoder,
    ):
        as_rate(decoder.rate, name)
        if not 1 <= decoder.channels <= MAX_CHANNELS:
            raise SamevoiceError(f"{name}: has {decoder.channels} channels; export at most {MAX_CHANNELS}")
        yield decoder


def _choose_decoder(file: BinaryIO, name: str) -> Decoder:
    start = file.read(_START_BYTES)
    if plain := PlainWavDecoder.open(file, start, name):
        return plain
    # Imported here, so that a caller who has only arrays or plain WAV does not wait for it to load.
    from samevoice.io.audio.sndfile import SndfileDecoder, UnsupportedFormatError

    file.seek(0)
    if not start:
        raise SamevoiceError(f"{name}: is empty (0 bytes); record or copy it again")
    if re.match(_SHORTEN_MU_LAW, start, re.DOTALL):
        raise SamevoiceError(f"{name}: is shorten-coded µ-law SPHERE; convert it with `sph2pipe -f wav`")
    if demuxer := _find_demuxer(_ONLY_FFMPEG, start):
        return _media_decoder(file, demuxer, name, "is in a format that needs PyAV")
    try:
        decoder = SndfileDecoder(file, start, name)
    except UnsupportedFormatError as error:
        if demuxer := _find_demuxer(_RARE_CODINGS, start):
            return _media_decoder(file, demuxer, name, "is damaged, or in a coding that needs PyAV")
        raise SamevoiceError(
            f"{name}: is not audio in a known format, or is damaged; convert it to WAV or FLAC"
        ) from error
    if decoder.length == 0 and len(start) == _START_BYTES and start.startswith(b"RIFF"):
        decoder.close()  # a recorder stopped before it could fill in the sizes
        return _media_decoder(file, "wav", name, "has an unfinished header, which needs PyAV")
    return decoder


def _find_demuxer(signatures: dict[str, bytes], start: bytes) -> str | None:
    return next((name for name, pattern in signatures.items() if re.match(pattern, start, re.DOTALL)), None)


def _media_decoder(file: BinaryIO, demuxer: str, name: str, cause: str) -> Decoder:
    try:
        from samevoice.io.audio.ffmpeg import MediaDecoder
    except ImportError as error:
        raise SamevoiceError(f"{name}: {cause}; run `pip install 'samevoice[media]'`") from error
    file.seek(0)
    return MediaDecoder(file, demuxer, name)
