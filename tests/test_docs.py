"""Runs every example in the README, the manual and the examples folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import samevoice as sv
from samevoice.pipeline.model.recipe import recipe_names

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name(page):
    return page.name


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=name)
def test_a_pages_examples_run_in_order(page, data, tmp_path, monkeypatch):
    shutil.copytree(data, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            subprocess.run(["bash", "-ec", code], check=True)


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
