"""Reading a text file in blocks of whole lines."""

import os
from collections.abc import Iterator
from pathlib import Path

from samevoice.errors import SamevoiceError
from samevoice.io.files import reading

MAX_TEXT_BYTES = 2**34
MAX_LINE_CHARACTERS = 2**20
_BLOCK_CHARACTERS = 2**16


def text_blocks(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    """Yield (number of the first line, text). Every line ends in a newline."""
    not_text = f"{path}: is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')"
    with reading(path), Path(path).open(encoding="utf-8-sig") as file:
        if os.fstat(file.fileno()).st_size > MAX_TEXT_BYTES:
            raise SamevoiceError(f"{path}: is over {MAX_TEXT_BYTES:,} bytes; split it")
        line = 1
        try:
            while text := file.read(_BLOCK_CHARACTERS):
                rest = file.readline(MAX_LINE_CHARACTERS)
                text += rest
                if "\0" in text:
                    raise SamevoiceError(not_text)
                if len(rest) == MAX_LINE_CHARACTERS:
                    cause = f"is over {MAX_LINE_CHARACTERS:,} characters long; put each row on its own line"
                    raise line_error(path, line + text.count("\n"), cause)
                # Joining files leaves their byte-order marks in the middle.
                text = text.replace("\ufeff", "")
                yield line, text if text.endswith("\n") else text + "\n"
                line += text.count("\n")
        except UnicodeDecodeError as error:
            raise SamevoiceError(not_text) from error


def is_remark(line: str) -> bool:
    """Whether a line is blank or a comment. `#1` may be an id, so a comment needs a space after `#`."""
    return line.lstrip().lstrip("#")[:1] in ("", " ", "\t", "\n")


def line_error(path: object, line: int, cause_and_cure: str) -> SamevoiceError:
    return SamevoiceError(f"{path}, line {line}: {cause_and_cure}")
