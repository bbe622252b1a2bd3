"""Commands that answer questions about a voice."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import samevoice as sv
from samevoice.cli.options import (
    DEFAULT_SYSTEM,
    audio_files,
    decision_options,
    judge,
    listening_options,
    open_gallery,
    open_people,
    two_speaker_option,
)
from samevoice.cli.output import check_output, check_plot, complain, counted, save_plot, say, say_json, say_table, span

if TYPE_CHECKING:
    from samevoice.io.audio.audio import AudioFile

_recordings = click.argument("audio", type=Path, nargs=-1, required=True)
_pool_option = click.option(
    "--pool", is_flag=True, help="Take the recordings as one person's, and give one answer for all of them."
)
_ANSWERS = {True: "Same speaker", False: "Different speakers", None: "Cannot tell"}


@click.command()
@click.argument("first", type=Path, metavar="A")
@click.argument("second", type=Path, metavar="B")
@listening_options
@two_speaker_option
@decision_options
def compare(first: Path, second: Path, system: str | None, json: bool, **options: Any) -> None:
    """Are two recordings of the same person?

    A holds one known person, and B is the recording in question. The answer is "Same speaker", "Different speakers"
    or "Cannot tell", with the log-likelihood ratio (LLR) that it rests on.
    """
    files = audio_files([first, second])
    chosen = sv.load(system or DEFAULT_SYSTEM)
    result = chosen.compare(*files, **options)
    if not json:
        say(*_explain(result))
        return
    given = {key: value for key, value in options.items() if value is not None}
    inputs = [_provenance(chosen, file) for file in files]
    say_json(
        dataclasses.asdict(result)
        | {"version": sv.__version__, "fingerprint": chosen.fingerprint, "options": given, "inputs": inputs}
    )


@click.command()
@_recordings
@click.option("-o", "--output", type=Path, help="The voiceprint to write, such as NAME.voiceprint.")
@click.option("--add", is_flag=True, help="Add to the voiceprint that is already in that file.")
@click.option(
    "--gallery",
    type=Path,
    help="Add to this gallery, one file of many people, in place of -o. A missing one is created.",
)
@click.option("--name", help="The person's name in the gallery.")
@click.option(
    "--force", is_flag=True, help="Keep all the speech, even if it is too short, is clipped or sounds like two people."
)
@listening_options
def enroll(
    audio: Sequence[Path],
    output: Path | None,
    add: bool,
    gallery: Path | None,
    name: str | None,
    force: bool,
    system: str | None,
    json: bool,
) -> None:
    """Make a voiceprint from recordings of one person.

    Give about 20 s of speech or more, if possible from several occasions.
    """
    from samevoice.io.files import locked

    if gallery and name is not None and not output:
        files = audio_files(audio)
        # Opening a new gallery makes its file, which a refused enrollment should not leave behind.
        added = files if gallery.exists() else judge(system).enroll(files, force=force)
        people = open_gallery(gallery, system, may_be_new=True)
        done = f"{'Added to' if name in people else 'Saved'} {name} in {gallery}"
        person = people.add(name, added, force=force)
    elif output and not gallery and name is None:
        check_output(output, "voiceprint", updates=output if add else None)
        done = f"{'Added to' if add else 'Replaced' if output.is_file() else 'Saved'} {output}"
        with locked(output) if output.is_file() else nullcontext():
            person = judge(system).enroll(audio_files(audio), add_to=output if add else None, force=force)
            person.save(output)
    else:
        raise click.UsageError("Give either -o FILE, or --gallery FILE with --name NAME.")
    seconds = round(person.speech_seconds, 2)
    if json:
        say_json({"file": str(output or gallery), "recordings": person.recordings, "speech_seconds": seconds})
        return
    say(f"{done}. The voiceprint has {seconds:.1f} s of speech from {counted(person.recordings, 'recording')}.")
    if seconds < 10:
        say(f"That is little speech; 20 s or more works much better. Add recordings{' with --add' * bool(output)}.")


@click.command()
@click.argument("gallery", type=Path)
@click.argument("name")
def remove(gallery: Path, name: str) -> None:
    """Erase a person from a gallery.

    `samevoice info GALLERY` lists who is in it.
    """
    open_gallery(gallery, None).remove(name)
    say(f"Removed {name} from {gallery}.")


@click.command()
@click.argument("voiceprint", type=Path, metavar="VOICEPRINT|GALLERY")
@_recordings
@click.option("--name", help="The person in GALLERY whom the speaker claims to be.")
@_pool_option
@listening_options
@two_speaker_option
@decision_options
def verify(
    voiceprint: Path,
    audio: Sequence[Path],
    name: str | None,
    pool: bool,
    system: str | None,
    json: bool,
    **options: Any,
) -> int:
    """Is this the person who enrolled?

    VOICEPRINT is a file that enroll made; a GALLERY needs --name. Each recording gets its own answer.
    """
    if name is None:
        person = _load_voiceprint(voiceprint, if_gallery="say who it should be with --name, or run identify")
    else:
        person = open_gallery(voiceprint, system)[name]
    chosen = judge(system)

    def answer(name: str, files: Sequence[AudioFile]) -> dict[str, Any]:
        result = chosen.verify(person, files, **options)
        if not json:
            first, *details = _explain(result)
            say(f"{name}: {first}", *details)
        return dataclasses.asdict(result)

    return _answer_each(answer, audio_files(audio), pool, json)


@click.command()
@click.argument("people", type=Path, metavar="GALLERY|FOLDER")
@_recordings
@click.option(
    "--top",
    type=click.IntRange(1),
    default=3,
    metavar="N",
    help="Show this many of the best candidates. The default is 3.",
)
@_pool_option
@listening_options
@two_speaker_option
@decision_options
def identify(
    people: Path,
    audio: Sequence[Path],
    top: int,
    pool: bool,
    system: str | None,
    json: bool,
    **options: Any,
) -> int:
    """Which of the enrolled people is this, if any?

    This is open-set identification: the answer may be nobody. GALLERY is a file that enroll --gallery made. A FOLDER
    holds a NAME.voiceprint for each person.
    """
    known = open_people(people, system)
    identify = partial(judge(system).identify, known) if isinstance(known, Path) else known.identify

    def answer(name: str, files: Sequence[AudioFile]) -> dict[str, Any]:
        found = identify(files, **options)
        best = found.candidates[:top]
        if not json:
            doubt = next((result.reason for _, result in found if result.accepted is None), "")
            answers = {
                True: found.name,
                False: f"No match among the {found.people:,} enrolled" if found.people else "Nobody is enrolled",
                None: f"Cannot tell: {doubt}",
            }
            say(f"{name}: {answers[found.accepted]}")
            say_table(("", person, _figures(result)) for person, result in best)
        candidates = [{"name": person} | dataclasses.asdict(result) for person, result in best]
        return {"name": found.name, "accepted": found.accepted, "candidates": candidates}

    return _answer_each(answer, audio_files(audio), pool, json)


@click.command()
@click.argument("voiceprint", type=Path)
@click.argument("audio", type=Path)
@click.option("--rttm", type=Path, help="Write the segments in NIST's RTTM format.")
@click.option("--plot", type=Path, help="Draw the timeline, as .png, .svg or .pdf.")
@listening_options
@decision_options
def track(
    voiceprint: Path,
    audio: Path,
    rttm: Path | None,
    plot: Path | None,
    system: str | None,
    json: bool,
    **options: Any,
) -> None:
    """When does an enrolled person speak?

    VOICEPRINT is a file that enroll made, and AUDIO is a recording of any number of people.
    """
    check_output(rttm, "list of segments")
    check_plot(plot)
    person = _load_voiceprint(voiceprint, if_gallery="run diarize --people to find its people in a recording")
    found = judge(system).track(person, *audio_files([audio]), **options)
    if rttm:
        found.save_rttm(rttm, voiceprint.stem)
    if plot:
        title = f"{voiceprint.stem} in {audio.name}"
        save_plot(
            sv.plots.timeline(
                found.times, found.scores, threshold=found.threshold, segments=found.segments or (), title=title
            ),
            plot,
        )
    if json:
        say_json(vars(found))
        return
    where = "" if found.channel is None else f" on channel {found.channel}"
    if found.segments is None:
        say(f"Cannot tell{where}: {found.reason}.")
        rows = ((f"{time:.2f}", f"{score:.3f}") for time, score in zip(found.times, found.scores, strict=True))
        say_table([("time", "score"), *rows])
        return
    if not found.segments:
        say(f"{voiceprint.stem} was not recognized anywhere{where}.")
        return
    total = sum(end - start for start, end in found.segments)
    say(f"{voiceprint.stem} was recognized for {total:.1f} s{where}, in {counted(len(found.segments), 'segment')}.")
    say(*(span(start, end) for start, end in found.segments))


def _load_voiceprint(path: Path, if_gallery: str) -> sv.Voiceprint:
    from samevoice.io.audio.audio import AUDIO_FILE
    from samevoice.io.container import stored_kind
    from samevoice.io.database import is_database

    if is_database(path):
        raise click.UsageError(f"{path}: is a gallery; {if_gallery}.")
    if AUDIO_FILE.fullmatch(path.name) and path.is_file() and not stored_kind(path):
        raise click.UsageError(f"{path}: is a recording; name a voiceprint first, which enroll makes.")
    return sv.Voiceprint.load(path)


def _answer_each(
    answer: Callable[[str, Sequence[AudioFile]], dict[str, Any]], files: Sequence[AudioFile], pool: bool, json: bool
) -> int:
    """One bad recording among several costs no other its answer. Return the exit status."""
    records, errors = [], []
    for group in [files] if pool else [[file] for file in files]:
        name = " + ".join(file.name for file in group)
        try:
            records.append({"file": name} | answer(name, group))
        except sv.SamevoiceError as error:
            if pool or len(files) == 1 or not str(error).startswith(f"{name}: "):
                raise
            errors.append(error)
            complain("error", error)
            code = "no_speech" if isinstance(error, sv.NoSpeechError) else "unreadable"
            records.append({"file": name, "accepted": None, "reason_code": code, "error": str(error)})
    if json:
        say_json(records)
    return 2 if errors else 0


def _explain(result: sv.Result) -> list[str]:
    if result.accepted is None:
        return [f"Cannot tell: {result.reason}.", f"  {_figures(result)}"]
    lines = [f"{_ANSWERS[result.accepted]}."]
    if result.llr is not None:
        favored, other = ("one speaker", "two") if result.llr >= 0 else ("two speakers", "one")
        ratio = math.exp(abs(result.llr))
        odds = ratio - ratio % 10 ** (math.floor(math.log10(ratio)) - 1)  # Two digits, and never an overstatement.
        times = f"{'at least ' * result.llr_is_capped}{odds:,g} times"
        lines.append(f"  The evidence is {times} as likely with {favored} as with {other}.")
    return [*lines, f"  Why: {result.reason}.", f"  {_figures(result)}"]


def _figures(result: sv.Result) -> str:
    parts = [f"score {result.score:.3f}"]
    parts += [f"LLR {result.llr:.2f}"] if result.llr is not None else []
    parts += [f"channel {result.channel}"] if result.channel is not None else []
    parts += [f"transform {result.transform}"] if result.transform != "none" else []
    return ", ".join([*parts, f"{result.speech_seconds:.1f} s of speech", f"system {result.system}"])


def _provenance(system: sv.System, file: AudioFile) -> dict[str, Any]:
    import hashlib

    digest = None
    if Path(file.path).is_file():  # A pipe cannot be read again.
        with Path(file.path).open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
    part = {"channel": file.channel, "start": file.start, "end": file.end}
    return {"file": file.name, "sha256": digest, **part, "speech_regions": system.speech_regions(file)}
