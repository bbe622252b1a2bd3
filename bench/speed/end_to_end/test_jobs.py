"""Times whole jobs as users run them, each in a new process. `{name}` stands for that one of the `Inputs`."""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from speed.end_to_end.processes import run_command, run_statement


class Job(NamedTuple):
    command: str = ""
    statement: str = ""
    setup: str = ""
    threads: tuple[int, ...] = (1,)


def training(recipe, data="{sets}/BAND/train", options="", threads=(1, 2)):
    band = recipe.partition("-")[0]
    data, cohort = data.replace("BAND", band), f"{{sets}}/{band}/cohort"
    statement = "" if options else f"sv.train('{data}', '{recipe}', cohort='{cohort}')"
    return Job(f"train {data} --recipe {recipe} --cohort {cohort} {options} -o out.system", statement, threads=threads)


def scoring(name, test="test"):
    system = name if name[-1].isdigit() else f"{{{name}}}"
    sets = "{sets}/" + name.partition("-")[0].replace("general", "wideband")
    two_speaker = test == "two-speaker"
    return Job(
        f"score {system} {sets}/enroll {sets}/{test} {'--two-speaker' * two_speaker} -o out.txt",
        f"system.score('{sets}/enroll', '{sets}/{test}', two_speaker={two_speaker})",
        f"system = sv.load('{system}')",
        threads=(1, 2),
    )


RECIPES = ["telephone-gmm", "wideband-gmm", "wideband-ivector"]
PERSON = "person = sv.Voiceprint.load('{voiceprint}')"
JOBS = {
    **{f"train {recipe}": training(recipe) for recipe in [*RECIPES, "telephone", "wideband"]},
    **{f"score with {name}": scoring(name) for name in ["general-2", *RECIPES, "telephone-1", "wideband-1"]},
    **{f"score calls with {name}": scoring(name, "two-speaker") for name in ["telephone-gmm", "telephone-1"]},
    "embed the wideband training set": Job(
        "embed {wideband-ivector} {sets}/wideband/train -o out.ark",
        "list(system.embed('{sets}/wideband/train'))",
        "system = sv.load('{wideband-ivector}')",
    ),
    "compare two 10 s clips": Job(
        "compare {ten_seconds} {ten_more_seconds}", "sv.compare('{ten_seconds}', '{ten_more_seconds}')"
    ),
    "verify a 3 s clip": Job("verify {voiceprint} {three_seconds}", "sv.verify(person, '{three_seconds}')", PERSON),
    "verify ten hours": Job("verify {voiceprint} {ten_hours}"),
    "track one hour": Job("track {voiceprint} {one_hour}", "sv.track(person, '{one_hour}')", PERSON),
    "stream a minute in 20 ms chunks": Job(
        statement="stream = system.stream(person, 16000); list(map(stream.push, chunks)); stream.finish()",
        setup=PERSON
        + "; system = sv.load('general-2'); chunks = sv.Audio.read('{one_minute}').samples.reshape(-1, 320)",
    ),
    "identify among 10,000": Job(
        "identify {crowd} {three_seconds}",
        "sv.identify(people, '{three_seconds}')",
        "people = {{path.stem: sv.Voiceprint.load(path) for path in pathlib.Path('{crowd}').iterdir()}}",
    ),
    "evaluate ten million scores": Job(
        "evaluate {lists}/scores --trials {lists}/trials", "sv.evaluate('{lists}/scores', '{lists}/trials')"
    ),
    **{
        f"train {recipe}, tenfold data": training(recipe, "{tenfold}", threads=(2,))._replace(statement="")
        for recipe in ["wideband-gmm", "wideband-ivector"]
    },
    "train rank 400 on 2048 Gaussians": training(
        "wideband-ivector", options="--set rank=400 --set num_components=2048", threads=(2,)
    ),
}


def record(benchmark, rows, labels, run):
    """Short jobs are run again, for about two seconds."""
    costs = [benchmark.pedantic(run)]
    while sum(cost.seconds for cost in costs) < 2 and labels[1] != "Python":
        costs.append(run())
    cost = min(costs)
    benchmark.extra_info.update(cost._asdict())
    cells = [*labels, f"{cost.seconds:.3g}", f"{cost.cpu_seconds:.3g}", f"{cost.megabytes:,.0f}"]
    rows.append(f"| {' | '.join(map(str, cells))} |")


def test_importing_numpy(benchmark, rows, tmp_path):
    command = [sys.executable, "-c", "import numpy"]
    record(benchmark, rows, ["import NumPy, for scale", "command", 1], lambda: run_command(command, tmp_path, 1))


@pytest.mark.parametrize(
    ("name", "threads"), [(name, threads) for name, job in JOBS.items() if job.command for threads in job.threads]
)
def test_command(benchmark, rows, inputs, tmp_path, name, threads):
    program = str(Path(sys.executable).with_name("samevoice"))
    command = [program, *(word.format_map(inputs) for word in shlex.split(JOBS[name].command))]
    record(benchmark, rows, [name, "command", threads], lambda: run_command(command, tmp_path, threads))


@pytest.mark.parametrize("name", [name for name, job in JOBS.items() if job.statement])
def test_python(benchmark, rows, inputs, tmp_path, name):
    job = JOBS[name]
    setup, statement = job.setup.format_map(inputs), job.statement.format_map(inputs)
    threads = job.threads[-1]
    record(benchmark, rows, [name, "Python", threads], lambda: run_statement(setup, statement, tmp_path, threads))
