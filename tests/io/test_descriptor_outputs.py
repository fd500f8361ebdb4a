"""Test that outputs that name a file descriptor append to the file that it is redirected to."""

import io
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from panocli import InputError, export, run_all
from panocli.io.files import write_text
from panocli.io.path_conflicts import check_path_conflicts


@pytest.fixture
def log_path(tmp_path):
    path = tmp_path / "run.log"
    path.write_text("earlier\n")
    return path


@pytest.mark.parametrize("mode", ["ab", "r+b"])
@pytest.mark.parametrize("directory", ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"])
def test_write_text_appends_to_descriptor_and_its_symlink(log_path, mode, directory):
    with log_path.open(mode, buffering=0) as file:
        descriptor_path = f"{directory}/{file.fileno()}"
        symlink = log_path.with_name("link.csv")
        symlink.symlink_to(descriptor_path)
        check_path_conflicts([], [descriptor_path, symlink])
        write_text(descriptor_path, "first\n")
        write_text(symlink, "second\n")
        file.write(b"later\n")
    assert log_path.read_text() == "earlier\nfirst\nsecond\nlater\n"


def test_write_text_appends_to_standard_streams(capfd):
    for descriptor, path in enumerate(["/dev/stdout", "/dev/stderr"], 1):
        os.write(descriptor, b"earlier\n")
        write_text(path, "output\n")
    assert tuple(capfd.readouterr()) == ("earlier\noutput\n",) * 2


def test_write_text_appends_to_descriptor_of_another_process(log_path):
    with (
        log_path.open("ab") as file,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file) as process,
    ):
        write_text(f"/proc/{process.pid}/fd/1", "output\n")
    assert log_path.read_text() == "earlier\noutput\n"


def test_check_path_conflicts_rejects_unwritable_descriptor(log_path):
    with log_path.open("rb") as file:
        for descriptor in (file.fileno(), 99999):
            with pytest.raises(InputError, match=f"{descriptor} is not open for writing"):
                check_path_conflicts([], [f"/dev/fd/{descriptor}"])


def test_check_path_conflicts_rejects_descriptor_of_input_or_replaced_output(log_path):
    with log_path.open("ab") as file:
        descriptor_path = f"/dev/fd/{file.fileno()}"
        with pytest.raises(InputError, match="is also an input"):
            check_path_conflicts([log_path], [descriptor_path])
        with pytest.raises(InputError, match="is also another output"):
            check_path_conflicts([], [descriptor_path, log_path])


def test_export_writes_embeddings_to_pipe(data):
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor, "rb") as reader, ThreadPoolExecutor(1) as executor:
        content = executor.submit(reader.read)
        with os.fdopen(write_descriptor, "wb"):
            export(data, embeddings=f"/dev/fd/{write_descriptor}", series="1", jobs=1)
    assert np.load(io.BytesIO(content.result())).shape[:2] == (1, 5)


def test_run_all_appends_and_writes_nothing_beside_descriptor(data, log_path, monkeypatch):
    monkeypatch.chdir(log_path.parent)
    with log_path.open("ab") as file:
        descriptor_path = f"/dev/fd/{file.fileno()}"
        run_all(data, descriptor_path, config="fast", series="1", summary=descriptor_path, jobs=1)
    text = log_path.read_text()
    assert text.startswith("earlier\n")
    assert "1_5.jpg" in text
    assert '"finished": true' in text
    assert set(Path.cwd().iterdir()) == {data, log_path}


def test_run_all_appends_summary_once(data, capfd):
    run_all(data, config="fast", jobs=1, summary="/dev/stdout")
    assert json.loads(capfd.readouterr().out)["finished"] is True
