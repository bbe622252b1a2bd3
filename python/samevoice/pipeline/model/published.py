"""Makes a system of a published network, with the front end that its toolkit trained it on."""

from pathlib import Path
from typing import Any, cast

import msgspec

from samevoice.errors import SamevoiceError, naming
from samevoice.features import FrontEnd
from samevoice.io.onnx_file import HUB, OnnxFile
from samevoice.pipeline.model.recipe import Recipe, read_recipe
from samevoice.pipeline.model.system_model import Branch, SystemModel, hash_of, no_background
from samevoice.pipeline.scorers.onnx import OnnxScorer, OnnxSettings

_FAMILIES: dict[str, dict[str, Any]] = {
    "3d-speaker": {"taper": "povey"},
    "wespeaker": {"taper": "hamming"},
    "nemo": {"taper": "hann", "mel_scale": "slaney", "remove_dc": False, "low_hz": 0},
}
_COMMON: dict[str, Any] = {"any_band": True, "vad": "trained", "sample_rate": 16000, "num_filters": 80}
_METADATA = {
    "sample_rate": "sample_rate",
    "feat_dim": "num_filters",
    "window_size_ms": "frame_ms",
    "window_stride_ms": "shift_ms",
    "window_type": "taper",
}
"""sherpa-onnx's names for our settings."""
_NORMALIZATIONS = {"3d-speaker": "global-mean", "wespeaker": "global-mean", "nemo": "per_feature"}
_FILTER_BANKS = {"compensation": "none", "delta_order": 0, "keep_c0": True, "pitch": False, "embedding_dims": 0}
"""With as many cepstra as filters, these settings leave the filter banks whole."""
_FINGERPRINTED = (
    "sample_rate",
    "frame_ms",
    "shift_ms",
    "taper",
    "remove_dc",
    "mel_scale",
    "num_filters",
    "low_hz",
    "high_hz",
)
"""The fingerprint is computed at every load, so settings that later releases add must stay out of it."""


def load_published(source: str) -> SystemModel:
    """From an ONNX file, its name on the hub, or a recipe that names either."""
    is_recipe = source.lower().endswith(".toml") and not source.startswith(HUB)
    table = read_recipe(source) if is_recipe else {"branches": {"network": {"scorer": "onnx", "model": source}}}
    (name, settings), *others = Recipe.from_table(table | {"front_end": {}}, source).branches.items()
    if others or not isinstance(settings, OnnxSettings):
        raise SamevoiceError(f"{source}: is a recipe, which needs training unless its only branch is an onnx one")
    if not (place := settings.model).startswith(HUB):
        place = str(Path(source).parent / place) if is_recipe else place
    network = OnnxFile.read(place, settings.sha256)
    family = settings.family or _family(network)
    place = place if place.startswith(HUB) else str(Path(place).absolute())
    with naming(source):
        front_end = _front_end(network, family, table.get("front_end", {}), settings.front_end)
    branch = table["branches"][name] | {"model": place, "family": family, "sha256": network.sha256, "front_end": {}}
    changes = {"norm": "none", "front_end": msgspec.to_builtins(front_end), "branches": {name: branch}}
    recipe = Recipe.from_table({"name": Path(place).stem, "two_speaker": "clusters"} | table | changes, source)
    scorer = OnnxScorer.new(cast(OnnxSettings, recipe.branches[name]), network, front_end)
    identity = [family, *(getattr(front_end, setting) for setting in _FINGERPRINTED)]
    fingerprint = hash_of(identity, scorer.enrollment_arrays())[:16]
    branches = (Branch(front_end, fingerprint, scorer, None),)
    return SystemModel(source, recipe, fingerprint, branches, *no_background(front_end.dims))


def _family(network: OnnxFile) -> str:
    family, normalization = (network.metadata.get(key, "") for key in ("framework", "feature_normalize_type"))
    if family not in _FAMILIES:
        cause = f"its metadata names no toolkit among {', '.join(_FAMILIES)}"
    elif normalization not in ("", _NORMALIZATIONS[family]):
        cause = f"its metadata asks for the normalization {normalization!r:.40}, which {family}'s models do not use"
    else:
        return family
    raise SamevoiceError(f"{network.name}: {cause}; give its family in a recipe, as docs/published-networks.md shows")


def _front_end(network: OnnxFile, family: str, *changes: Any) -> FrontEnd:
    """A recipe overrules the metadata, and that the family's habits."""
    given = {setting: network.metadata[key] for key, setting in _METADATA.items() if key in network.metadata}
    table = _COMMON | _FAMILIES[family] | given
    try:
        for each in changes:
            table |= each
        table = {"high_hz": float(table["sample_rate"]) / 2} | table | _FILTER_BANKS
        return msgspec.convert(table | {"num_ceps": table["num_filters"]}, FrontEnd, strict=False)
    except (TypeError, ValueError, msgspec.ValidationError) as error:
        raise SamevoiceError(f"has no front end that can be used: {error}") from error
