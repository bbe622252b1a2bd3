"""From scores to answers: same, different, or "cannot tell". `assess` is the one check of whether to trust a trial."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from samevoice.arrays import Doubles, Flags, Indices
from samevoice.backend import Calibration
from samevoice.errors import SamevoiceError, require_range
from samevoice.metrics import Costs
from samevoice.pipeline.options import DecisionOptions, require_known
from samevoice.pipeline.scoring.candidates import Candidates, Flaw, TrialScores
from samevoice.pipeline.scoring.recording import Match

DEFAULT_FALSE_ACCEPT = 0.01
DIFFERENT_LLR = -0.4
"""Evidence favors two speakers from 1.5 to 1 on. Less than that is too even to say so."""
LEAST_SPEECH_SECONDS = (1.0, 1.5)
"""A decision needs as much as the shortest trial of its calibration had, within these bounds."""

ReasonCode = Literal[
    "same", "different", "inconclusive", "uncalibrated", "short_enrollment", "short_recording", "mixed_enrollment",
    "clipped_enrollment", "clipped_recording", "narrow_enrollment", "narrow_recording", "unfamiliar",
]  # fmt: skip

_CLIPPED = "is clipped, which makes voices sound alike; record it at a lower level"
_NARROW = "lacks high frequencies, as calls do, and this system is for wideband; use general-2"
ABSTAIN_REASONS: dict[ReasonCode, str] = {
    "short_enrollment": "the enrollment has only {seconds[0]:.1f} s of speech; {least[0]:.2g} s is the least",
    "short_recording": "the recording has only {seconds[1]:.1f} s of speech; {least[1]:.2g} s is the least",
    "mixed_enrollment": "the enrollment holds two voices; enroll a part with only one",
    "clipped_enrollment": f"the enrollment {_CLIPPED}",
    "clipped_recording": f"the recording {_CLIPPED}",
    "narrow_enrollment": f"the enrollment {_NARROW}",
    "narrow_recording": f"the recording {_NARROW}",
    "unfamiliar": "the sound is unlike any that the system was calibrated on",
}
"""Where several hold, the first is given."""
TRUSTED = -1
"""In place of an index into ABSTAIN_REASONS."""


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
    reason_code: ReasonCode
    """The reason, for programs."""
    llr_is_capped: bool
    """The evidence is at least this strong, but the calibration's data supports no more."""
    digest: str
    """Names the exact system, with its calibrations."""

    def __bool__(self) -> bool:
        """So that `if verify(...)` cannot let a stranger in."""
        return self.accepted is True


def least_speech(calibration: Calibration | None) -> Doubles:
    """In seconds, for the enrollment and for the test."""
    return (calibration.seconds_range[0] if calibration else np.full(2, np.inf)).clip(*LEAST_SPEECH_SECONDS)


def assess(calibration: Calibration | None, scores: TrialScores) -> tuple[Doubles | None, Indices]:
    """(trials,) -> their LLRs, which are 0 where a trial cannot be trusted, and each one's reason to abstain.

    Flaws and unfamiliar sound only say that a calibration does not apply, so without one they do not count.
    """
    doubts = _faults(scores, least_speech(calibration), with_flaws=calibration is not None)
    if calibration:
        doubts["unfamiliar"] = ~calibration.is_familiar(scores.qualities)
    reasons = np.full(len(scores.scores), TRUSTED, np.int32)
    for index, code in reversed(list(enumerate(ABSTAIN_REASONS))):
        if code in doubts:
            reasons[doubts[code]] = index
    if not (calibration and calibration.gives_llrs):
        return None, reasons
    return np.where(reasons == TRUSTED, calibration.llr(*scores.calibration_inputs), 0), reasons


def is_fit_to_calibrate(scores: TrialScores) -> Flags:
    """(trials,): whether a calibration that learned from them could trust them."""
    return np.asarray(~np.any(list(_faults(scores, LEAST_SPEECH_SECONDS[0]).values()), axis=0))


def _faults(scores: TrialScores, least_seconds: Doubles | float, with_flaws: bool = True) -> dict[str, Flags]:
    """By reason code."""
    is_short = scores.seconds < least_seconds - 1e-4
    faults = {"short_enrollment": is_short[:, 0], "short_recording": is_short[:, 1]}
    if with_flaws and scores.flaws.any():
        faults |= {name.lower(): scores.flaws & flaw.value > 0 for name, flaw in Flaw.__members__.items()}
    return faults


class Decisions(NamedTuple):
    """(trials,) each"""

    llrs: Doubles | None
    abstain_reasons: Indices
    passes: Flags | None
    """Whether the rule is met, trusted or not. None if it needs a calibration that the system lacks."""

    @property
    def accepted(self) -> Flags:
        return np.asarray((self.abstain_reasons == TRUSTED) & (False if self.passes is None else self.passes))


