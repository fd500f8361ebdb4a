"""Test that no output of any command replaces an input, another output or a user file."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import permutations
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from panocli import InputError, load_config, measure, run_all
from panocli.cli import options
from panocli.cli.main import cli
from panocli.cues.registry import CUES
from panocli.cues.settings import MODEL_DIRECTORY
from panocli.io.path_conflicts import check_path_conflicts
from tests.helpers import SAMPLE_DIRECTORY, copy_sample_series, run_panocli

BATCH_ARGUMENTS = "list.csv --config c.yaml --summary new.json --work new.work"
CUE_COMMAND_LINES = [f"{cue.command} {BATCH_ARGUMENTS} --out new.npy" for cue in CUES.values()]
# Together, the lines of a command must set all of its path parameters.
COMMAND_LINES = [
    *CUE_COMMAND_LINES,
    f"run-all {BATCH_ARGUMENTS} --out new.csv --corrections r.csv --report new.html --matrix w.bin",
    "group data/1_1.jpg --corrections g.csv --into new --out new.csv"
    " --summary new.json --work new.work",
    "cluster s.npy --config c.yaml --out new.csv",
    "cluster w.bin --data list.csv --out new.csv",
    "list list.csv --out new.csv",
    "export list.csv --config c.yaml --matrix w.bin --work new.work --pairs new.csv"
    " --embeddings new.npy",
    "merge a.csv r.csv --out new.csv",
    "explain list.csv 1 --config c.yaml --matrix w.bin --out new.png",
    "report list.csv a.csv --truth r.csv --config c.yaml --matrix w.bin --work a.work"
    " --out new.html",
    "calibrate list.csv r.csv --config c.yaml --matrix w.bin --work new.work --out new.yaml",
    "make-series rings.csv --out new",
    "train rings.csv --out new.onnx",
    "hog odd.dat --descriptors new",
    "train-detector odd.dat t.dat --out new.json",
    "detect odd.dat --detector w.bin --out new.csv --draw new",
    "match-template odd.dat --template t.dat --weights w.bin --out new.csv --draw new",
    "match-template --pairs pairs.csv --method pixels --out new.csv",
    "evaluate a.csv r.csv --data list.csv",
    "config --config c.yaml",
]
# The files that a command reads because it is given the key.
INDIRECT_INPUTS = {
    "list.csv": ["data/1_1.jpg", "odd.dat"],
    "c.yaml": ["m.json", "n.onnx"],
    "s.npy": ["s.json", "s.evidence"],
    "a.work": ["a.work/summary.json"],
    "rings.csv": ["odd.dat"],
    "pairs.csv": ["odd.dat", "t.dat"],
}
TEXT_PARAMETERS = {
    "overrides",
    "series",
    "scheduler",
    "deadline",
    "kind",
    "norm",
    "gradient",
    "scales",
    "angles",
}


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """Create every input file that `COMMAND_LINES` names."""
    directory = tmp_path_factory.mktemp("files")
    copy_sample_series(directory / "data", 1)
    for name, source in {
        "odd.dat": SAMPLE_DIRECTORY / "1_3.jpg",
        "t.dat": SAMPLE_DIRECTORY / "1_4.jpg",
        "m.json": MODEL_DIRECTORY / "fusion.json",
        "n.onnx": MODEL_DIRECTORY / "scene.onnx",
    }.items():
        shutil.copy(source, directory / name)
    for name, text in {
        "list.csv": "series,path\n1,data/1_1.jpg\n1,data/1_2.jpg\n1,odd.dat\n",
        "c.yaml": "refine: []\nfitted: {model: m.json}\nscene: {weights: n.onnx}\n",
        "r.csv": "series,image,extra,status\n1,odd.dat,1,reviewed\n",
        "g.csv": "image,panorama,status\n1_1.jpg,,reviewed\n",
        "rings.csv": "file\nodd.dat\nt.dat\n",
        "pairs.csv": "template,image\nt.dat,odd.dat\n",
        "w.bin": "weights",
    }.items():
        (directory / name).write_text(text)
    run_all(directory / "list.csv", directory / "a.csv", config=directory / "c.yaml")
    measure("scene", directory / "list.csv", directory / "s.npy")
    return directory


@pytest.fixture
def current_directory(input_directory, tmp_path, monkeypatch):
    """Change to a copy of `input_directory`."""
    monkeypatch.chdir(shutil.copytree(input_directory, tmp_path / "current"))
    return Path.cwd()


def read_all_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def run_rejected_command(arguments):
    """Assert that the command rejects `arguments` and changes no file; return its message."""
    original_files = read_all_files(Path.cwd())
    result = CliRunner().invoke(cli, arguments)
    exit_code = getattr(result.exception, "exit_code", result.exit_code)
    assert exit_code == InputError.exit_code, arguments
    assert read_all_files(Path.cwd()) == original_files, arguments
    return f"{result.exception} {result.output}"


def parse_path_parameters(command_line):
    """Return the list of paths that `command_line` gives to each of its path parameters."""
    name, *arguments = command_line.split()
    values = cli.commands[name].make_context(name, arguments).params
    return {
        parameter: list(value) if isinstance(value, tuple) else [value]
        for parameter in cli.commands[name].params
        if isinstance(parameter.type, click.Path) and (value := values[parameter.name])
    }


def list_conflicting_files(output, other_parameter, other_paths):
    """Return the files of `other_parameter` that the parameter `output` must not write."""
    if other_parameter.type is options.INPUT:
        files = [file for path in other_paths for file in (path, *INDIRECT_INPUTS.get(path, ()))]
        return [file for file in files if Path(file).is_file()]
    return other_paths if output.type is other_parameter.type is options.OUTPUT else []


@pytest.mark.parametrize("name", sorted(cli.commands))
def test_command_lines_cover_every_path_parameter(name):
    covered_parameters = {
        parameter
        for command_line in COMMAND_LINES
        if command_line.split()[0] == name
        for parameter in parse_path_parameters(command_line)
    }
    for parameter in cli.commands[name].params:
        if isinstance(parameter.type, click.Path):
            assert parameter.type in (options.INPUT, options.OUTPUT, options.OUTPUT_DIRECTORY)
            assert parameter in covered_parameters
        elif parameter.type is click.STRING:
            assert parameter.name in TEXT_PARAMETERS, "a path needs a type from cli/options.py"


@pytest.mark.parametrize("command_line", COMMAND_LINES)
def test_command_rejects_output_linked_to_input_or_other_output(current_directory, command_line):
    paths = parse_path_parameters(command_line)
    for output, other_parameter in permutations(paths, 2):
        if output.type is options.INPUT:
            continue
        [output_path] = paths[output]
        for file in list_conflicting_files(output, other_parameter, paths[other_parameter]):
            # Links retain the output's name, since some outputs require a certain suffix.
            for create_link in (os.symlink, os.link) if Path(file).exists() else (os.symlink,):
                create_link(file, output_path)
                error_message = run_rejected_command(command_line.split())
                if output.type is not options.OUTPUT_DIRECTORY:
                    assert "is also" in error_message, file
                Path(output_path).unlink()


@pytest.mark.parametrize(
    "command_line",
    [
        "histdist data --out h.npy --summary data/1_1.jpg",
        "histdist list.csv --out h.npy --summary data/1_5.jpg",
        "histdist data --out h.npy --summary h.json",
        "run-all data --out b.csv --corrections r.csv --report r.csv",
        "run-all data --out r.csv --corrections data/../r.csv --series 1",
        "run-all data --out c.yaml --config c.yaml --config fast",
        "run-all data --out a.work/cache.sqlite --work a.work",
        "run-all data --out data/truth.txt",
        "cluster s.npy --out s.json",
        "merge a.csv r.csv --out a.csv --format list",
    ],
)
def test_command_rejects_known_path_conflicts(current_directory, command_line):
    (current_directory / "data" / "truth.txt").write_text("1_1.jpg\n")
    assert re.search("is also|is an image", run_rejected_command(command_line.split()))


@pytest.mark.parametrize(
    ("command_line", "implicit_output"),
    [
        ("palettedist data --out mine.npy", "mine.json"),
        ("palettedist data --out mine.npy", "mine.evidence"),
        ("run-all data --out b.csv --report", "b.html"),
        ("run-all data --out b.csv --work .", "summary.json"),
        ("run-all data --out b.csv --work .", "scene.npy"),
        ("run-all data --out b.csv --work .", "lock"),
        ("calibrate data r.csv --out my.yaml", "my.fusion.json"),
    ],
)
def test_implicit_output_does_not_replace_user_file(
    current_directory, command_line, implicit_output
):
    Path(implicit_output).write_text('{"mine": 1}')
    assert f"{implicit_output}: would be replaced" in run_rejected_command(command_line.split())


def test_implicit_output_replaces_earlier_output(current_directory):
    for command_line in ["palettedist data --out p.npy", "run-all --report data/ --out b.csv"] * 2:
        run_panocli(*command_line.split())
    assert "data:image/jpeg" in Path("b.html").read_text()
    assert "Missing argument" in run_rejected_command(
        ["run-all", "--report", "b.html", "--out", "b.csv"]
    )


def test_run_all_rejects_unrelated_database_as_cache(current_directory):
    with closing(sqlite3.connect("cache.sqlite")) as database:
        database.execute("CREATE TABLE mine (x)")
    original_content = Path("cache.sqlite").read_bytes()
    with pytest.raises(InputError, match="not panocli's cache"):
        run_all("data", work=".")
    assert Path("cache.sqlite").read_bytes() == original_content


def test_run_all_treats_loaded_config_and_stdin_as_inputs(current_directory):
    with pytest.raises(InputError, match="is also an input"):
        run_all("data", "c.yaml", config=load_config(load_config("c.yaml"), ["timeout=9"]))
    Path("names.txt").write_text("data/1_1.jpg\n")
    with Path("names.txt").open() as name_list:
        result = run_panocli("run-all", "-", "--out", "names.txt", stdin=name_list, exit_code=2)
    assert "is also an input, standard input" in result.stderr


def test_hog_does_not_replace_user_arrays(current_directory):
    Path("odd.dat.boxes.npy").write_text("mine")
    result = run_panocli("hog", "odd.dat", "t.dat", "--descriptors", ".", exit_code=3)
    assert "odd.dat.boxes.npy: would be replaced" in result.stderr
    assert Path("odd.dat.boxes.npy").read_text() == "mine"
    assert Path("t.dat.boxes.npy").exists()


def test_run_all_invalidates_earlier_summary_on_input_error(current_directory):
    run_panocli("run-all", "gone", "--out", "a.csv", exit_code=2)
    assert '"finished": false' in Path("a.work/summary.json").read_text()


@pytest.mark.parametrize("has_tmpfile", [True, False], ids=["O_TMPFILE", "named file"])
def test_open_atomic_leaves_no_permanent_partial_file_when_killed(tmp_path, has_tmpfile):
    script = f"""
import os, sys
from panocli.io.files import open_atomic
{"" if has_tmpfile else "del os.O_TMPFILE"}
with open_atomic(sys.argv[1]) as file:
    file.write(bytes(1 << 20))
    os.kill(os.getpid(), 9)
"""
    result = subprocess.run([sys.executable, "-c", script, tmp_path / "a.npy"])
    assert result.returncode == -signal.SIGKILL
    assert len(list(tmp_path.iterdir())) == (0 if has_tmpfile else 1)
    check_path_conflicts([], [tmp_path / "a.npy"])
    assert not list(tmp_path.iterdir())
