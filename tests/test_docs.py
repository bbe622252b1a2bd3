"""Runs every example in the README, the manual and the examples folder."""

import inspect
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import networks
import samevoice as sv
from samevoice.cli import program
from samevoice.pipeline.model.recipe import recipe_names

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name(page):
    return page.name


def find_bash(is_windows=os.name == "nt"):
    """On Windows the bare name starts WSL's launcher, which cannot run this Python. Git for Windows has a real one."""
    if not is_windows:
        return shutil.which("bash")
    # git.exe is in Git/cmd, Git/bin or Git/mingw64/bin. Git/bin/bash.exe puts cat, mkdir and the like on the PATH.
    folders = Path(git).resolve().parents[1:3] if (git := shutil.which("git")) else ()
    return next((str(bash) for folder in folders if (bash := folder / "bin/bash.exe").is_file()), None)


def run_in_bash(code, script):
    if not (bash := find_bash()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs bash or, on Windows, Git for Windows")
    # As a file, since quotes and line breaks need not survive a Windows command line.
    script.write_text(code, "utf-8", newline="\n")
    subprocess.run([bash, "-e", script.as_posix()], check=True)


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=name)
def test_a_pages_examples_run_in_order(page, data, tmp_path, monkeypatch):
    if page.name == "published-networks.md" and sys.version_info >= (3, 15):
        pytest.importorskip("onnxruntime", reason="onnxruntime has no wheel for this Python")
    shutil.copytree(data, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for part in ("corpus", "test"):  # Between them they have enough people for a calibration.
        shutil.copytree(
            data / part, tmp_path / "recordings", ignore=shutil.ignore_patterns("trials"), dirs_exist_ok=True
        )
    shutil.copy(data / "test/s0/1.wav", tmp_path / "first.wav")
    shutil.copy(data / "test/s0/2.wav", tmp_path / "second.wav")
    networks.write(tmp_path / "model.onnx")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    names = {}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            run_in_bash(code, tmp_path / "example.sh")


@pytest.mark.parametrize("place", ["cmd", "bin", "mingw64/bin"])
def test_windows_gets_the_bash_that_comes_with_git(place, tmp_path, monkeypatch):
    found = {"bash": tmp_path / "System32/bash.exe", "git": tmp_path / "Git" / place / "git.exe"}
    wanted = tmp_path / "Git/bin/bash.exe"
    for file in (*found.values(), wanted):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    monkeypatch.setattr(shutil, "which", found.get)
    assert wanted.samefile(find_bash(is_windows=True))
    del found["git"]
    assert find_bash(is_windows=True) is None


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("recipe", recipe_names())
def test_every_setting_is_in_the_reference(recipe):
    table, page = sv.Recipe.load(recipe).table(), (ROOT / "docs/recipes.md").read_text("utf-8")
    sections = [
        table,
        table["front_end"],
        table["augment"],
        table["cohort"],
        table["guards"],
        *table["branches"].values(),
    ]
    settings = {key for section in sections for key, value in section.items() if not isinstance(value, dict)}
    assert {key for key in settings if f"`{key}`" not in page} == set()


def test_the_reference_has_every_command_and_option_and_no_others():
    page = (ROOT / "docs/command-line.md").read_text("utf-8")
    assert set(re.findall(r"^\| `([a-z]+) ", page, re.MULTILINE)) == set(program.commands)
    options = {flag for command in program.commands.values() for each in command.params for flag in each.opts}
    documented = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", page)) - {"--help"}
    assert documented == {flag for flag in options if flag.startswith("--")} - {"--output"}


def test_every_public_name_is_in_the_reference():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    assert [each for each in sv.__all__ if not re.search(rf"`{each}\b", page)] == []


@pytest.mark.parametrize("public", [name for name in sv.__all__ if callable(getattr(sv, name))])
def test_signatures_can_be_inspected_though_some_types_are_imported_on_first_use(public):
    thing = getattr(sv, public)
    methods = inspect.getmembers(thing, lambda member: inspect.isfunction(member) or inspect.ismethod(member))
    for function in [thing] if inspect.isfunction(thing) else [method for _, method in methods]:
        if function.__module__.startswith("samevoice") and function.__annotate__:
            assert inspect.signature(function).return_annotation is not inspect.Signature.empty


def test_the_embeddings_example_shows_the_back_end_helping():
    printed = subprocess.check_output([sys.executable, ROOT / "examples/embeddings.py"], text=True)
    plain, _, plda = map(float, re.findall(r"EER +([\d.]+)%", printed))
    assert plda < plain / 2


@pytest.mark.parametrize(("clip", "answer"), [("a2.ogg", "same speaker"), ("b.ogg", "someone else")])
def test_the_microphone_example_reads_a_pipe(clips, tmp_path, clip, answer):
    sv.enroll(clips / "a1.ogg").save(tmp_path / "a.voiceprint")
    samples = (sv.Audio.read(clips / clip).samples * 32767).astype("<i2").tobytes()
    command = [sys.executable, ROOT / "examples/listen.py", tmp_path / "a.voiceprint"]
    lines = subprocess.check_output(command, input=samples).decode().splitlines()
    assert len(lines) > 5
    assert answer in lines[-1]
