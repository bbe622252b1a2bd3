import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samevoice.errors import SamevoiceWarning
from samevoice.io.lists import packed, pairs
from samevoice.io.lists import table as tables
from samevoice.io.lists.scores import Scores
from samevoice.io.lists.table import to_number
from samevoice.io.lists.trials import Pairs, Trials

TRIALS = [("007", "a/1.wav", True), ("007", "b.wav", False), ("José", "b.wav", True)]
KALDI = "007 a/1.wav target\n007 b.wav nontarget\nJosé b.wav target\n"
SCORES = [("007", "a/1.wav", 1.5), ("007", "b.wav", -1234.25), ("José", "b.wav", 0.0)]
SCORE_LINES = "007 a/1.wav 1.5\n007 b.wav -1234.25\nJosé b.wav 0\n"

SAVED_AS = {
    "clean": lambda lines: lines,
    "windows": lambda lines: "\ufeff" + lines.replace("\n", "\r\n"),
    "old mac": lambda lines: lines.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "tabs": lambda lines: lines.replace(" ", "\t"),
    "commas": lambda lines: lines.replace(" ", ", "),
    "semicolons": lambda lines: lines.replace(" ", ";"),
    "padding": lambda lines: lines.replace(" ", "   ").replace("\n", " \n "),
    "blank lines": lambda lines: "\n" + lines.replace("\n", "\n\n"),
    "remarks": lambda lines: "# made on Monday\n" + lines + "# end\n",
    "empty cells": lambda lines: lines.replace(" ", ",").replace("\n", ",,\n,,,,\n"),
    "quoted": lambda lines: '"' + lines.strip().replace(" ", '","').replace("\n", '"\n"') + '"',
    "joined files": lambda lines: lines.replace("\n", "\n\ufeff"),
}

seeded = settings(max_examples=80, derandomize=True, deadline=None, database=None)
ids = st.text('ab01 ,;|"#\t=$é', min_size=1, max_size=5) | st.sampled_from(["target", "score", "utt1", "0"])


def rows(trials):
    return [(*pair, bool(flag)) for pair, flag in zip(trials.pairs, trials.is_target, strict=True)]


def as_pairs(listed):
    enroll, test = (np.unique(column, return_inverse=True) for column in zip(*listed, strict=True))
    return Pairs(enroll[0].tolist(), test[0].tolist(), enroll[1], test[1])


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("has_header", [False, True])
def test_lists_as_people_save_them(write, form, has_header):
    trials = SAVED_AS[form]("Enroll Test Label\n" * has_header + KALDI)
    scores = SAVED_AS[form]("model_id segment_id LLR\n" * has_header + SCORE_LINES)
    assert rows(Trials.read(write("trials", trials))) == TRIALS
    assert list(Scores.read(write("scores", scores))) == SCORES


@pytest.mark.parametrize(
    "content",
    [
        "1 007 a/1.wav\n0 007 b.wav\n1 José b.wav\n",
        "007 a/1.wav Target\n007 b.wav NON-TARGET\nJosé b.wav TRUE\n",
        'Trials for March\n\nnote,label,test,enroll\nx,1,a/1.wav,007\n,0,b.wav,007\n"a\nb",1,b.wav,José\n',
        "sep=;\nenroll;test;target\n007;a/1.wav;yes\n007;b.wav;no\nJosé;b.wav;yes\n",
    ],
    ids=["VoxCeleb", "labels", "title and other columns", "Excel"],
)
def test_other_trial_layouts(write, content):
    assert rows(Trials.read(write("trials", content))) == TRIALS


def test_trials_without_labels(write):
    trials = Trials.read(write("trials", "007 1\n7 0\n"))
    assert list(trials.pairs) == [("007", "1"), ("7", "0")]
    assert trials.is_target is None


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("utt1 utt2 target\nutt3 utt4 nontarget\n", ("utt1", "utt2")),
        ("file1 file2\n", ("file1", "file2")),
        ("file1 file2 target\na.wav b.wav 1\n", ("a.wav", "b.wav")),
        ("utt1 utt2 label\nutt3 utt4 1\n", ("utt3", "utt4")),
    ],
)
def test_ids_that_look_like_headings(write, content, first):
    assert Trials.read(write("trials", content)).pairs[0] == first


