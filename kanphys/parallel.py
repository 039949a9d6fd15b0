"""One function over many jobs, in local processes or on a Dask cluster.

Both take jobs only as workers come free, and yield each with its value, or with the exception that it ended in.
Both return early once `stop` is set.

The local pool is our own, as one process that died failed 8 of 8 jobs in `concurrent.futures`, and 7 in joblib's loky.
"""

import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from kanphys.errors import InputError, WorkError

Job = TypeVar("Job")
Value = TypeVar("Value")

POLL_SECONDS = 0.1
CONNECT_SECONDS = 10
# A job whose process died runs once more, since the cause may have been outside it.
ATTEMPTS = 2

_CANNOT_START = 'no worker process could start. In a script, put the call under: if __name__ == "__main__":'
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@dataclass(eq=False)
class _Worker:
    process: BaseProcess
    connection: Connection
    has_started: bool = False


def map_locally(
    function: Callable[[Job], Value], jobs: Iterable[Job], workers: int, threads: int, stop: threading.Event
) -> Iterator[tuple[Job, Value | Exception]]:
    """Use up to `workers` processes of `threads` threads. Each serves job after job, so it imports only once."""
    supply = ((job, 1) for job in jobs)
    again: list[tuple[Job, int]] = []
    idle: list[_Worker] = []
    busy: dict[_Worker, tuple[Job, int]] = {}
    try:
        while not stop.is_set():
            while len(busy) < workers and (task := again.pop() if again else next(supply, None)):
                worker = idle.pop() if idle else _start_worker(threads)
                busy[worker] = task
                with suppress(OSError):  # A worker that has died shows below.
                    worker.connection.send((function, task[0]))
            if not busy:
                return
            ready = wait([worker.connection for worker in busy], POLL_SECONDS)
            for worker in [worker for worker in busy if worker.connection in ready]:
                job, attempt = busy.pop(worker)
                try:
                    value = worker.connection.recv()
                except (EOFError, OSError):
                    _end(worker)
                    if attempt < ATTEMPTS or stop.is_set():
                        again.append((job, attempt + 1))
                        continue
                    if not worker.has_started:
                        raise WorkError(_CANNOT_START) from None
                    value = WorkError("its process died twice, perhaps for want of memory. Try fewer --jobs")
                else:
                    if not worker.has_started:  # Its first message says only that.
                        worker.has_started, busy[worker] = True, (job, attempt)
                        continue
                    idle.append(worker)
                yield job, value
    finally:
        for worker in [*idle, *busy]:
            _end(worker)


def _start_worker(threads: int) -> _Worker:
    # A forked copy of a process with threads can deadlock, and Windows can only spawn.
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, threads), daemon=True)
    with _deaf_to_interrupts():
        process.start()
    theirs.close()
    return _Worker(process, ours)


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """A process started meanwhile inherits this, so Ctrl-C cannot break into its start-up with a traceback."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield


def _end(worker: _Worker) -> None:
    worker.process.kill()
    worker.process.join()
    worker.connection.close()


def _serve(connection: Connection, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The numerical libraries read these when the first job imports them.
    os.environ.update(dict.fromkeys(_THREAD_SETTINGS, str(threads)))
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        connection.send(None)
        while True:
            connection.send(attempted(*connection.recv()))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def attempted(function: Callable[[Job], Value], job: Job) -> Value | Exception:
    """The value, or the exception that the job ended in."""
    try:
        return function(job)
    except (InputError, WorkError) as error:
        return error
    except Exception as error:  # One job's fault must not end the others, and not every exception can be pickled.
        return WorkError(f"{type(error).__name__}: {error}")


def _attempt_pickled(task: bytes) -> Any:
    # As bytes a job passes through Dask as it is; Dask would take a dataclass apart to look for futures in it.
    return attempted(*pickle.loads(task))


def map_on_cluster(
    function: Callable[[Job], Value],
    jobs: Iterable[Job],
    address: str,
    stop: threading.Event,
    tell: Callable[[str], None],
) -> Iterator[tuple[Job, Value | Exception]]:
    """Use the Dask scheduler at `address`, which runs the jobs of a lost worker again on the others."""
    client = _connect(address)
    supply = iter(jobs)
    running: dict[Any, Job] = {}
    had_workers = True
    try:
        while not stop.is_set():
            slots = sum(client.nthreads().values())
            while len(running) <= slots and (job := next(supply, None)) is not None:
                running[client.submit(_attempt_pickled, pickle.dumps((function, job)), pure=False)] = job
            if not running:
                return
            if had_workers and not slots:
                tell(f"waiting for a worker to join {address}")
            had_workers = slots > 0
            time.sleep(POLL_SECONDS)
            for future in [future for future in running if future.done()]:
                try:
                    value = future.result()
                except Exception as error:
                    value = WorkError(f"the cluster could not run it: {error}")
                yield running.pop(future), value
    except (OSError, RuntimeError, CancelledError):
        raise WorkError(f"lost the scheduler at {address}. Run the command again to do what is missing") from None
    finally:
        client.close()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. Install it with: pip install "kanphys[cluster]"') from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"no Dask scheduler answers at {address}. Start one with: dask scheduler, and give its tcp://HOST:PORT"
        ) from None
