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
from samevoice.cli.output import check_output, check_plot, complain, save_plot, say, say_json, say_table

if TYPE_CHECKING:
    from samevoice.io.audio.audio import AudioFile

_recordings = click.argument("audio", type=Path, nargs=-1, required=True)
_pool_option = click.option("--pool", is_flag=True, help="The recordings are phrases by one person; give one answer.")
_ANSWERS = {True: "Same speaker", False: "Different speakers", None: "Cannot tell"}


@click.command()
@click.argument("first", type=Path, metavar="A")
@click.argument("second", type=Path, metavar="B")
@listening_options
@two_speaker_option
@decision_options
def compare(first: Path, second: Path, system: str | None, json: bool, **options: Any) -> None:
    """Are two recordings of the same person?

    A holds one person, and B is the recording in question.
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
@click.option("--gallery", type=Path, help="In place of -o: the gallery to add to, which is made if need be.")
@click.option("--name", help="The person's name in the gallery.")
@click.option("--force", is_flag=True, help="Keep all the speech, even if it is too little or sounds like two people.")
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
    """Make a voiceprint from recordings of one person."""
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
    say(f"{done}: {seconds:.1f} s of speech from {person.recordings} recording(s).")
    if seconds < 10:
        say(f"That is little; 20 s or more works much better. Add recordings{' with --add' * bool(output)}.")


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
@click.option("--name", help="Who it should be, of the people in GALLERY.")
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
    """Is this the person of a voiceprint?

    VOICEPRINT is a file that enroll made. Each recording gets its own answer.
    """
    from samevoice.io.database import is_database

    if name is None and is_database(voiceprint):
        raise click.UsageError(f"{voiceprint}: is a gallery; say who it should be with --name, or run identify.")
    person = sv.Voiceprint.load(voiceprint) if name is None else open_gallery(voiceprint, system)[name]
    chosen = judge(system)

    def answer(name: str, files: Sequence["AudioFile"]) -> dict[str, Any]:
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
    "--top", type=click.IntRange(1), default=3, metavar="N", help="How many candidates to show; 3 by default."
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

    GALLERY is a file that enroll --gallery made. A FOLDER holds a NAME.voiceprint for each person.
    """
    known = open_people(people, system)
    identify = partial(judge(system).identify, known) if isinstance(known, Path) else known.identify

    def answer(name: str, files: Sequence["AudioFile"]) -> dict[str, Any]:
        found = identify(files, **options)
        best = found.candidates[:top]
        if not json:
            doubt = next((result.reason for _, result in found if result.accepted is None), "")
            answers = {
                True: found.name,
                False: f"Nobody of the {found.people:,} enrolled",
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
    """When does the person of a voiceprint speak?

    AUDIO is a recording of any number of people.
    """
    check_output(rttm, "list of segments")
    check_plot(plot)
    found = judge(system).track(voiceprint, *audio_files([audio]), **options)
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
    total = sum(end - start for start, end in found.segments)
    say(f"{voiceprint.stem} speaks for {total:.1f} s{where}, in {len(found.segments)} segment(s).")
    say_table((f"{start:9.2f}", "to", f"{end:.2f} s") for start, end in found.segments)


def _answer_each(
    answer: Callable[[str, Sequence["AudioFile"]], dict[str, Any]], files: Sequence["AudioFile"], pool: bool, json: bool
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


def _explain(result: "sv.Result") -> list[str]:
    if result.accepted is None:
        return [f"Cannot tell: {result.reason}.", f"  {_figures(result)}"]
    lines = [f"{_ANSWERS[result.accepted]}."]
    if result.llr is not None:
        side = "the same person" if result.llr >= 0 else "different people"
        ratio = math.exp(abs(result.llr))
        odds = ratio - ratio % 10 ** (math.floor(math.log10(ratio)) - 1)  # Two digits, and never an overstatement.
        lines.append(
            f"  The evidence is {'at least ' * result.llr_is_capped}{odds:,g} times likelier for {side} than otherwise."
        )
    return [*lines, f"  Why: {result.reason}.", f"  {_figures(result)}"]


def _figures(result: "sv.Result") -> str:
    parts = [f"score {result.score:.3f}"]
    parts += [f"LLR {result.llr:.2f}"] if result.llr is not None else []
    parts += [f"channel {result.channel}"] if result.channel is not None else []
    parts += [f"transform {result.transform}"] if result.transform != "none" else []
    return ", ".join([*parts, f"{result.speech_seconds:.1f} s of speech", f"system {result.system}"])


def _provenance(system: "sv.System", file: "AudioFile") -> dict[str, Any]:
    import hashlib

    digest = None
    if Path(file.path).is_file():  # A pipe cannot be read again.
        with Path(file.path).open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
    part = {"channel": file.channel, "start": file.start, "end": file.end}
    return {"file": file.name, "sha256": digest, **part, "speech_regions": system.speech_regions(file)}