def _points_to_two(candidates: Candidates, scores: TrialScores, decisions: Decisions, trial: int) -> bool:
    """By the LLR or, where thresholds come without one, by what stands in for it."""
    if decisions.llrs is not None:
        return bool(decisions.llrs[trial] <= DIFFERENT_LLR)
    assert candidates.calibration
    return bool(candidates.calibration.llr(*scores.pick([trial]).calibration_inputs, bounded=False)[0] < 0)


class DecisionRule:
    def __init__(self, options: DecisionOptions) -> None:
        require_known(options, DecisionOptions)
        self.threshold, rate = options.get("threshold"), options.get("false_accept")
        costs = [options.get("prior"), options.get("miss_cost"), options.get("false_accept_cost")]
        if (self.threshold is not None) + (rate is not None) + (costs != [None] * 3) > 1:
            raise SamevoiceError("give only one of: a false-accept rate, a prior with costs, a threshold")
        self.false_accept = DEFAULT_FALSE_ACCEPT if rate is None else rate
        require_range("the false-accept rate (a share: 0.01 is 1%)", self.false_accept, 1e-9, 0.5)
        self._level = f"the level at which {100 * self.false_accept:g}% of strangers would be accepted"
        self._costs = None
        if self.threshold is not None:
            if not math.isfinite(self.threshold):
                raise SamevoiceError(f"the threshold must be a number, not {self.threshold}")
            self._level = f"the threshold {self.threshold:g}"
        elif costs != [None] * 3:
            if costs[0] is None:
                raise SamevoiceError("costs need a prior too: how likely it is to be the enrolled person")
            self._costs = Costs(*(1 if value is None else value for value in costs))
            self._level = "the level at which accepting has the lower expected cost"

    def decide(self, calibration: Calibration | None, scores: TrialScores, people: float = 1) -> Decisions:
        """`scores` is (trials,). The false-accept rate, or the prior, is shared among all of a stranger's tries:
        the comparisons behind each score, for each of the `people` among whom the speaker is sought."""
        llrs, reasons = assess(calibration, scores)
        tries, passes = scores.comparisons * float(people), None
        if self.threshold is not None:
            passes = scores.scores >= self.threshold
        elif llrs is not None and self._costs:
            passes = llrs >= self._costs.threshold + np.log(tries)
        elif calibration and not self._costs:
            passes = calibration.accepts(*scores.calibration_inputs, false_accept=self.false_accept / tries)
        return Decisions(llrs, reasons, passes)

    def lowest_accepted(self, calibration: Calibration | None, scores: TrialScores, people: int) -> float | None:
        """The score that a trial needs if its speech is as long as is usual among these."""
        if self.threshold is not None:
            return self.threshold
        levels = np.linspace(-1, 1, 2001, dtype=np.float32) * 4 * abs(scores.scores).max(initial=1)
        usual = scores.pick(np.full(len(levels), scores.seconds[:, 1].argsort()[len(scores.scores) // 2]))
        trials = usual._replace(scores=levels, branch_scores=levels[:, None] + 0 * usual.branch_scores)
        accepted = levels[self.decide(calibration, trials, people).accepted]
        return float(accepted[0]) if len(accepted) else None

    def explain(
        self, candidates: Candidates, scores: TrialScores, decisions: Decisions, trial: int
    ) -> tuple[bool | None, ReasonCode, str]:
        """A trial's answer, with its reason for programs and for people."""
        if decisions.passes is None:
            lack = "is not calibrated for these options" if candidates.model.calibrations else "has no calibration"
            return None, "uncalibrated", f"the system {lack}; calibrate it, or give a threshold"
        if (reason := decisions.abstain_reasons[trial]) != TRUSTED:
            code, text = list(ABSTAIN_REASONS.items())[reason]
            # Rounded down, or 0.96 s would be "only 1.0 s".
            seconds = np.floor(10 * scores.seconds[trial] + 1e-3) / 10
            return None, code, text.format(seconds=seconds, least=least_speech(candidates.calibration))
        if decisions.passes[trial]:
            return True, "same", f"over {self._level}"
        if self.threshold is None and not _points_to_two(candidates, scores, decisions, trial):
            return None, "inconclusive", f"the evidence does not point to two speakers, but is under {self._level}"
        return False, "different", f"under {self._level}"

    def result(
        self, candidates: Candidates, found: Match, decisions: Decisions | None = None, trial: int = 0
    ) -> Result:
        model, calibration, scores = candidates.model, candidates.calibration, found.scores
        decisions = decisions or self.decide(calibration, scores)
        accepted, code, reason = self.explain(candidates, scores, decisions, trial)
        llr = None if decisions.llrs is None else float(decisions.llrs[trial])
        source = found.channels[found.best_channels[trial]]
        return Result(
            score=float(scores.scores[trial]),
            llr=llr,
            accepted=accepted,
            speech_seconds=round(source.quality.speech_seconds, 2),
            reason="; ".join(filter(None, [reason, model.advice])),
            channel=source.channel,
            transform=source.selector.name,
            system=model.name,
            reason_code=code,
            llr_is_capped=bool(llr and calibration and llr in calibration.bounds),
            digest=model.digest,
        )
