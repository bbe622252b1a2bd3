import io

import matplotlib as mpl
import numpy as np
import pytest
from llreval.bayes_error_rate import fast_Bayes_error_rate
from llreval.pav_rocch import PAV, ROCCH
from scipy.special import expit, ndtri

from samevoice import metrics, plots
from samevoice.errors import SamevoiceError


def gaussian_curve(separation, trials=2000):
    is_target = np.arange(trials) % 2
    return metrics.det_curve(np.random.default_rng(0).normal(separation * is_target), is_target)


def as_svg(figure):
    file = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    return file.getvalue()


def test_a_long_curve_is_thinned_but_keeps_its_shape():
    curve = gaussian_curve(3, trials=300_000)
    _, line, dot = plots.det({"system": curve}).axes[0].lines
    false_accepts, misses = line.get_data()
    assert len(misses) < 8000
    assert dot.get_xydata().tolist() == [[curve.eer(), curve.eer()]]
    drawn = np.interp(curve.misses - curve.false_accepts, misses - false_accepts, misses)
    inside = (curve.misses > 0) & (curve.misses < 1)
    np.testing.assert_allclose(ndtri(drawn[inside]), ndtri(curve.misses[inside]), atol=0.01)


def test_a_line_through_tied_scores_crosses_the_diagonal_at_the_eer():
    scores = np.concatenate([np.zeros(250), np.ones(750), -np.ones(750), np.zeros(250)])
    curve = metrics.det_curve(scores, np.arange(2000) < 1000)
    false_accepts, misses = ndtri(np.clip(plots.det({"capped": curve}).axes[0].lines[1].get_data(), 1e-9, 1 - 1e-9))
    # Matplotlib joins the points by lines that are straight on the probit axes.
    for across in [0.01, 0.125, 0.2]:
        assert np.interp(ndtri(across), false_accepts[::-1], misses[::-1]) == pytest.approx(
            ndtri(0.25 - across), abs=0.01
        )


def test_both_axes_are_probit():
    axes = plots.det({"system": gaussian_curve(3)}).axes[0]
    for axis in axes.xaxis, axes.yaxis:
        assert axis.get_transform().transform([0.01, 0.3]) == pytest.approx(ndtri([0.01, 0.3]))
        assert axis.get_ticklabels()[0].get_text() == "0.1%"


@pytest.mark.parametrize("separation", [0, 3, 6])
def test_the_eer_is_in_view(separation):
    curve = gaussian_curve(separation, trials=20_000)
    low, high = plots.det({"system": curve}).axes[0].get_xlim()
    assert low < curve.eer() < high


def test_names_stay_text_even_for_perfect_and_tied_scores():
    perfect, tied = metrics.det_curve([0, 1], [0, 1]), metrics.det_curve([1, 1], [0, 1])
    svg = as_svg(plots.det({"$x$": perfect, "_a": tied}, title=r"$\nonsense$"))
    for text in ("$x$ (EER 0.00%)", "_a (EER 50.00%)", r"$\nonsense$"):
        assert f">{text}</text>" in svg


def test_a_timeline_shows_scores_threshold_and_segments():
    figure = plots.timeline([0, 5, 9], [11, 14, 12], threshold=13, segments=[(3, 6), (7, 8)], title="$x$")
    axes = figure.axes[0]
    assert [list(line.get_ydata()) for line in axes.lines] == [[11, 14, 12], [13, 13]]
    assert [tuple(path.get_extents().intervalx) for path in axes.collections[0].get_paths()] == [(3, 6), (7, 8)]
    assert axes.get_ylim()[0] > 10  # the shading does not stretch the axis
    assert ">$x$</text>" in as_svg(figure)


def test_mistakes_are_explained():
    with pytest.raises(SamevoiceError, match="at least one curve"):
        plots.det({})
    for unnamed in (curve := gaussian_curve(3), [curve], {"scores": [0.5]}):
        with pytest.raises(SamevoiceError, match="by name"):
            plots.tippett(unnamed)
    with pytest.raises(SamevoiceError, match=r"shape \(2\), not \(3,\)"):
        plots.timeline([0, 1], [0, 1, 2])


def test_bayes_error_curves_match_llreval():
    labels = np.arange(2000) % 2
    scores = np.random.default_rng(0).normal(3 * labels - 1)
    figure = plots.bayes_error({"_$x$": metrics.det_curve(scores, labels)}, costs=metrics.Costs(prior=1e-5))
    _, actual, minimum, marker = figure.axes[0].lines
    odds = actual.get_xdata()
    default = np.minimum(expit(odds), expit(-odds))
    np.testing.assert_allclose(actual.get_ydata(), fast_Bayes_error_rate(scores, labels, odds) / default)
    np.testing.assert_allclose(minimum.get_ydata(), ROCCH(PAV(scores, labels)).Bayes_error_rate(odds) / default)
    assert odds[0] < marker.get_xdata()[0] == pytest.approx(np.log(1e-5), abs=1e-4)
    assert "_$x$: actual" in as_svg(figure)
