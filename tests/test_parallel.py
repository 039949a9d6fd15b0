import os
import socket
import subprocess
import sys
import threading

import pytest

from kanphys import parallel
from kanphys.errors import InputError, WorkError


def work(job):
    if job == "crash":
        os._exit(9)
    if job == "bad input":
        raise InputError("as it was raised")
    return 1 / job, os.getpid(), os.environ["OMP_NUM_THREADS"]


def test_workers_are_reused_and_hold_to_their_threads():
    values = dict(parallel.map_locally(work, range(1, 21), 2, 3, threading.Event()))
    assert {job: value[0] for job, value in values.items()} == {job: 1 / job for job in range(1, 21)}
    assert len({value[1] for value in values.values()}) == 2
    assert {value[2] for value in values.values()} == {"3"}


def test_a_job_that_fails_or_kills_its_process_fails_alone():
    values = dict(parallel.map_locally(work, ["crash", 0, "bad input", 2], 1, 1, threading.Event()))
    assert [type(value) for value in values.values()] == [WorkError, WorkError, InputError, tuple]
    assert "died" in str(values["crash"])
    assert "ZeroDivisionError" in str(values[0])


def test_a_script_without_a_guard_gets_one_message(tmp_path):
    call = "list(map_locally(abs, range(50), 1, 1, threading.Event()))"
    (script := tmp_path / "script.py").write_text(f"import threading\nfrom kanphys.parallel import *\n{call}\n")
    errors = subprocess.run([sys.executable, script], capture_output=True, text=True).stderr
    assert "no worker process could start" in errors.splitlines()[-1]
    assert errors.count("RuntimeError:") == parallel.ATTEMPTS


def test_no_job_starts_after_a_stop():
    stop, done = threading.Event(), []
    for job, _ in parallel.map_locally(work, range(1, 9), 1, 1, stop):
        done.append(job)
        stop.set()
    assert done == [1]


def test_an_address_without_a_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed, pytest.raises(InputError, match="no Dask scheduler answers"):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        list(parallel.map_on_cluster(work, [1], address, threading.Event(), print))
