"""Commands that tell unknown people apart."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import samevoice as sv
from samevoice.cli.options import audio_files, judge, listening_options, open_people, together
from samevoice.cli.output import check_output, check_plot, save_plot, say, say_json, say_table

_grouping_options = together(
    click.option("--speakers", type=click.IntRange(1), metavar="N", help="How many people there are, if you know."),
    click.option("--threshold", type=float, help="The score from which two voices are one. It needs no calibration."),
)


@click.command()
@click.argument("audio", type=Path)
@click.option(
    "--people", type=Path, metavar="GALLERY", help="Name those who are in this gallery, or folder of voiceprints."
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
    """Who spoke when?"""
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
    say(f"{len(found.speakers)} speaker(s), in {len(found.segments)} turn(s).")
    say_table((f"{start:9.2f}", "to", f"{end:.2f} s", speaker) for start, end, speaker in found.segments)


@click.command()
@click.argument("audio", type=Path, nargs=-1, required=True, metavar="AUDIO...|FOLDER")
@_grouping_options
@listening_options
def cluster(audio: Sequence[Path], system: str | None, json: bool, **options: Any) -> None:
    """Group recordings by speaker.

    Each holds one person. A FOLDER stands for all the recordings in it.
    """
    from samevoice.io.datasets.folders import recordings_in

    files = audio_files([path for each in audio for path in (recordings_in(each) if each.is_dir() else [each])])
    labels = judge(system).cluster(files, **options)
    if json:
        say_json([{"file": file.name, "speaker": label} for file, label in zip(files, labels, strict=True)])
        return
    say(f"{max(labels) + 1} speaker(s) in {len(files)} recording(s).")
    say_table(sorted(zip(labels, (file.name for file in files), strict=True)))
