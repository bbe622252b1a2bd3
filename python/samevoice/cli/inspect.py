"""Commands that show or hand over what is inside."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import samevoice as sv
from samevoice.cli.options import (
    DATA_HELP,
    SYSTEM_HELP,
    as_data,
    excerpt_options,
    job_options,
    json_option,
    long_job,
    output_option,
    parse_settings,
    settings_option,
    together,
)
from samevoice.cli.output import check_output, complain, say, say_json

if TYPE_CHECKING:
    from samevoice.arrays import Floats

_speech = together(click.argument("data", type=Path, metavar="DATA|AUDIO"), excerpt_options)
_arrays_output = output_option(
    "The file to write: a Kaldi .ark (with its .scp), a NumPy .npz or, for one recording, a .npy."
)


@click.command()
@click.argument("thing", required=False)
@json_option
def info(thing: str | None, json: bool) -> None:
    """Describe a file, a data set or this installation.

    THING is a system, voiceprint, gallery, recipe, data set or audio file. Without it, the installation is described.
    """
    import tomli_w

    from samevoice.pipeline.description import describe

    facts = describe(thing)
    # As TOML, a recipe's description is itself a recipe.
    say_json(facts) if json else say(*tomli_w.dumps(facts).rstrip().split("\n"))


@click.command(epilog=DATA_HELP)
@_speech
@_arrays_output
@click.option(
    "--recipe",
    default="wideband-gmm",
    metavar="NAME|FILE",
    help="Use this recipe's front end. The default is wideband-gmm.",
)
@click.option("--system", metavar="SYSTEM", help="Use this system's front end instead.")
@settings_option
@job_options
def features(
    data: Path, output: Path, recipe: str, system: str | None, settings: Sequence[str], **options: Any
) -> None:
    """Write each recording's features, such as MFCCs.

    Only the frames that voice activity detection (VAD) takes for speech are written.
    """
    check_output(output, "set of features")
    chosen = sv.Recipe.load(sv.load(system).recipe if system else recipe, parse_settings(settings))
    with long_job(options) as job:
        _save(output, sv.extract_features(as_data(data), chosen, **job))


@click.command(epilog=f"{SYSTEM_HELP} {DATA_HELP}")
@click.argument("system")
@_speech
@_arrays_output
@job_options
def embed(system: str, data: Path, output: Path, **options: Any) -> None:
    """Write each recording's speaker embedding, such as its i-vector."""
    check_output(output, "set of embeddings")
    loaded = sv.load(system)
    with long_job(options) as job:
        _save(output, loaded.embed(as_data(data), **job))


@click.command(epilog=SYSTEM_HELP)
@click.argument("system")
@output_option("The file to write, such as final.dubm or slow.mat.")
@click.option("--transform", metavar="NAME", help="Write this transform in place of the UBM.")
def export(system: str, output: Path, transform: str | None) -> None:
    """Write a system's UBM or fMLLR transform in Kaldi's format."""
    check_output(output, "Kaldi mixture" if transform is None else "Kaldi transform")
    loaded = sv.load(system)
    if transform is None:
        if loaded.ubm is None:
            raise sv.SamevoiceError(f"{system}: has no single UBM on plain features; train one such as wideband-gmm")
        sv.kaldi.write_gmm(output, loaded.ubm)
    elif transform in loaded.transforms:
        sv.kaldi.write_transform(output, loaded.transforms[transform])
    else:
        raise sv.SamevoiceError(f"{system}: has no transform {transform!r}; `samevoice info` lists its own")
    complain("saved", output)


def _save(path: Path, arrays: Iterable[tuple[str, Floats]]) -> None:
    from samevoice.io.numpy_files import write_numpy

    (sv.kaldi.write_archive if path.suffix.lower() == ".ark" else write_numpy)(path, arrays)
    complain("saved", path)
