"""PySR in a process of its own: Julia and torch crash when they share one."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kanphys.clock import Clock, Progress, Stopped
from kanphys.errors import InputError, WorkError

SCRIPT, GUARD = (str(Path(__file__).with_name(name)) for name in ("pysr_script.py", "guard.py"))
OLDEST = (0, 16)
ANSWER_SECONDS, POLL_SECONDS = 30, 0.1
# Kept from a time limit for ending Julia and fitting its formulas [s].
RESERVE = 1.5


@dataclass(frozen=True)
class Installation:
    """The program `python`, which has PySR in this `version`."""

    python: str
    version: str


def find_pysr(python: str | Path | None) -> Installation:
    """PySR in `python`, or in the Python that is running. Julia is not started."""
    program = sys.executable if python is None else shutil.which(os.path.expanduser(python))
    example = "Give the Python of PySR's environment, as in ENV/bin/python or ENV\\Scripts\\python.exe"
    if program is None:
        raise InputError(f"--pysr-python {python} is no program. {example}")
    # A link must stay as it is: a virtual environment is known by the place of its link to Python.
    program = os.path.abspath(program)
    try:
        answer = subprocess.run(
            [program, SCRIPT, "version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=ANSWER_SECONDS
        )
        answer.check_returncode()
    except (OSError, subprocess.SubprocessError):
        raise InputError(f"--pysr-python {program} does not run as Python 3.8 or later. {example}") from None
    found = re.search(r"^pysr ((\d+)\.(\d+)\S*)", answer.stdout.decode(errors="replace"), re.MULTILINE)
    if not found or (int(found[2]), int(found[3])) < OLDEST:
        quoted = f'"{program}"' if " " in program else program
        raise InputError(
            f"--engine pysr needs PySR 0.16 or later, and {program} has {found[1] if found else 'none'}. "
            f"Run: {quoted} -m pip install --upgrade pysr (it downloads Julia when first used), "
            "or name a Python that has it with --pysr-python"
        )
    return Installation(program, found[1])


def run_pysr(python: str, job: Mapping[str, Any], clock: Clock) -> tuple[list[str], Stopped | None]:
    """PySR's formulas so far, and why it was stopped if it did not end by itself."""
    with tempfile.TemporaryDirectory(prefix="kanphys-pysr-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
        (scratch := folder / "scratch").mkdir()
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen(
                [sys.executable, GUARD, name, python, SCRIPT, "search"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch)),
                start_new_session=True,
            ) as guard,
        ):
            try:
                stopped = _wait(guard, folder, clock)
            finally:
                with suppress(OSError):
                    guard.communicate(b"q")
        if guard.returncode and not stopped:
            lines = (folder / "log").read_text(encoding="utf-8", errors="replace").strip().splitlines()
            complaint = next((line for line in reversed(lines) if re.search(r"Error\b|ERROR|signal", line)), None)
            raise WorkError(
                f"PySR failed: {(complaint or f'exit code {guard.returncode}').strip()[:300]}. "
                f"Check that it works alone in {python}"
            )
        return _formulas(folder), stopped


def _wait(guard: "subprocess.Popen[bytes]", folder: Path, clock: Clock) -> Stopped | None:
    while not (stopped := clock.stopped(RESERVE)) and guard.poll() is None:
        searching = any(folder.glob("front/*.csv"))
        clock.report(Progress("PySR" if searching else "starting PySR: Julia compiles, which can take minutes"))
        with suppress(subprocess.TimeoutExpired):
            guard.wait(POLL_SECONDS)
    return stopped


def _formulas(folder: Path) -> list[str]:
    """PySR writes its front twice, so that one copy is whole wherever it is stopped. A cut line has no line end."""
    formulas: dict[str, None] = {}
    for path in sorted(folder.glob("front/hall_of_fame.csv*")):
        *lines, _ = path.read_text(encoding="utf-8", errors="replace").split("\n")
        formulas |= dict.fromkeys(row["Equation"] for row in csv.DictReader(lines) if row.get("Equation"))
    return list(formulas)
