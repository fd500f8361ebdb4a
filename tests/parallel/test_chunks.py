import ctypes
import os
import signal
import time
from contextlib import closing

import pytest

from panocli import InputError
from panocli.parallel.chunks import TaskFailure, run_chunks
from panocli.parallel.local_pool import LocalPool, run_local


def create_faulty_function():
    def process_item(item):  # nested, so that it is pickled by value
        if item == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if item == "hang":
            ctypes.PyDLL(None).sleep(600)  # with the GIL held
        if item == "invalid":
            raise InputError("bad setting")
        return 1 / item

    return process_item


@pytest.mark.parametrize("jobs", [1, 2])
def test_run_local_isolates_exception_crash_and_timeout(jobs, caplog):
    items = [*range(60), "crash", *range(60, 90), "hang", *range(90, 200)]
    completed_items = list(
        run_local(create_faulty_function(), items, jobs=jobs, unit="item", get_timeout=lambda _: 2)
    )
    assert len(completed_items) == len(items)
    results = dict(completed_items)
    expected_message = "a fault in panocli: ZeroDivisionError: division by zero"
    assert results.pop(0).error_message == expected_message
    assert caplog.text.count("Traceback") == 1
    assert ", in process_item\n" in caplog.text
    assert results == {
        "crash": TaskFailure("the worker crashed"),
        "hang": TaskFailure("the worker hung"),
        **{number: 1 / number for number in range(1, 200)},
    }


def test_run_local_propagates_input_error():
    with pytest.raises(InputError, match="bad setting"):
        list(run_local(create_faulty_function(), [1, "invalid"], jobs=1, unit="item"))


def test_run_chunks_stops_at_deadline_with_item_in_flight():
    with closing(LocalPool(1, 1)) as pool:
        assert not list(
            run_chunks(create_faulty_function(), ["hang"], pool, deadline=time.time() + 1)
        )