@pytest.mark.parametrize("header", ["model-id evaluation-file-id", "Enrollment_File Test_File", "reference query"])
def test_a_header_is_no_trial(write, header):
    assert list(Trials.read(write("trials", f"{header}\nm1 e1\nm1 e2\n")).pairs) == [("m1", "e1"), ("m1", "e2")]


def test_rows_above_what_looks_like_a_header_are_never_dropped_silently(write, refused):
    with refused("line 3", "header or a row"):
        Trials.read(write("trials", "alice c1\nbob c2\nreference query\ncarol c3\n"))
    with pytest.warns(SamevoiceWarning, match="line 1"):
        assert len(Trials.read(write("trials", "Spring trials\nenroll test\ncarol c3\n"))) == 1


@pytest.mark.parametrize(
    ("key", "scores"),
    [
        (
            "modelid\tsegmentid\tside\ttargettype\nm\tcall\ta\ttarget\nm\tcall\tb\tnontarget\n",
            "m call:b -1\nm call:a 2\n",
        ),
        ("m call A target\nm call B nontarget\n", "modelid\tsegmentid\tside\tLLR\nm\tcall\tb\t-1\nm\tcall\ta\t2\n"),
        ("model,test,channel,label\nm,call,0,1\nm,call,1,0\n", "m,call.sph,b,-1\nm,call.sph,a,2\n"),
    ],
)
def test_each_side_of_a_call_is_a_trial(write, key, scores):
    trials = Trials.read(write("key", key))
    assert rows(trials) == [("m", "call:a", True), ("m", "call:b", False)]
    assert Scores.read(write("scores", scores)).aligned(trials).tolist() == [2, -1]


def test_a_channel_column_that_holds_no_sides_is_ignored(write):
    assert rows(Trials.read(write("key", "model,test,channel,label\nm,c,phone,1\n"))) == [("m", "c", True)]


@pytest.mark.parametrize(
    ("listed", "scored", "matches"),
    [
        (["c.wav"], ["c.flac"], True),
        (["c.sph"], ["c"], True),
        (["c:a"], ["c"], True),
        (["c:b"], ["c"], False),
        (["c:b"], ["c:a"], False),
        (["c"], ["c:a", "c:b"], False),
        (["c"], ["c.wav", "c.mp3"], False),
        (["c.wav", "c.mp3"], ["c.wav"], False),
        (["c.1"], ["c.2"], False),
    ],
)
def test_ids_with_another_suffix_are_joined_if_that_is_unambiguous(refused, listed, scored, matches):
    scores, trials = Scores(Pairs.product(["m"], scored), [7] * len(scored)), Trials(Pairs.product(["m"], listed))
    if matches:
        assert scores.aligned(trials).tolist() == [7]
    else:
        with refused("no score"):
            scores.aligned(trials)


def test_spoofed_trials_are_left_out_aloud(write):
    with pytest.warns(SamevoiceWarning, match="1 spoofed"):
        trials = Trials.read(write("trials", "M U1 bonafide target\nM U3 A01 spoof\nM U2 bonafide nontarget\n"))
    assert rows(trials) == [("M", "U1", True), ("M", "U2", False)]
    assert trials.pairs.test_ids == ("U1", "U2")


def test_a_title_without_a_header_is_left_out_aloud(write):
    with pytest.warns(SamevoiceWarning, match="line 1"):
        assert rows(Trials.read(write("trials", "My trials for the spring\n" + KALDI))) == TRIALS


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ("", ["no rows"]),
        ("enroll,test,label\n", ["no rows"]),
        (KALDI + "bob b.wav\n", ["line 4", "2 field(s)"]),
        ("bob target\n" + KALDI, ["line 1", "2 field(s)"]),
        (KALDI + "bob b.wav maybe\n", ["line 4", "'maybe'"]),
        (KALDI + "\n007 b.wav target\n", ["line 5", "line 2", "opposite"]),
        ("1 a 0\n0 b 1\n", ["first or the last"]),
        ("a b 1\na c 0\na d -1\n", ["three labels"]),
        ("enroll,test,label\na,,1\n", ["line 2", "empty"]),
        ('enroll,test,label\na,b,1\n"a,c,0\n', ["line 3", "quote"]),
        ('enroll,test,note\na,b,"Open.\na,c,Shut."\n', ["line 2", "quote"]),
        ("enroll,test,side\na,b,both\n", ["line 2", "channel"]),
        ("enroll,test,test\na,b,c\n", ["line 1", "two columns"]),
        (KALDI.encode("utf-16"), ["UTF-8"]),
        (KALDI.encode("cp1252"), ["UTF-8"]),
    ],
)
def test_unclear_trials_are_refused(write, refused, content, parts):
    with refused("list.txt", *parts):
        Trials.read(write("list.txt", content))


