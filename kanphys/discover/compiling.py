"""The first run's wait for the compiled kernel."""

import time
from dataclasses import replace

from numba.core import event

from kanphys.clock import Clock, Progress
from kanphys.discover.gp.evolution import plain_seeds
from kanphys.discover.gp.hall import Hall


class _Compiling(event.Listener):
    """Says once that numba has begun to compile, which it does only when its cache has no kernel."""

    def __init__(self, clock: Clock) -> None:
        self.clock, self.began = clock, 0.0

    def on_start(self, _: event.Event) -> None:
        if not self.began:
            self.began = time.monotonic()
            self.clock.report(Progress("compiling the search: this happens once, and takes up to a minute"))

    def on_end(self, _: event.Event) -> None:
        pass


def load_kernel(hall: Hall, clock: Clock) -> Clock:
    """Fit the first formula. Returns the clock, with its limit moved by any time spent compiling."""
    with event.install_listener("numba:compile", compiling := _Compiling(clock)):
        hall.admit(plain_seeds(hall.space)[:1])
        hall.collect()
    if compiling.began and clock.limit is not None:
        return replace(clock, limit=clock.limit + time.monotonic() - compiling.began)
    return clock
