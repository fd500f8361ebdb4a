"""Test that a run survives signals, closed streams and the loss of workers."""

import json
import os
import signal
import subprocess
import time
from contextlib import closing

import psutil
import pytest

from panocli import InputError, PanocliError, run_all
from panocli.outliers.cache import SeriesCache
from panocli.parallel.chunks import run_chunks
from panocli.parallel.dask_pool import ClusterPool
from tests.helpers import COMMAND, copy_sample_series, run_panocli, start_panocli, wait_until

SLOW_OPTIONS = ["--set", "refine=palette,overlap", "--set", "fitted.sure=1", "--jobs", "2"]
SERIES_COUNT = 200


@pytest.fixture(scope="module")
def large_data(tmp_path_factory):
    return copy_sample_series(tmp_path_factory.mktemp("large"), SERIES_COUNT)


@pytest.fixture(scope="module")
def expected_answers(large_data):
    """Return the output of an uninterrupted run."""
    return run_panocli("run-all", large_data, "--out", "-", *SLOW_OPTIONS).stdout


def start_slow_run(data, output_path, *arguments, **options):
    """Start `run-all`, and return its process once it has cached part of its results."""
    process = start_panocli(
        "run-all", data, "--out", output_path, *arguments, *SLOW_OPTIONS, **options
    )
    wal_path = output_path.with_suffix(".work") / "cache.sqlite-wal"
    wait_until(lambda: wal_path.exists() and wal_path.stat().st_size > 100_000)
    return process


def list_descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("signal_number", "exit_code"),
    [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)],
)
def test_run_all_stops_its_workers_on_signal_and_resumes(
    large_data, expected_answers, tmp_path, signal_number, exit_code
):
    output_path = tmp_path / "a.csv"
    summary_path = tmp_path / "a.work" / "summary.json"
    output_path.write_text("earlier")
    process = start_slow_run(large_data, output_path, start_new_session=True)
    workers = list_descendants(process)
    send_signal = os.killpg if signal_number == signal.SIGINT else os.kill  # as Ctrl-C does
    send_signal(process.pid, signal_number)
    assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == exit_code
    assert output_path.read_text() == "earlier"
    assert not json.loads(summary_path.read_text())["finished"]
    wait_until(lambda: all(map(has_exited, workers)))

    run_panocli("run-all", large_data, "--out", output_path, *SLOW_OPTIONS)
    assert output_path.read_text() == expected_answers
    assert 0 < json.loads(summary_path.read_text())["series_from_cache"] < SERIES_COUNT


def test_run_all_locks_out_second_run_and_survives_killed_worker(
    large_data, expected_answers, tmp_path
):
    process = start_slow_run(large_data, tmp_path / "a.csv")
    descendants = list_descendants(process)
    process.send_signal(signal.SIGSTOP)
    second_run = run_panocli("run-all", large_data, "--out", tmp_path / "a.txt", exit_code=4)
    assert "another run" in second_run.stderr
    max(descendants, key=lambda descendant: descendant.memory_info().rss).kill()
    process.send_signal(signal.SIGCONT)
    assert b"Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == 0
    assert (tmp_path / "a.csv").read_text() == expected_answers


def test_run_all_writes_its_files_despite_closed_pipes(data, tmp_path):
    work_directory = tmp_path / "w"
    process = start_panocli(
        "run-all", data, "--out", "-", "--work", work_directory, stdout=subprocess.PIPE
    )
    process.stdout.close()
    process.stderr.close()
    assert process.wait(120) == 0
    assert json.loads((work_directory / "summary.json").read_text())["finished"]
    assert (work_directory / "scene.npy").exists()


def test_run_all_needs_no_standard_streams(data, tmp_path):
    command = [COMMAND, "run-all", data, "--out", tmp_path / "a.csv"]
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command], check=True)
    assert (tmp_path / "a.csv").read_text().count(",ok\n") == 15


def test_dask_matches_local_output_despite_killed_worker_and_rejects_other_version(
    large_data, expected_answers, tmp_path, dask_cluster
):
    scheduler_option = "--scheduler", dask_cluster.address
    workers = [dask_cluster.start_worker(), dask_cluster.start_worker()]
    process = start_slow_run(large_data, tmp_path / "a.csv", *scheduler_option)
    os.killpg(workers[0].pid, signal.SIGKILL)
    assert process.poll() is None
    stderr = process.communicate(timeout=120)[1]
    assert process.returncode == 0, stderr
    assert (tmp_path / "a.csv").read_text() == expected_answers

    arguments = "group", *sorted(large_data.glob("[12]_*")), "--out", "-"
    assert run_panocli(*arguments, *scheduler_option).stdout == run_panocli(*arguments).stdout

    preload_script = tmp_path / "other.py"
    preload_script.write_text("from panocli import version\nversion.__version__ = '0.0'\n")
    dask_cluster.start_worker("--preload", preload_script)
    result = run_panocli("run-all", large_data, "--out", "-", *scheduler_option, exit_code=2)
    assert "refused" in result.stderr
    assert "another version" in result.stderr


@pytest.mark.parametrize("killed_role", ["worker", "scheduler"])
def test_run_all_fails_when_dask_cluster_is_lost(
    large_data, tmp_path, dask_cluster, monkeypatch, killed_role
):
    processes = {"worker": dask_cluster.start_worker(), "scheduler": dask_cluster.scheduler}
    monkeypatch.setattr("panocli.parallel.dask_pool.NO_WORKER_TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(
        SeriesCache, "save", lambda *_: os.killpg(processes[killed_role].pid, signal.SIGKILL)
    )
    with pytest.raises(PanocliError, match=r"no worker|lost"):
        run_all(large_data, tmp_path / "a.csv", scheduler=dask_cluster.address)
    assert not (tmp_path / "a.csv").exists()


def test_cluster_pool_checks_worker_that_joins_late(dask_cluster, monkeypatch):
    dask_cluster.start_worker()

    def check_worker():
        assert "UNMOUNTED" not in os.environ, "it does not see the data"

    with closing(ClusterPool(dask_cluster.address, check_worker)) as pool:
        monkeypatch.setenv("UNMOUNTED", "1")
        dask_cluster.start_worker()
        with pytest.raises(InputError, match="is refused: it does not see the data"):
            list(run_chunks(time.sleep, [0.2] * 20, pool))
