"""The first run's wait for the compiled kernel. Of several processes, one compiles it and the rest load it."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Thread

import numpy as np

from kanphys.clock import Clock, Progress
from kanphys.search.gp.coding import grammar_of, pieces_of, pool_of, rows_of
from kanphys.search.kernel.breed import PLAN, breed
from kanphys.search.kernel.jit import load_cached
from kanphys.search.kernel.state import new_workspace
from kanphys.search.space import Space

POLL_SECONDS = 0.1


def load_kernel(space: Space, clock: Clock) -> Clock:
    """Returns the clock, with its limit moved by any time spent compiling."""
    if breed.signatures:  # type: ignore[attr-defined]
        return clock
    arguments = _idle_arguments(space)
    return clock if load_cached(breed, arguments) else _compile(partial(breed, *arguments), clock)


def _idle_arguments(space: Space) -> tuple[object, ...]:
    """Arguments of the usual types, which give the kernel nothing to do."""
    target, pool = space.samples.target, pool_of([])
    rows, grammar = rows_of(space.values, target, np.ones(len(target))), grammar_of(space, np.arange(1))
    problem, work = (rows, grammar, pieces_of(space, np.arange(1))), new_workspace(rows, grammar)
    return np.zeros(0, PLAN), pool, pool.genes, np.zeros(1, np.uint8), np.zeros(1), problem, work, 0


def _compile(call: Callable[[], None], clock: Clock) -> Clock:
    """The compiler cannot be interrupted, so it runs in a thread that Ctrl-C leaves behind."""
    began, done, folder = time.monotonic(), Future[None](), breed.stats.cache_path  # type: ignore[attr-defined]
    how_often = "this happens once" if folder else "set NUMBA_CACHE_DIR to a writable folder to keep it"
    clock.report(Progress(f"compiling the search takes some seconds: {how_often}"))
    Thread(target=_call_in_turn, args=(call, folder, done), daemon=True).start()
    while not wait([done], POLL_SECONDS).done:
        if clock.interrupt.is_set():
            raise KeyboardInterrupt
    done.result()
    return clock if clock.limit is None else replace(clock, limit=clock.limit + time.monotonic() - began)


def _call_in_turn(call: Callable[[], None], folder: str | None, done: Future[None]) -> None:
    from filelock import FileLock

    try:
        # On a full disk neither the lock nor the kernel can be saved. The compiled kernel works all the same.
        with ExitStack() as turn, suppress(OSError):
            if folder:
                with suppress(OSError):
                    turn.enter_context(FileLock(Path(folder, "kernel.lock")))
            call()
    except Exception as error:
        done.set_exception(error)
    else:
        done.set_result(None)
