from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

import samevoice as sv


def utterances(labels):
    """From (speaker, session) numbers. Odd speakers are men, and the session 0 is unknown."""
    return [
        sv.Utterance(f"u{n}", f"s{speaker}", f"absent/{n}.wav", "fm"[speaker % 2], session=session and f"day{session}")
        for n, (speaker, session) in enumerate(labels)
    ]


def rows(trials):
    found = {frozenset(pair): bool(flag) for pair, flag in zip(trials.pairs, trials.is_target, strict=True)}
    assert len(found) == len(trials)
    return found


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), max_size=20),
    st.booleans(),
    st.booleans(),
    st.integers(2, 300),
)
def test_trials_are_drawn_from_exactly_the_allowed_pairs(labels, same_sex, same_session, size):
    data = utterances([(0, 1), *labels, (2, 1), (0, 2)])
    allowed = {
        frozenset([a.id, b.id]): a.speaker == b.speaker
        for a, b in combinations(data, 2)
        if (a.sex == b.sex or not same_sex)
        and (same_session or not a.session or (a.speaker, a.session) != (b.speaker, b.session))
    }
    assert rows(sv.make_trials(data, same_sex=same_sex, same_session=same_session)) == allowed
    drawn = rows(sv.make_trials(data, size=size, same_sex=same_sex, same_session=same_session))
    assert drawn.items() <= allowed.items()
    assert len(drawn) == min(size, len(allowed))
    assert sum(drawn.values()) >= min(size // 2, sum(allowed.values()))


def test_a_draw_from_a_large_set_is_even_and_follows_the_seed():
    data = utterances((n // 50, n % 3) for n in range(20_000))
    trials = sv.make_trials(data, size=10_000)
    assert trials.is_target.sum() == 5000
    for side in zip(*trials.pairs, strict=True):
        assert sum(int(name[1:]) < 10_000 for name in side) == pytest.approx(5000, rel=0.05)
    assert rows(trials) == rows(sv.make_trials(data, size=10_000)) != rows(sv.make_trials(data, size=10_000, seed=1))


def test_segments_of_one_file_share_a_session():
    data = [sv.Utterance(f"u{n}", f"s{n // 2}", sv.AudioFile(f"{n // 2}.wav", None, n, n + 1)) for n in range(4)]
    with pytest.raises(sv.SamevoiceError, match="no speaker has utterances from two sessions"):
        sv.make_trials(data)
    assert sv.make_trials(data, same_session=True).is_target.sum() == 2


def test_lacking_sexes_and_speakers_are_reported():
    data = utterances([(0, 1), (0, 2), (1, 1), (2, 1)])
    with pytest.raises(sv.SamevoiceError, match="nobody's sex"):
        sv.make_trials([replace(each, sex=None) for each in data], same_sex=True)
    with pytest.warns(sv.SamevoiceWarning, match="1 utterance"), pytest.raises(sv.SamevoiceError, match="of one sex"):
        sv.make_trials([*data[:3], replace(data[3], sex=None)], same_sex=True)
