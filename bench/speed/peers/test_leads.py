import pytest

from speed.peers.leads import supported_lead


@pytest.mark.parametrize(
    ("ratios", "text"),
    [
        ([2.3, 2.3, 2.3], "2.3×"),
        ([6.28, 6.41, 6.9], "6.2×"),
        ([6.28, 6.41, 7.5], "6×"),
        ([13.3, 13.9], "13×"),
        ([1653, 1700], "1,600×"),
        ([0.98, 1.4, 1.5], "even"),
        ([1.04, 1.06], "even"),
        ([1.3, 2.6], "even"),
        ([0.93, 0.97], "even"),
        ([0.5, 0.6], "1.6× slower"),
    ],
)
def test_a_lead_has_only_the_digits_that_the_repeats_support(ratios, text):
    assert supported_lead(ratios).text == text
