"""Recipes: every setting of a system, as TOML."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from samevoice.backend.normalization import SMALLEST_COHORT, Norm
from samevoice.errors import SamevoiceError, require_range
from samevoice.features.front_end import FrontEnd, FrontEnds
from samevoice.io.files import reading
from samevoice.pipeline.scorers import AnySettings

MOST_BRANCHES = 16
LARGEST_FILE = 1 << 20
_FOLDER = Path(__file__).with_name("recipes")


class CohortSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    size: int = 2000
    """The most recordings that are kept, spread evenly over those given."""
    nearest: int = 100
    """How many of the highest cohort scores adaptive S-norm uses."""
    left_out: int = 0
    """Of the very highest, before those. They may be the speaker's own."""
    same_sex: bool = False
    """Normalize a speaker by the members of their own sex."""

    def __post_init__(self) -> None:
        require_range("size", self.size, SMALLEST_COHORT, 100_000)
        require_range("nearest", self.nearest, SMALLEST_COHORT)
        require_range("left_out", self.left_out, 0)


class AugmentSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    channel: Literal["none", "microphone", "telephone"] = "none"
    """What is simulated in training: microphones, rooms and noise, or handsets and lines."""
    copies: int = 3
    """Of each piece of speech. The first is left as it is."""
    most_recordings: int = 5000
    """With a channel, training takes only so many, from every session in turn."""
    seed: int = 0

    def __post_init__(self) -> None:
        require_range("copies", self.copies, 1, 100)
        require_range("most_recordings", self.most_recordings, 1)
        require_range("seed", self.seed, 0)


class GuardSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Against a brief sound, such as an announcement, that two recordings share."""

    leave_out: float = 0
    """A test is scored again without each stretch that holds this share of its speech. 0 is never."""
    allowance: float = 1
    """Its score is at most this far above the lowest of those."""
    main_voice: bool = False
    """Enroll only a recording's main voice. It needs a scorer that tells voices apart."""

    def __post_init__(self) -> None:
        require_range("leave_out", self.leave_out, 0, 0.5)
        require_range("allowance", self.allowance, 0, 1e6)


class Recipe(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A front end, then branches whose normalized scores are added."""

    name: str = "custom"
    norm: Norm = "none"
    transform: Literal["none", "auto"] = "none"
    two_speaker: Literal["bimodal", "clusters"] = "bimodal"
    """Fit two Gaussians to the scores of short windows, or part the speech in two and score each side."""
    two_speaker_window: int = 150
    """Frames that are pooled before the bimodal fit."""
    front_end: FrontEnd = FrontEnd()
    augment: AugmentSettings = AugmentSettings()
    cohort: CohortSettings = CohortSettings()
    guards: GuardSettings = GuardSettings()
    branches: dict[str, AnySettings]

    def __post_init__(self) -> None:
        require_range("the number of branches", len(self.branches), 1, MOST_BRANCHES)
        require_range("two_speaker_window", self.two_speaker_window, 1, 3000)
        self.front_ends()

    def front_end_of(self, branch: AnySettings) -> FrontEnd:
        return msgspec.convert(msgspec.structs.asdict(self.front_end) | branch.front_end, FrontEnd, strict=False)

    def front_ends(self) -> FrontEnds:
        """The recipe's own, then any others that its branches have."""
        return FrontEnds([self.front_end, *map(self.front_end_of, self.branches.values())])

    @classmethod
    def load(cls, source: RecipeSource, settings: Mapping[str, Any] | None = None) -> Self:
        """Take a built-in recipe's name or a TOML file, then change `settings`.

        A key is a dotted path such as `front_end.window`, or the end of one.
        """
        if isinstance(source, Recipe):
            table, name = source.table(), source.name
        else:
            table, name = read_recipe(source), os.fspath(source)
        recipe = cls.from_table(table, name)
        if not settings:
            return recipe
        table = recipe.table()
        for key, value in settings.items():
            for owner, field in _find(table, key):
                owner[field] = value
        return cls.from_table(table, f"{name} with {', '.join(settings)} changed")

    @classmethod
    def from_table(cls, table: dict[str, Any], name: str) -> Self:
        try:
            return msgspec.convert(table, cls, strict=False)
        except msgspec.ValidationError as error:
            cause = str(error).replace("`$.", "`").replace("Object contains unknown field", "has no setting")
            raise SamevoiceError(
                f"{name}: {cause}; `samevoice info {recipe_names()[-1]}` shows a whole recipe"
            ) from error

    def table(self) -> dict[str, Any]:
        """Every setting, as plain values."""
        return dict(msgspec.to_builtins(self))


RecipeSource = str | os.PathLike[str] | Recipe


def recipe_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def read_recipe(source: str | os.PathLike[str]) -> dict[str, Any]:
    path = _FOLDER / f"{source}.toml" if source in recipe_names() else Path(source)
    if not path.exists():
        raise SamevoiceError(f"{source}: is no recipe or file; choose from {', '.join(recipe_names())}")
    with reading(path), path.open("rb") as file:
        content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise SamevoiceError(f"{path}: is over {LARGEST_FILE:,} bytes, so it is no recipe; name a TOML file")
    try:
        table = {"name": path.stem} | tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SamevoiceError(f"{path}: is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise SamevoiceError(f"{path}: is not valid TOML: {error}") from error
    if (base := table.pop("base", None)) is None:
        return table
    if base not in recipe_names():
        raise SamevoiceError(f"{path}: the base {base!r} is no recipe; choose from {', '.join(recipe_names())}")
    return _merged(read_recipe(base), table)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }


def _find(table: dict[str, Any], key: str) -> list[tuple[dict[str, Any], str]]:
    """Where the settings are that a key names: one place, or the same one in several branches."""
    leaves = list(_leaves(table, ""))
    found = [(owner, field) for path, owner, field in leaves if path.endswith(f".{key}")]
    if not found:
        close = get_close_matches(key.rpartition(".")[2], {field for _, _, field in leaves}, 1)
        cure = f"did you mean {close[0]}?" if close else "`samevoice info RECIPE` lists them"
        raise SamevoiceError(f"the recipe has no setting {key!r}; {cure}")
    return found


def _leaves(table: dict[str, Any], path: str) -> Iterator[tuple[str, dict[str, Any], str]]:
    for field, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{path}.{field}")
        else:
            yield f"{path}.{field}", table, field
