"""From scores to answers: yes, no, or "cannot tell"."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from samevoice.arrays import Doubles, Flags
from samevoice.errors import SamevoiceError, require_range
from samevoice.features.flaws import Flaws
from samevoice.metrics import Costs
from samevoice.pipeline.options import DecisionOptions, require_known
from samevoice.pipeline.scoring.candidates import Panel, Scored
from samevoice.pipeline.scoring.recording import Match

DEFAULT_FALSE_ACCEPT = 0.01
LEAST_SPEECH_SECONDS = 1.5
_UNFAMILIAR = "the sound is unlike any that the system was calibrated on"


@dataclass(frozen=True)
class Result:
    """Whether a recording holds an enrolled person's voice."""

    score: float
    """Higher is more alike. Its scale depends on the system."""
    llr: float | None
    """The natural-log likelihood ratio of same speaker to different speakers. None without a calibration."""
    accepted: bool | None
    """None is "cannot tell"."""
    speech_seconds: float
    """In the recording under test."""
    reason: str
    """Why it was decided so."""
    channel: int | None
    """The channel that matched best, if the recording's channels hold different sounds."""
    transform: str
    system: str

    def __bool__(self) -> bool:
        """So that `if verify(...)` cannot let a stranger in."""
        return self.accepted is True


class Verdicts(NamedTuple):
    """For some trials, before any doubt is considered."""

    llrs: Doubles | None
    accepted: Flags | None
    reasons: tuple[str, str]
    """For a rejection, and for an acceptance."""


class Rule:
    def __init__(self, options: DecisionOptions) -> None:
        require_known(options, DecisionOptions)
        self._threshold, rate = options.get("threshold"), options.get("false_accept")
        costs = [options.get("prior"), options.get("miss_cost"), options.get("false_accept_cost")]
        if (self._threshold is not None) + (rate is not None) + (costs != [None] * 3) > 1:
            raise SamevoiceError("give only one of: a false-accept rate, a prior with costs, a threshold")
        self._false_accept = DEFAULT_FALSE_ACCEPT if rate is None else rate
        require_range("the false-accept rate (a share: 0.01 is 1%)", self._false_accept, 1e-9, 0.5)
        if self._threshold is not None and not math.isfinite(self._threshold):
            raise SamevoiceError(f"the threshold must be a number, not {self._threshold}")
        self._costs = None
        if costs != [None] * 3:
            if costs[0] is None:
                raise SamevoiceError("costs need a prior too: how likely it is to be the enrolled person")
            self._costs = Costs(*(1 if value is None else value for value in costs))

    def apply(self, panel: Panel, scored: Scored, chances: int) -> Verdicts:
        """`scored` is (trials,). A stranger's `chances` share the false-accept rate, or the prior."""
        calibration = panel.parts.calibrations.get(panel.task)
        llrs = calibration.llr(*scored.measures) if calibration else None
        if self._threshold is not None:
            level = f"the threshold {self._threshold:g}"
            return Verdicts(llrs, scored.scores >= self._threshold, (f"under {level}", f"at or over {level}"))
        if calibration is None or llrs is None:
            lack = "is not calibrated for these options" if panel.parts.calibrations else "has no calibration"
            return Verdicts(None, None, (f"the system {lack}; calibrate it, or give a threshold",) * 2)
        if self._costs is not None:
            accepted = llrs >= self._costs.threshold + math.log(chances)
            return Verdicts(
                llrs, accepted, ("rejecting has the lower expected cost", "accepting has the lower expected cost")
            )
        level = f"the level at which {100 * self._false_accept:g}% of strangers would be accepted"
        accepted = calibration.accepts(*scored.measures, false_accept=self._false_accept / chances)
        return Verdicts(llrs, accepted, (f"under {level}", f"over {level}"))


def decide(panel: Panel, match: Match, rule: Rule, candidates: int = 1) -> list[Result]:
    """A result for each voiceprint. `candidates` is the number of people among whom the speaker is sought."""
    verdicts = rule.apply(panel, match.scored, match.chances * candidates)
    calibration, results = panel.parts.calibrations.get(panel.task), []
    is_familiar = calibration.is_familiar(match.scored.qualities) if calibration else [True] * len(match.sources)
    for index, source in enumerate(match.sources):
        seconds = float(match.scored.seconds[index, 1])
        llr = None if verdicts.llrs is None else float(verdicts.llrs[index])
        accepted = None if verdicts.accepted is None else bool(verdicts.accepted[index])
        reason = verdicts.reasons[bool(accepted)]
        cause = doubt(panel, index, seconds, source.flaws) or (None if is_familiar[index] else _UNFAMILIAR)
        if accepted is not None and cause:
            llr, accepted, reason = llr and 0.0, None, cause
        score = float(match.scored.scores[index])
        results.append(
            Result(score, llr, accepted, round(seconds, 2), reason, source.channel, source.transform, panel.parts.name)
        )
    return results


def doubt(panel: Panel, voiceprint: int, test_seconds: float, flaws: Flaws) -> str | None:
    """Why a trial's score cannot be trusted, if so."""
    entry = panel.entries[voiceprint]
    for side, seconds in (("enrollment", entry.speech_seconds), ("recording", test_seconds)):
        if seconds < LEAST_SPEECH_SECONDS:
            return f"the {side} has only {seconds:.1f} s of speech; {LEAST_SPEECH_SECONDS:g} s is the least"
    if panel.task not in panel.parts.calibrations:
        return None
    if flaws.is_clipped:
        return "the recording is clipped, which makes voices sound alike; record it at a lower level"
    for side, narrow in (("enrollment", entry.is_narrow), ("recording", flaws.is_narrow)):
        if narrow:
            return f"the {side} lacks high frequencies, as calls do, and this system is for wideband; use telephone-1"
    return None
