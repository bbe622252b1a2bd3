import numpy as np
import pytest

import samevoice as sv


def write(folder, scores, labels):
    """Twenty speakers. The scores are in the opposite order to the trials."""
    pairs = [f"m{index % 20} t{index // 20}" for index in range(len(scores))]
    (folder / "trials").write_text(
        "".join(f"{p} {'non' * (not t)}target\n" for p, t in zip(pairs, labels, strict=True))
    )
    (folder / "scores").write_text("".join([f"{p} {s}\n" for p, s in zip(pairs, scores, strict=True)][::-1]))
    return folder / "scores", folder / "trials"


LABELS = np.arange(2000) % 20 == np.arange(2000) // 20 % 20


def test_scores_are_joined_by_id_and_speakers_found_for_the_interval(tmp_path):
    scores = np.random.default_rng(0).normal(size=2000) + 2 * LABELS
    result = sv.evaluate(*write(tmp_path, scores, LABELS))
    assert (result.eer, result.cllr) == pytest.approx((sv.metrics.eer(scores, LABELS), sv.metrics.cllr(scores, LABELS)))
    assert result.eer_interval[0] < result.eer < result.eer_interval[1]
    assert f"EER {result.eer:.2%}" in str(result)


def test_tied_scores_are_chance(tmp_path):
    result = sv.evaluate(*write(tmp_path, np.ones(2000), LABELS))
    assert (result.eer, result.min_dcf) == (0.5, 1)


def test_a_list_without_targets_is_refused(tmp_path):
    with pytest.raises(sv.SamevoiceError, match="trials: has no target trials"):
        sv.evaluate(*write(tmp_path, np.ones(40), np.zeros(40, bool)))
