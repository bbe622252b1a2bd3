import pytest

import samevoice as sv
from samevoice.pipeline.model.recipe import LARGEST_FILE, recipe_names

TEXT = 'base = "wideband-gmm"\n# café\n[front_end]\nwindow = 300\n[branches.gmm]\nnum_components = 64\n'


def test_the_telephone_recipe_has_the_papers_settings():
    recipe = sv.Recipe.load("telephone-gmm")
    front_end, branch = recipe.front_end, recipe.branches["gmm"]
    assert (front_end.frame_ms, front_end.num_filters, front_end.low_hz, front_end.high_hz) == (32, 20, 300, 3200)
    assert (front_end.dims, front_end.window) == (24, 500)
    assert (branch.num_components, branch.frame_step, branch.top) == (512, 3, 5)


@pytest.mark.parametrize("name", recipe_names())
def test_a_recipe_survives_its_own_table(name):
    recipe = sv.Recipe.load(name)
    assert sv.Recipe.from_table(recipe.table(), name) == recipe


@pytest.mark.parametrize("content", [TEXT.encode(), TEXT.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_file_changes_its_base_as_settings_do(tmp_path, content):
    (tmp_path / "mine.toml").write_bytes(content)
    settings = {"name": "mine", "window": 300, "gmm.num_components": 64}
    assert sv.Recipe.load(tmp_path / "mine.toml") == sv.Recipe.load("wideband-gmm", settings)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.encode("utf-16"), "save it as UTF-8"),
        (TEXT.encode("cp1252"), "save it as UTF-8"),
        (TEXT.replace('"', "”").encode(), "not valid TOML.*line 1"),
        (TEXT.replace("window", "windo").encode(), "no setting `windo`"),
        (TEXT.replace("300", "-1").encode(), "window must be between"),
        (TEXT.replace("300", "9" * 5000).encode(), "not valid TOML"),
        (TEXT.replace("wideband-gmm", "other").encode(), "base 'other'"),
        (b"", "branches"),
        (b"#" * (LARGEST_FILE + 1), "is over"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(sv.SamevoiceError, match=rf"mine\.toml: .*{message}"):
        sv.Recipe.load(tmp_path / "mine.toml")


def test_a_misspelt_setting_gets_a_suggestion():
    with pytest.raises(sv.SamevoiceError, match="did you mean num_components"):
        sv.Recipe.load("wideband-gmm", {"num_component": 4})


@pytest.mark.parametrize("recipe", ["wideband-ivector", "embeddings"])
@pytest.mark.parametrize(("setting", "value"), [("lda_dims", -1), ("smoothing", 0), ("within_smoothing", -1)])
def test_every_back_end_checks_its_settings(recipe, setting, value):
    with pytest.raises(sv.SamevoiceError, match=f": {setting} must be"):
        sv.Recipe.load(recipe, {setting: value})


def test_only_i_vectors_cap_the_dimensions_of_lda():
    settings = {"lda_dims": sv.ivector.HIGHEST_RANK + 1}
    assert sv.Recipe.load("embeddings", settings).branches["embeddings"].lda_dims == settings["lda_dims"]
    with pytest.raises(sv.SamevoiceError, match="lda_dims must be between"):
        sv.Recipe.load("wideband-ivector", settings)
