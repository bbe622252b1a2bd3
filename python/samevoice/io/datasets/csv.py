"""Data sets that are a CSV file with a row for each utterance."""

from pathlib import Path

from samevoice.errors import SamevoiceError
from samevoice.io.audio.audio import AudioFile
from samevoice.io.datasets.utterance import Utterance, to_sex
from samevoice.io.lists.layout import Schema
from samevoice.io.lists.table import Batch, Table

_SCHEMA = Schema(
    synonyms={
        "path": [
            "path",
            "filepath",
            "audiopath",
            "audiofilepath",
            "wavpath",
            "wav",
            "audio",
            "audiofile",
            "file",
            "filename",
            "recording",
        ],
        "speaker": ["speaker", "speakerid", "spk", "spkid", "clientid", "speakername", "person", "label"],
        "id": ["utteranceid", "uttid", "id", "utt", "utterance"],
        "sex": ["sex", "gender"],
        "handset": ["handset", "handsettype", "microphone", "device"],
        "session": ["session", "sessionid", "chapter", "chapterid"],
        "channel": ["channel", "side"],
        "start": ["start", "starttime", "startseconds", "begin"],
        "end": ["end", "endtime", "endseconds", "stop"],
    },
    required=["path", "speaker"],
)
_CHANNELS = {"": None, "a": 0, "b": 1, "left": 0, "right": 1}


def read_manifest(path: Path) -> list[Utterance]:
    """Return the utterances in the order of the rows."""
    table = Table(path, _SCHEMA)
    if not table.layout.columns:
        raise SamevoiceError(f"{path}: has no header with the columns path and speaker; add one")
    folder = path.absolute().parent  # a worker may run in another folder
    utterances = []
    lines: dict[str, int] = {}
    for batch in table.batches():
        starts, ends = _seconds(table, batch, "start"), _seconds(table, batch, "end")
        for index, line in enumerate(batch.lines.tolist()):
            row = dict.fromkeys(_SCHEMA.synonyms, "")
            row |= {name: batch.columns[position][index] for name, position in table.layout.columns.items()}
            utterance = _utterance(table, folder, line, row, starts.get(index, 0.0), ends.get(index))
            if (earlier := lines.setdefault(utterance.id, line)) != line:
                raise table.error(line, f"{utterance.id!r} is on line {earlier} too; give each row its own id")
            utterances.append(utterance)
    return utterances


def _seconds(table: Table, batch: Batch, name: str) -> dict[int, float]:
    """Return the times in a column by row, leaving out empty fields."""
    if name not in table.layout.columns:
        return {}
    fields = batch.columns[table.layout.columns[name]]
    rows = [row for row, field in enumerate(fields) if field]
    seconds = table.numbers([fields[row] for row in rows], batch.lines[rows], f"{name} in seconds")
    return dict(zip(rows, seconds.tolist(), strict=True))


def _utterance(
    table: Table, folder: Path, line: int, row: dict[str, str], start: float, end: float | None
) -> Utterance:
    for name in _SCHEMA.required:
        if not row[name]:
            raise table.error(line, f"has no {name}; fill it in, or put '# ' before a remark")
    if start < 0 or (end is not None and end <= start):
        raise table.error(line, f"cannot run from {start} to {end} s; give 0 <= start < end")
    channel = _channel(table, line, row["channel"])
    path = row["path"].replace("\\", "/")  # as Windows writes it
    default_id = path if channel is None else f"{path}:{channel}"
    if start or end is not None:
        default_id += f":{start}-{end or ''}"
    return Utterance(
        id=row["id"] or default_id,
        speaker=row["speaker"],
        audio=AudioFile(folder / path, channel, start, end),
        sex=to_sex(row["sex"], table.name, line),
        handset=row["handset"] or None,
        session=row["session"] or None,
    )


def _channel(table: Table, line: int, field: str) -> int | None:
    number = field.removesuffix(".0")  # as pandas writes a column that has gaps
    if number.isdecimal() and len(number) < 4:
        return int(number)
    if field.casefold() not in _CHANNELS:
        raise table.error(line, f"{field!r:.60} is not a channel; write its number from 0, or A or B")
    return _CHANNELS[field.casefold()]
