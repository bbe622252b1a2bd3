"""The columns of the benchmark's tables. Rates are in percent."""

import numpy as np

from accuracy.markdown import percent
from accuracy.outcomes import Outcome
from samevoice import metrics

_DECIMALS = {"Impostors accepted": 2, "Targets accepted": 1, "EER": 1}


def rates(outcome: Outcome) -> dict[str, str]:
    """Empty if every trial was refused, as a wideband system does with telephone speech."""
    if outcome.refused.all():
        return dict.fromkeys(_DECIMALS, "")
    shares = outcome.among_impostors(outcome.accepted), outcome.among_targets(outcome.accepted), outcome.eer
    return {heading: percent(share, digits) for (heading, digits), share in zip(_DECIMALS.items(), shares, strict=True)}


def counts(outcome: Outcome) -> dict[str, str]:
    return {"Impostor trials": f"{(~outcome.is_target).sum():,}", "Target trials": f"{outcome.is_target.sum():,}"}


def summary(outcome: Outcome) -> dict[str, str]:
    return rates(outcome) | {"Refused": percent(outcome.refused.mean())} | counts(outcome)


def evidence(outcome: Outcome) -> dict[str, str]:
    """Firm rejections and, if the system gives likelihood ratios, their cost in bits."""
    cells = {
        "Impostors rejected": percent(outcome.among_impostors(outcome.rejected)),
        "Targets rejected": percent(outcome.among_targets(outcome.rejected)),
    }
    if not np.isnan(outcome.llrs).all():
        llrs = np.nan_to_num(outcome.llrs)  # A refusal is no evidence either way.
        cells["Cllr"] = f"{metrics.cllr(llrs, outcome.is_target):.2f}"
        cells["minCllr"] = f"{metrics.min_cllr(llrs, outcome.is_target):.2f}"
    return cells


def mean(rows: list[dict[str, str]]) -> dict[str, str]:
    """Of the printed rates, so that a reader can check it. Every set weighs the same."""
    return {
        heading: f"{np.mean([float(row[heading]) for row in rows]):.{digits}f}"
        for heading, digits in _DECIMALS.items()
        if all(row[heading] for row in rows)
    }
