"""The accuracy benchmark: its lists, how it finds files and counts errors, and its commands on made-up speakers."""

import numpy as np
import pytest
import soundfile

import samevoice as sv
import voices
from accuracy import benchmark, conditions, files, outcomes, own_audio, published, sets
from accuracy.files import Clip
from papers.experiments.recordings import Excerpt


def excerpt(speaker, take, seconds=4.0):
    audio = voices.audio(speaker, take, seconds)
    return Excerpt(f"{speaker}-{take}", str(speaker), audio, voices.sex(speaker), session=str(take))


@pytest.fixture(scope="module")
def trial_set():
    return sets.TrialSet(
        [excerpt(speaker, 0, 8) for speaker in range(6)], [excerpt(speaker, 1) for speaker in range(6)]
    )


@pytest.fixture
def speech(tmp_path, monkeypatch):
    """A LibriSpeech of made-up speakers, with lists of its own."""
    lists = {"evaluation": [], "training": []}
    (folder := tmp_path / "LibriSpeech").mkdir()
    for speaker, chapter in [*np.ndindex(4, 2), *((speaker, 0) for speaker in range(100, 104))]:
        for take in range(3):
            samples = voices.speech(speaker, 3 * chapter + take)
            soundfile.write(folder / f"{speaker}-{chapter}-{take}.flac", samples, voices.RATE)
        line = f"librispeech {speaker} {voices.sex(speaker)} {chapter} {chapter}-0+{chapter}-1 {chapter}-2\n"
        lists["training" if speaker >= 100 else "evaluation"].append(line)
    for name, lines in lists.items():
        (tmp_path / f"{name}.txt").write_text("".join(lines))
    monkeypatch.setattr(sets, "LISTS", tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", sets.SETS)
def test_the_lists_use_no_clip_twice_and_keep_speakers_apart(name):
    evaluation, training = (list(sets.lines(part, name)) for part in ("evaluation", "training"))
    clips = [clip for line in evaluation + training for recording in line.recordings for clip in recording]
    assert len({line.speaker for line in evaluation}) >= 20
    assert len(set(clips)) == len(clips)
    assert not {line.speaker for line in evaluation} & {line.speaker for line in training}
    assert conditions.ANNOUNCER not in clips


@pytest.mark.parametrize(
    ("corpus", "clip", "path"),
    [
        ("LibriSpeech", Clip("84", "121123-0000"), "dev-clean/84/121123/84-121123-0000.flac"),
        ("CommonVoice", Clip("sv-SE-141d2f", "17"), "sv-SE/clips/common_voice_sv-SE_17.mp3"),
        ("SpeechCommands", Clip("0ff728b5", "down-0"), "down/0ff728b5_nohash_0.wav"),
        ("AN4", Clip("fcaw", "an406"), "wav/an4test_clstk/fcaw/an406-fcaw-b.sph"),
        ("CREMA-D", Clip("1009", "DFA_NEU_XX"), "AudioWAV/1009_DFA_NEU_XX.wav"),
        ("speechocean762", Clip("0005", "000050003"), "WAVE/SPEAKER0005/000050003.WAV"),
        ("AN4", Clip("fcaw", "an406"), "test/fcaw/an406.opus"),
    ],
)
def test_a_clip_is_found_in_its_best_format(tmp_path, corpus, clip, path):
    (wanted := tmp_path / corpus / path).parent.mkdir(parents=True)
    for each in (wanted, wanted.with_suffix(".m4a"), wanted.with_suffix(".txt")):
        each.touch()
    assert files.find(tmp_path, corpus, [clip]) == {clip: wanted}


def test_a_missing_corpus_is_named(tmp_path):
    with pytest.raises(SystemExit, match=r"AN4: lacks .* such as an\d+-fcaw-b"):
        benchmark.main([str(tmp_path), "--sets", "an4"])


@pytest.mark.parametrize("two_speaker", [False, True])
def test_every_trial_gets_the_answer_of_verify(calibrated, trial_set, monkeypatch, two_speaker):
    monkeypatch.setattr(outcomes, "_MOST_PEOPLE", 2)
    monkeypatch.setattr(outcomes, "FALSE_ACCEPT", 0.2)  # So lax that some trials lie near the threshold.
    people = [calibrated.enroll(each.audio) for each in trial_set.enrollments]
    results = [
        calibrated.verify(people[row], trial_set.tests[column].audio, two_speaker=two_speaker, false_accept=0.2)
        for row, column in zip(*outcomes.pairs(trial_set), strict=True)
    ]
    outcome = outcomes.measure(calibrated, trial_set, two_speaker=two_speaker)
    assert (len(results), outcome.is_target.sum()) == (18, 6)
    assert outcome.accepted.any()
    np.testing.assert_allclose(outcome.scores, [each.score for each in results], atol=1e-3)
    assert outcome.accepted.tolist() == [each.accepted is True for each in results]
    assert outcome.rejected.tolist() == [each.accepted is False for each in results]


def test_a_refused_recording_counts_against_the_system(calibrated, trial_set):
    silence = Excerpt("silence", "0", sv.Audio(np.zeros(voices.RATE), voices.RATE), "m", session="silent")
    outcome = outcomes.measure(calibrated, sets.TrialSet([silence, *trial_set.enrollments[1:]], trial_set.tests))
    assert outcome.refused.sum() == 3
    assert not outcome.accepted[outcome.refused].any()
    assert outcome.eer > outcomes.measure(calibrated, trial_set).eer


def test_a_call_never_meets_its_partner(trial_set):
    calls = conditions.calls(trial_set)
    for row, column in zip(*outcomes.pairs(calls), strict=True):
        assert calls.tests[column].partner not in (None, calls.enrollments[row].speaker)


def test_kept_cosines_serve_only_the_same_audio(ivector_system, trial_set, tmp_path, monkeypatch):
    first = published.measure(ivector_system, trial_set, tmp_path)
    changed = published.measure(ivector_system, conditions.slow_tests(trial_set), tmp_path)
    assert not np.allclose(first.scores, changed.scores)
    monkeypatch.setattr(ivector_system, "embed", None)
    np.testing.assert_array_equal(published.measure(ivector_system, trial_set, tmp_path).scores, first.scores)


def test_one_threshold_from_librispeech_serves_every_set():
    def outcome(scores):
        return outcomes.Outcome(np.zeros(len(scores), bool), None, scores, None, None, None)

    scores = np.linspace(0, 1, 1000)
    _, decided = published.decide({"an4": outcome(scores + 0.5), "librispeech": outcome(scores)})
    assert decided["librispeech"].accepted.mean() == pytest.approx(0.01)
    assert decided["an4"].accepted.mean() == pytest.approx(0.51, abs=0.002)


def test_the_benchmark_command(speech, capsys):
    sv.load("general-2").save(speech / "general-2-without-LibriSpeech.system")
    options = ["--left-out", speech, "--published", "general-2", "--chart", speech / "chart.png"]
    benchmark.main(list(map(str, [speech, "--sets", "librispeech", *options])))
    printed = capsys.readouterr().out
    assert next(line for line in printed.splitlines() if line.startswith("| LibriSpeech")).endswith("| 16 | 8 |")
    for words in ("women", "Calls with two speakers", "Slow tests", "corpus left out", "accepting cosines above"):
        assert words in printed
    assert (speech / "chart.png").is_file()


def test_a_wideband_system_gets_no_rates_on_a_telephone_line(speech, capsys):
    benchmark.main([str(speech), "--sets", "librispeech", "--system", "wideband-1"])
    assert "| Enrolled as recorded, tested on a line |  |  |  | 100.0 |" in capsys.readouterr().out


def test_left_out_systems_of_another_build_are_refused(speech, ivector_system):
    ivector_system.save(speech / "general-2-without-LibriSpeech.system")
    with pytest.raises(SystemExit, match="another build"):
        benchmark.main([str(speech), "--sets", "librispeech", "--left-out", str(speech)])


def test_a_refused_calibration_is_shown(speech, capsys):
    own_audio.main([str(speech), "--sets", "librispeech", "--recordings", "3"])
    assert "| LibriSpeech | 3 |\n" in capsys.readouterr().out
