"""The commands. Each module imports only typer at the top, so that `--help` answers at once."""

import time

# Time limits include start-up. Up to here the interpreter has only computed, so its CPU time is its age.
STARTED = time.monotonic() - time.process_time()
