import pytest

from panocli import InputError, load_config
from panocli.outliers.config.loading import format_commented_yaml, list_preset_names
from panocli.outliers.config.schema import Config
from tests.helpers import ROOT, run_panocli

FORMAT_1_DIRECTORY = ROOT / "tests/outliers/formats/format_1"


@pytest.fixture
def load_yaml(tmp_path):
    """Return a function that loads a config from YAML text and overrides."""

    def load_text(text, *overrides):
        (tmp_path / "my.yaml").write_text(text, newline="")
        return load_config(tmp_path / "my.yaml", overrides)

    return load_text


@pytest.mark.parametrize("preset", list_preset_names())
def test_format_commented_yaml_round_trips(load_yaml, preset):
    assert load_yaml(format_commented_yaml(load_config(preset))) == load_config(preset)


def test_default_preset_equals_the_schema_defaults():
    assert load_config("default") == Config()


def test_load_config_prefers_overrides_to_the_file(load_yaml):
    text = "\ufeffContest:\r\n  threshold: 1e-1\r\n\r\n  colour_weight: 0.5\r\nscene:\r\n"
    config = load_yaml(text, "contest.colour_weight=0.9", "cues=colour,scene", "refine=")
    assert config.contest.threshold == 0.1
    assert config.contest.colour_weight == 0.9
    assert config.all_cues == ("colour", "scene")


def test_load_config_resolves_paths_against_the_file(load_yaml, tmp_path):
    (tmp_path / "nets").mkdir()
    (tmp_path / "nets" / "a.onnx").touch()
    config = load_yaml("scene:\n  weights: nets\\a.onnx")
    assert config.scene.weights == tmp_path / "nets" / "a.onnx"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "contest:\n  treshold: 1",
            "unknown key contest.treshold; the nearest is contest.threshold",
        ),
        ("points: 10", "nearest is keypoints.points"),
        ("contest:\n  threshold: 7", "contest.threshold = 7: .*less than or equal to 1"),
        ("fitted:\n  sure: .nan", "fitted.sure"),
        ("cues: [colur]", "cues .*the cues are colour"),
        ("method: contest-2011", "fuses only colour and keypoints"),
        ("contest:\n  colour_knots: [3, 2, 1]", "must rise"),
        ("timeout: 1\ntimeout: 2", "line 2: .*duplicate"),
        ("timeout: 1\nTimeout: 2", "set twice"),
        ("- a", "key: value"),
        ("a: " + "[" * 5000, "8 levels"),
        ("a: &a {b: *a}", "alias"),
        ("#" * 70_000, "65536 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_load_config_rejects_invalid_files(load_yaml, text, message):
    with pytest.raises(InputError, match=rf"my\.yaml.*{message}"):
        load_yaml(text)


def test_load_config_lists_the_presets_for_an_unknown_name():
    with pytest.raises(InputError, match=r"quick: no such file or preset .*fast"):
        load_config("quick")


def test_config_command_applies_layers_in_order(tmp_path):
    (tmp_path / "a.yaml").write_text("timeout: 5\nfitted: {sure: 0.5}")
    layers = ["--config", "contest-2011", "--config", "a.yaml", "--set", "timeout=6"]
    (tmp_path / "b.yaml").write_text(run_panocli("config", *layers, cwd=tmp_path).stdout)
    config = load_config(tmp_path / "b.yaml")
    assert config.method == "contest-2011"
    assert config.fitted.sure == 0.5
    assert config.timeout == 6


@pytest.mark.parametrize("override", ["refine=", "refine=palette", "cues=colour", "restore=false"])
def test_override_changes_only_its_key(override):
    key = override.partition("=")[0]
    default_config = load_config()
    config = load_config(None, [override])
    assert config.model_dump(exclude={key}) == default_config.model_dump(exclude={key})
    assert config.fusion_path == default_config.fusion_path
    assert config.uses_restored_images("scene") == (key != "restore")


def test_load_config_rejects_a_null_restore_override():
    with pytest.raises(InputError, match=r"--set: restore = None: .*boolean"):
        load_config(None, ["restore="])


@pytest.mark.parametrize(
    ("preset", "model", "expected_cues", "expected_stages"),
    [
        (None, "fitted/my.fusion.json", ("scene",), ("palette", "overlap")),
        ("all-cues", "fitted/my.fusion.json", ("scene", "palette", "overlap"), ()),
        ("accurate", "fusion.json", ("colour",), ()),
        ("contest-2011", "fusion.json", ("colour",), ("keypoints",)),
    ],
)
def test_presets_use_only_the_cues_of_a_custom_fusion(
    preset, model, expected_cues, expected_stages
):
    config = load_config(preset, {"fitted.model": FORMAT_1_DIRECTORY / model})
    assert config.cues == expected_cues
    assert config.stages == expected_stages


def test_explicit_cues_are_kept_with_a_custom_fusion():
    config = load_config(
        None, {"fitted.model": FORMAT_1_DIRECTORY / "fusion.json", "refine": "gap"}
    )
    assert config.all_cues == ("colour", "gap")
