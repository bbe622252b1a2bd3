"""Data sets that are a table or JSON with a row for each utterance: ours, Common Voice, SpeechBrain, NeMo, lhotse."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from samevoice.errors import MachineError, SamevoiceError
from samevoice.io.audio.audio import AudioFile
from samevoice.io.datasets.kaldi_directory import to_sex
from samevoice.io.datasets.utterance import Utterance
from samevoice.io.kaldi.scp import CommandAudio, allowed_command, locate
from samevoice.io.lists.pairs import to_channel
from samevoice.io.lists.table import Schema, Table, line_error, text_blocks, to_number

_HEADINGS = {
    "path": "path filepath audiopath audiofilepath wavpath wav audio audiofile file filename recording",
    "speaker": "speaker speakerid spk spkid clientid speakername person label",
    "id": "utteranceid uttid id utt utterance",
    "sex": "sex gender",
    "handset": "handset handsettype microphone device",
    "session": "session sessionid chapter chapterid",
    "channel": "channel side",
    "start": "start starttime startseconds begin offset",
    "end": "end endtime endseconds",
    "stop": "stop",
    "duration": "duration",
}
_SCHEMA = Schema({name: words.split() for name, words in _HEADINGS.items()}, required=["path", "speaker"])
_TIMES = ("duration", "start", "end", "stop")
_MAX_JSON_LINE = 2**30
_NOT_SPACE = re.compile(r"\S")

_Row = dict[str, Any]
"""Fields by their names in `_HEADINGS`. Times are numbers, and empty fields are left out."""
_Rows = Iterator[tuple[int, _Row]]


def read_manifest(path: Path, allow_commands: bool) -> list[Utterance]:
    """Return the utterances in the order of the rows."""
    folders = [path.absolute().parent, Path.cwd()]  # absolute, as a worker may run in another folder
    find = cache(partial(locate, folders))
    if not re.search(r"\.jsonl?(\.gz)?$", path.name, re.IGNORECASE):
        if re.search("client.?id", " ".join((table := Table(path, _SCHEMA)).header), re.IGNORECASE):  # Common Voice
            folders.insert(0, folders[0] / "clips")
        rows = list(_table_rows(table))
    elif {"sources", "recording_id"}.intersection(next(_json_objects(path), (0, {}))[1]):
        rows = list(_lhotse_rows(path, allow_commands))
    else:
        rows = [(line, _json_row(entry, path, line)) for line, entry in _json_objects(path)]
    uses = Counter((row.get("path"), row.get("channel")) for _, row in rows)
    utterances, lines = [], dict[str, int]()
    for line, row in rows:
        utterance = _utterance(row, find, uses[row.get("path"), row.get("channel")] == 1, path, line)
        if utterance.id in lines:
            raise line_error(path, line, f"{utterance.id!r} is on line {lines[utterance.id]} too; give each its own id")
        lines[utterance.id] = line
        utterances.append(utterance)
    if not utterances:
        raise SamevoiceError(f"{path}: has no rows; check that it is the right file")
    return utterances


def _utterance(row: _Row, find: Callable[[str], Path], is_alone: bool, path: Path, line: int) -> Utterance:
    for name in _SCHEMA.required:
        if name not in row:
            raise line_error(path, line, f"has no {name}; fill it in, or put '# ' before a remark")
    # Windows writes backslashes, and SpeechBrain has a variable for the corpus's folder.
    name = re.sub(r"^(\$data_root|\{data_root\})/", "", row["path"].replace("\\", "/"))
    channel = to_channel(row.get("channel", ""), path, line)
    start, end, duration = row.get("start", 0.0), row.get("end", row.get("stop")), row.get("duration")
    # SpeechBrain counts samples. Its duration is the excerpt's or the file's, and seconds could not exceed either.
    if "stop" in row and duration is not None and (end - start > duration + 1 or start == end == 0):
        start, end = start / (rate := _rate(find(name))), row["stop"] / rate or None
    default_id = name if channel is None else f"{name}:{channel}"
    if end is None and "start" in row and duration is not None:
        end = round(start + duration, 9)
    if (start or end is not None) and not (is_alone and not start and row.keys().isdisjoint(["end", "stop"])):
        default_id += f":{start}-{end or ''}"
    if not 0 <= start < (float("inf") if end is None else end):
        raise line_error(path, line, f"cannot run from {start} to {end} s; give 0 <= start < end")
    part = channel, start, end
    audio = CommandAudio(row["command"], *part) if "command" in row else AudioFile(find(name), *part)
    sex = to_sex(row.get("sex", ""), path, line)
    return Utterance(row.get("id", default_id), row["speaker"], audio, sex, row.get("handset"), row.get("session"))


def _rate(path: Path) -> int:
    try:
        return AudioFile(path).rate
    except MachineError:
        raise
    except SamevoiceError:
        return 16000  # any will do: the file is refused when it is used, where --skip-bad can leave it out


def _table_rows(table: Table) -> _Rows:
    if not table.header:
        raise SamevoiceError(f"{table.name}: has no header with the columns path and speaker; add one")
    times = [name for name in _TIMES if name in table.columns]
    if "duration" in times and not ("stop" in times or ("start" in times and "end" not in times)):
        times.remove("duration")  # it only describes the audio, in any unit
    for heading in (table.header[table.columns[name]] for name in times):
        if re.search(r"\((?!(s|secs?|seconds?)\))", heading, re.IGNORECASE):
            raise SamevoiceError(f"{table.name}: the column {heading!r:.60} is not in seconds; convert it")
    texts = {name: at for name, at in table.columns.items() if name not in _TIMES}
    for lines, columns in table.batches():
        rows = [_Row({name: row[at] for name, at in texts.items() if row[at]}) for row in zip(*columns, strict=True)]
        for name in times:
            fields = {index: field for index, field in enumerate(columns[table.columns[name]]) if field}
            seconds = table.numbers(list(fields.values()), lines[list(fields)], f"{name} in seconds")
            for index, value in zip(fields, seconds.tolist(), strict=True):
                rows[index][name] = value
        for line, row in zip(lines.tolist(), rows, strict=True):
            if "duration" in times and "stop" in row and "duration" not in row:
                raise table.error(line, "has no duration to show whether `stop` counts seconds or samples; fill it in")
            yield line, row


def _json_objects(path: Path) -> _Rows:
    """Yield the objects of JSON lines, of an array, or of SpeechBrain's object of ids. Numbers stay text."""
    text = "".join(block for _, block in text_blocks(path, _MAX_JSON_LINE))
    decoder, line, start, end = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str), 1, 0, 0
    while content := _NOT_SPACE.search(text, end):
        line, start = line + text.count("\n", start, content.start()), content.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            raise line_error(path, getattr(error, "lineno", line), "is not valid JSON; correct it") from error
        if isinstance(value, dict) and all(isinstance(entry, dict) for entry in value.values()):
            value = [{"id": key} | entry for key, entry in value.items()]
        for entry in value if isinstance(value, list) else [value]:
            if not isinstance(entry, dict):
                raise line_error(path, line, "is not a JSON object; write one for each utterance")
            yield line, entry


