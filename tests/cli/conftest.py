import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.helpers import wait_until

DASK_COMMAND = Path(sys.executable).with_name("dask")
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class DaskCluster(NamedTuple):
    address: str
    start_worker: Callable[..., subprocess.Popen]  # takes the options of `dask worker`
    scheduler: subprocess.Popen


@pytest.fixture
def dask_cluster(tmp_path):
    """Start a Dask scheduler on the loopback interface, without workers."""
    distributed = pytest.importorskip("distributed")
    scheduler_file = tmp_path / "scheduler.json"
    processes = []

    def start_dask(*arguments):
        command = [DASK_COMMAND, *arguments, *LOOPBACK_OPTIONS]
        options = {"cwd": tmp_path, "stderr": subprocess.DEVNULL, "start_new_session": True}
        processes.append(subprocess.Popen(command, **options))
        return processes[-1]

    def start_worker(*options):
        with distributed.Client(address, set_as_default=False) as client:
            existing_workers = set(client.nthreads())
            worker = start_dask("worker", address, "--nthreads", "1", *options)
            wait_until(lambda: set(client.nthreads()) - existing_workers)
        return worker

    def is_scheduler_ready():
        return scheduler_file.exists() and scheduler_file.read_text().rstrip().endswith("}")

    try:
        scheduler = start_dask("scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        wait_until(is_scheduler_ready)
        address = json.loads(scheduler_file.read_text())["address"]
        yield DaskCluster(address, start_worker, scheduler)
    finally:
        for process in processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
