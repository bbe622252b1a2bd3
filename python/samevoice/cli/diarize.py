"""Commands that tell unknown people apart."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import samevoice as sv
from samevoice.cli.options import audio_files, judge, listening_options, open_people, together
from samevoice.cli.output import check_output, check_plot, counted, save_plot, say, say_json, say_table, span

_grouping_options = together(
    click.option(
        "--speakers",
        type=click.IntRange(1),
        metavar="N",
        help="Find exactly this many speakers. By default their number is estimated.",
    ),
    click.option(
        "--threshold",
        type=float,
        metavar="SCORE",
        help="Take two voices for one speaker if they score at least this. It needs no calibration.",
    ),
)


@click.command()
@click.argument("audio", type=Path)
@click.option(
    "--people", type=Path, metavar="GALLERY", help="Name the speakers who are in this gallery or folder of voiceprints."
)
@click.option(
    "--false-accept", type=float, metavar="RATE", help="With --people, how often to risk naming an impostor (0.01)."
)
@click.option("--rttm", type=Path, help="Write the turns in NIST's RTTM format.")
@click.option("--plot", type=Path, help="Draw the timeline, as .png, .svg or .pdf.")
@_grouping_options
@listening_options
def diarize(
    audio: Path,
    people: Path | None,
    rttm: Path | None,
    plot: Path | None,
    system: str | None,
    json: bool,
    **options: Any,
) -> None:
    """Who spoke when?

    This is speaker diarization: it finds the speakers in AUDIO, and the turns of each.
    """
    check_output(rttm, "list of segments")
    check_plot(plot)
    found = judge(system).diarize(*audio_files([audio]), people=people and open_people(people, system), **options)
    if rttm:
        found.save_rttm(rttm)
    if plot:
        save_plot(sv.plots.turns(found.segments, title=audio.name), plot)
    if json:
        say_json({"file": found.recording, "segments": [turn._asdict() for turn in found.segments]})
        return
    say(f"Found {counted(len(found.speakers), 'speaker')} in {counted(len(found.segments), 'turn')}.")
    say_table((span(start, end), speaker) for start, end, speaker in found.segments)


@click.command()
@click.argument("audio", type=Path, nargs=-1, required=True, metavar="AUDIO...|FOLDER")
@_grouping_options
@listening_options
def cluster(audio: Sequence[Path], system: str | None, json: bool, **options: Any) -> None:
    """Group recordings by speaker.

    Each recording must hold one person. A FOLDER stands for all the recordings in it and in its subfolders.
    """
    from samevoice.io.datasets.folders import recordings_in

    files = audio_files([path for each in audio for path in (recordings_in(each) if each.is_dir() else [each])])
    labels = judge(system).cluster(files, **options)
    if json:
        say_json([{"file": file.name, "speaker": label} for file, label in zip(files, labels, strict=True)])
        return
    say(f"Found {counted(max(labels) + 1, 'speaker')} in {counted(len(files), 'recording')}.")
    say_table([("speaker", "recording"), *sorted(zip(labels, (file.name for file in files), strict=True))])