def test_a_fault_deep_in_a_long_list_has_its_line(write, refused):
    lines = [f"a{row} b {row}.5\n" for row in range(30_000)]
    lines[25_000:25_002] = ["a b\n", "1.5 a b 2.5\n"]  # the count of fields still adds up
    with refused("line 25001", "2 field(s)"):
        Scores.read(write("scores", "".join(lines)))


def test_quoted_line_breaks_across_blocks(write):
    lines = "".join(f'a{row},b,1,"' + "note\n" * 50 + '"\n' for row in range(2000))
    assert len(Trials.read(write("trials", "enroll,test,label,note\n" + lines))) == 2000


@pytest.mark.parametrize(
    "content",
    [
        "007 a/1.wav +1.50\n007 b.wav -1234.25\nJosé b.wav .0\n",
        "1.5 007 a/1.wav\n-1234.25 007 b.wav\n0 José b.wav\n",
        "007 a/1.wav 1.5 target\n007 b.wav -1234.25 nontarget\nJosé b.wav 0 target\n",
        "007 a/1.wav 1 1.5\n007 b.wav 0 -1.23425e3\nJosé b.wav 1 0\n",
        "".join(f"{line} target 9.1 9.2 0.1 0.2\n" for line in SCORE_LINES.splitlines()),
        "007;a/1.wav;1,5\n007;b.wav;−1.234,25\nJosé;b.wav;0\n",
        '007,a/1.wav,1.5\n007,b.wav,"-1,234.25"\nJosé,b.wav,0\n',
    ],
)
def test_other_score_layouts(write, content):
    assert list(Scores.read(write("scores", content))) == SCORES


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        (SCORE_LINES + "a b nan\n", ["line 4", "finite"]),
        (SCORE_LINES + "a b #DIV/0!\n", ["line 4", "finite"]),
        ("a;b;1,234\na;c;12\n", ["line 1", "thousands"]),
        ("a;b;0.5\na;c;1,234\n", ["line 2", "thousands"]),
        ("a;b;0,5\na;c;1.234\n", ["line 2", "thousands"]),
        ("a b\nc d\n", ["holds the scores"]),
    ],
)
def test_unclear_scores_are_refused(write, refused, content, parts):
    with refused("list.txt", *parts):
        Scores.read(write("list.txt", content))


def test_numbers():
    assert {to_number(form) for form in ["1234.5", "1234,5", "1\xa0234,5", "1'234.5", "１２３４．５"]} == {1234.5}
    assert np.isnan([to_number(form) for form in ["", "1_0", "1.234.5", "1,2,3", "1 2"]]).all()


def test_scores_are_joined_by_id(write, refused):
    trials = Trials.read(write("trials", KALDI))
    shuffled = "José b.wav 0\n7 b.wav 9\n007 b.wav -1234.25\n007 a/1.wav 1.5\nJosé b.wav 0.0\n"
    scores = Scores.read(write("scores", shuffled))
    assert scores.aligned(trials).tolist() == [1.5, -1234.25, 0]
    assert scores["7", "b.wav"] == 9
    with pytest.raises(KeyError):
        scores["7", "a/1.wav"]
    with refused("no score for 1 of the 3", "José"):
        Scores.read(write("scores", SCORE_LINES.replace("José", "Jose"))).aligned(trials)
    with refused("conflicting", "José"):
        Scores.read(write("scores", shuffled + "José b.wav 1\n")).aligned(trials)


def test_a_join_of_over_a_million_rows():
    product = Pairs.product(map(str, range(1100)), map(str, range(1000)))
    order = np.random.default_rng(0).permutation(len(product))
    trials = Trials(Pairs(product.enroll_ids, product.test_ids, product.enroll[order], product.test[order]))
    np.testing.assert_array_equal(Scores(product, np.arange(len(product))).aligned(trials), order)


