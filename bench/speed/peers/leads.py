"""How far ahead samevoice is, stated no more finely than the repeats agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Lead:
    ratio: float
    """1 is even, and less is behind."""
    text: str


def supported_lead(ratios: Sequence[float]) -> Lead:
    """The margin that every repeat reached, cut off at the first digit that their spread touches, or the second."""
    behind = max(ratios) < 1
    margins = [1 / ratio for ratio in ratios] if behind else ratios
    least, spread = min(margins), max(margins) - min(margins)
    first_place = math.floor(math.log10(least))
    place = first_place if spread >= 10**first_place else first_place - 1
    # Rounding first keeps 2.3 / 0.1 from falling to 22.
    margin = math.floor(round(least / 10**place, 6)) * 10**place
    if margin <= 1:
        return Lead(1, "even")
    text = f"{margin:,.{max(0, -place)}f}×"
    return Lead(1 / margin, f"{text} slower") if behind else Lead(margin, text)
