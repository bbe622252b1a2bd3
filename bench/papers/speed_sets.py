"""Write the papers' simulated recordings as Kaldi directories, for the benchmarks in speed/end_to_end.

    python -m papers.speed_sets DATA... [--evaluate DATA] -o SETS

SETS gets telephone/ and wideband/, each with train, cohort, enroll and test, and telephone/two-speaker.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from papers import channel_compensation, speaking_rate
from papers.experiments import command, trials
from papers.experiments.recordings import Excerpt
from papers.experiments.report import Report

SIMULATIONS = {
    "telephone": channel_compensation.simulate,
    "wideband": partial(speaking_rate.simulate, changed=()),
}
COMMON = {"train": "Training", "enroll": "Enrollment"}
DIRECTORIES = {
    "telephone": COMMON | {"cohort": "Cohort", "test": "Long", "two-speaker": "Half"},
    "wideband": COMMON | {"cohort": "Adaptation, normal", "test": "Test, normal"},
}
"""The experiment's set that each directory holds."""


def write_sets(setting: command.Setting, report: Report) -> None:
    for band, simulate in SIMULATIONS.items():
        (audio := report.folder.absolute() / band / "audio").mkdir(parents=True, exist_ok=True)
        recordings, rows = simulate(setting._replace(scratch=audio)), {}
        summary = recordings.summary()
        for directory, name in DIRECTORIES[band].items():
            write_directory(audio.with_name(directory), recordings[name])
            rows[directory] = summary[name]
            if directory in ("test", "two-speaker"):
                count = write_trials(audio.with_name(directory) / "trials", recordings["Enrollment"], recordings[name])
                rows[directory]["Trials"] = f"{count:,}"
        report.table(band, rows)


def write_directory(folder: Path, members: Sequence[Excerpt]) -> None:
    def token(label: str) -> str:
        return "_".join(label.split())

    tables = {
        "wav.scp": {each.id: each.audio.name for each in members},
        "utt2spk": {each.id: token(each.speaker) for each in members},
        "utt2session": {each.id: token(each.session) for each in members},
        "utt2handset": {each.id: each.handset for each in members if each.handset},
        "spk2gender": {token(each.speaker): each.sex for each in members if each.sex},
    }
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        if table:
            (folder / name).write_text("".join(f"{key} {table[key]}\n" for key in sorted(table)), "utf-8")


def write_trials(path: Path, models: Sequence[Excerpt], tests: Sequence[Excerpt]) -> int:
    lines = [
        f"{model.id} {test.id} {'target' if model.speaker == test.speaker else 'nontarget'}\n"
        for model in models
        for test in tests
        if trials.is_trial(model, test)
    ]
    path.write_text("".join(lines), "utf-8")
    return len(lines)


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(write_sets, __doc__, arguments)


if __name__ == "__main__":
    main()
