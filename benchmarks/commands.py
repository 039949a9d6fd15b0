"""Run `kanphys` as a whole process, and time it."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

KANPHYS = shutil.which("kanphys", path=Path(sys.executable).parent) or "kanphys"


def run(*arguments: str) -> tuple[float, str]:
    """The seconds that the command took, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run([KANPHYS, *arguments], capture_output=True, text=True)
    # A solver that is cut short on purpose exits with 1.
    if done.returncode and "warning: not solved" not in done.stderr:
        sys.exit(f"kanphys {' '.join(arguments)} failed:\n{done.stderr}")
    return time.perf_counter() - start, done.stdout