def _json_row(entry: _Row, path: Path, line: int) -> _Row:
    fields = {key: value for key, value in entry.items() if isinstance(value, str) and value}
    row = {name: fields[key] for name, key in _json_keys(tuple(fields)).items()}
    if re.search("[\0\ud800-\udfff]", "".join(row.values())):
        raise line_error(path, line, "has an escape that is no character; correct it")
    return row | {name: to_number(row[name]) for name in _TIMES if name in row}


@lru_cache(64)
def _json_keys(keys: tuple[str, ...]) -> dict[str, str]:
    return {name: keys[places[0]] for name, places in _SCHEMA.find_columns(keys).items()}


def _lhotse_rows(path: Path, allow_commands: bool) -> _Rows:
    """Join supervisions to recordings. Either file may be named, as the two names differ in that word alone."""
    kinds = ("recordings", "supervisions")
    listing, path = (path.with_name(re.sub("|".join(kinds), kind, path.name)) for kind in kinds)
    if listing == path:
        raise SamevoiceError(f"{path}: cannot find its partner; put 'recordings' and 'supervisions' in their names")
    recordings = {str(entry.get("id")): (line, entry) for line, entry in _json_objects(listing)}
    for line, entry in _json_objects(path):
        try:
            place, recording = recordings[entry["recording_id"]]
            wanted = entry.get("channel", "0")
            wanted = wanted if isinstance(wanted, list) else [wanted]
            sources = (each for each in recording["sources"] if set(wanted) <= set(each["channels"]))
            source = next(each for each in sources if len(wanted) in (1, len(each["channels"])))
            channel = str(source["channels"].index(wanted[0])) if len(wanted) == 1 else ""
            row = _json_row(entry | {"path": source["source"], "channel": channel}, path, line)
            if source["type"] == "command":
                row["command"] = allowed_command(row["path"], allow_commands, listing, place)
        except (LookupError, TypeError, AttributeError, StopIteration) as error:
            raise line_error(path, line, f"its recording or channel is not in {listing.name}; correct it") from error
        if source["type"] not in ("file", "command") or recording.get("transforms"):
            raise line_error(listing, place, "is not a plain file or command; save its audio as a file")
        yield line, row