@pytest.mark.parametrize("largest", [50, 2**62])
def test_sorting_keys_of_any_size(largest):
    keys = np.random.default_rng(0).integers(-1, largest, 100)
    order = pairs._sort(in_order := keys.copy())
    assert in_order.tolist() == keys[order].tolist() == sorted(keys)


@seeded
@given(st.dictionaries(st.tuples(ids, ids), st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_saved_scores_read_back(tmp_path_factory, table):
    path = tmp_path_factory.getbasetemp() / "scores"
    scores = Scores(as_pairs(table), list(table.values()))
    scores.save(path)
    assert list(Scores.read(path)) == list(scores)


@seeded
@given(st.dictionaries(st.tuples(ids, ids), st.booleans(), min_size=1, max_size=5), st.booleans())
def test_saved_trials_read_back(tmp_path_factory, table, has_labels):
    path = tmp_path_factory.getbasetemp() / "trials"
    Trials(as_pairs(table), list(table.values()) if has_labels else None).save(path)
    trials = Trials.read(path)
    assert list(trials.pairs) == list(table)
    assert trials.is_target.tolist() == list(table.values()) if has_labels else trials.is_target is None


def test_names_stay_text(tmp_path, refused):
    names = ["../x", "=1+1", "[red]", "$x$", "Mary Ann", "#1"]
    Trials(Pairs.product(names, names)).save(tmp_path / "trials")
    assert Trials.read(tmp_path / "trials").pairs.enroll_ids == tuple(names)
    with refused("one line"):
        Trials(Pairs.product(["a\nb"], ["c"])).save(tmp_path / "trials")


def test_limits(write, monkeypatch, refused):
    with refused("give a trial list"):
        Pairs.product(map(str, range(20_000)), map(str, range(20_000)))
    with refused("line 4", "characters long"):
        Trials.read(write("trials", KALDI + "x" * 2**21))
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with refused("over 2 rows"):
        Trials.read(write("trials", KALDI))
    monkeypatch.setattr(tables, "MAX_TEXT_BYTES", 10)
    with refused("over 10 bytes"):
        Trials.read(write("trials", KALDI))


@pytest.mark.parametrize("delimiter", " \t,")
@pytest.mark.parametrize("slot_bits", [2, 20])
def test_packed_blocks_of_any_ids_read_as_written(write, monkeypatch, delimiter, slot_bits):
    """Small blocks make the ids' lengths change between them, and few slots make them collide."""
    monkeypatch.setattr(tables, "_BLOCK_CHARACTERS", 300)
    monkeypatch.setattr(packed, "_SLOT_BITS", slot_bits)
    rng = np.random.default_rng(0)
    names = ["x" * length + end for length in (0, 1, 7, 8, 15, 16, 30) for end in "abc"] + ["é", "y" * 300]
    listed = [(names[row // 50], names[rng.integers(row // 50 + 1)], rng.normal()) for row in range(50 * len(names))]
    listed += listed[::-1]
    scores = Scores.read(write("scores", "".join(delimiter.join(map(str, row)) + "\n" for row in listed)))
    assert list(scores) == listed
    assert scores.pairs.test_ids == tuple(dict.fromkeys(test for _, test, _ in listed))


@pytest.mark.parametrize("tests", [2, 100], ids=["a table of all pairs", "sorted keys"])
def test_full_and_sparse_lists_are_joined_alike(refused, tests):
    ids = tuple(map(str, range(tests)))
    scores = Scores(Pairs(("a", "b"), ids, [1, 0, 1, 0], [1, 0, 1, 1]), [5, 6, 5, 7])
    assert scores.aligned(Trials(Pairs(("b", "a"), ("1", "0"), [1, 0, 1], [0, 0, 1]))).tolist() == [7, 5, 6]
    with refused("no score for 3 of the 4"):
        scores.aligned(Trials(Pairs.product(["b", "c"], ["0", "1"])))
    with refused("conflicting", "('b', '1'), 5.0 and 8.0"):
        Scores(scores.pairs, [5, 6, 8, 7]).aligned(Trials(scores.pairs))
