import csv
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from panocli.cli.match_template import command
from panocli.errors import InputError
from panocli.template.match_tables import Pair, read_pairs
from tests.template.scenes import generate_texture


def save_image(path, pixels):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)


def run_match_template(directory, *arguments):
    command_line = [sys.executable, "-m", "panocli", "match-template", "-j1", *map(str, arguments)]
    return subprocess.run(command_line, cwd=directory, capture_output=True, text=True)


def read_csv_rows(path):
    return list(csv.reader(path.read_text().splitlines()))


def test_match_template_keeps_outputs_of_equally_named_images_separate(tmp_path, weights):
    image = generate_texture(0)
    save_image(tmp_path / "a/view.png", image)
    save_image(tmp_path / "b/view.png", np.roll(image, 30, axis=1))
    save_image(tmp_path / "=crop.png", image[20:60, 50:100])
    options = ["--weights", weights, "--top", 1, "--draw", "a/drawn", "--out", "matches.csv"]
    for _ in range(2):  # the drawings of the first run are not input to the second
        assert (
            run_match_template(
                tmp_path, "a", "b/view.png", "--template", "=crop.png", *options
            ).returncode
            == 0
        )
    assert (tmp_path / "matches.csv").read_text().splitlines() == [
        "image,template,x,y,w,h,score,scale,angle,mirrored,centre_x,centre_y",
        "a/view.png,'=crop.png,50,20,50,40,1.0,1.0,0,0,75.0,40.0",
        "b/view.png,'=crop.png,80,20,50,40,1.0,1.0,0,0,105.0,40.0",
    ]
    assert len(list(tmp_path.glob("a/drawn/*.scores.png"))) == 2
    drawings = [np.array(Image.open(path)) for path in tmp_path.glob("a/drawn/*.boxes.png")]
    left_edges = [
        np.flatnonzero((drawing[50] == (230, 0, 110)).all(axis=1))[0] for drawing in drawings
    ]
    assert sorted(left_edges) == [50, 80]


def test_match_template_reports_failed_pairs_and_writes_the_others(tmp_path):
    save_image(tmp_path / "set/view.png", generate_texture(0))
    save_image(tmp_path / "set/crop.png", generate_texture(0)[20:60, 50:100])
    save_image(tmp_path / "set/flat.png", np.zeros((9, 9), np.uint8))
    save_image(tmp_path / "set/huge.png", generate_texture(1, 300, 300))
    (tmp_path / "set/truncated.png").write_bytes(b"\x89PNG")
    lines = [f"{name}.png,view.png" for name in ("flat", "crop", "huge", "missing", "crop")]
    (tmp_path / "set/p.csv").write_text(
        "\n".join(["template,image", *lines, "crop.png,truncated.png"])
    )
    result = run_match_template(
        tmp_path, "--pairs", "set/p.csv", "--method", "pixels", "--out", "matches.csv"
    )
    assert result.returncode == 3
    assert [row[:4] for row in read_csv_rows(tmp_path / "matches.csv")[1:]] == [
        ["set/view.png", "set/crop.png", "50", "20"]
    ]
    for expected_message in (
        "set/flat.png in set/view.png: the template is flat",
        "set/huge.png in set/view.png: the template (300x300) is larger",
        "set/missing.png: No such file",
        "set/truncated.png: not a picture",
    ):
        assert expected_message in result.stderr


def test_match_template_offline_fails_only_for_images_that_need_weights(tmp_path, monkeypatch):
    for name in ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, f"{tmp_path / 'empty'}")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    save_image(tmp_path / "in/twice.png", np.tile(generate_texture(0), (1, 2, 1)))
    save_image(tmp_path / "crop.png", generate_texture(0)[20:60, 50:100])
    result = run_match_template(
        tmp_path, "in", "-t", "crop.png", "--exclusive", "--out", "matches.csv"
    )
    assert result.returncode == 0
    assert "crop.png: 2" in result.stderr
    assert "ownload" not in result.stderr
    save_image(tmp_path / "in/other.png", generate_texture(1))
    result = run_match_template(tmp_path, "in", "-t", "crop.png", "--out", "matches.csv")
    assert result.returncode == 3
    assert "in/other.png: VGG weights" in result.stderr
    assert "cannot be downloaded" in result.stderr
    assert len(read_csv_rows(tmp_path / "matches.csv")) == 3


def test_match_template_without_a_template_writes_cue_matrices(tmp_path):
    scene = generate_texture(0, 300, 500)
    views = [scene[:, :300], scene[:, 200:], generate_texture(1, 300, 300)]
    for image_number, view in enumerate(views, 1):
        save_image(tmp_path / f"data/1_{image_number}.png", view)
    assert run_match_template(tmp_path, "data", "--out", "strips.npy").returncode == 0
    [distances] = np.load(tmp_path / "strips.npy")
    assert distances[0, 1] < 0.2
    assert distances[0, 2] > 0.5


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("a.png --out m.csv", "give --template or --pairs"),
        ("-t t.png --out m.csv", "give either PICTURES"),
        ("a.png --pairs p.csv --out m.csv", "give either PICTURES"),
        ("a.png -t t.png --out m.npy", "written as CSV"),
        ("data --top 3 --out m.npy", "--top applies only"),
        ("a.png -t t.png --series 1 --out m.csv", "--series applies only"),
    ],
)
def test_match_template_rejects_invalid_option_combinations(command_line, expected_message):
    result = CliRunner().invoke(command, command_line.split())
    assert result.exit_code == 2
    assert expected_message in result.output


def test_match_template_refuses_to_overwrite_an_input(tmp_path):
    (pairs := tmp_path / "p.csv").write_text("template,image\nt.png,a.png\n")
    for out in (pairs, tmp_path / "t.png"):
        result = CliRunner().invoke(command, ["--pairs", str(pairs), "--out", str(out)])
        assert "is also an input" in str(result.exception)


def test_read_pairs_accepts_spreadsheet_csv(tmp_path):
    (pairs := tmp_path / "p.csv").write_bytes(b"\xef\xbb\xbfImage;x;Template\r\na;1;t\r\na;2;t\r\n")
    assert read_pairs(pairs) == [Pair(tmp_path / "a", tmp_path / "t")]


def test_read_pairs_rejects_an_empty_cell(tmp_path):
    (pairs := tmp_path / "p.csv").write_text("template,image\nt,a\nt,\n")
    with pytest.raises(InputError, match="line 3: needs both"):
        read_pairs(pairs)
