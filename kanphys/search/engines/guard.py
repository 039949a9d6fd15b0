"""Runs one program, and ends it with all that it started as soon as the process that wants it has gone.

Julia holds Python's lock while it works and starts compilers of its own, so it cannot watch over itself.
Usage: python guard.py FOLDER PROGRAM ARGUMENT... A byte on stdin asks for the end. If stdin closes without one,
the caller was killed, and FOLDER is removed in its place.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

POLL_SECONDS = 0.5


def guard(folder: str, command: list[str]) -> int:
    """The program's exit code."""
    said: list[bytes] = []
    listener = threading.Thread(target=lambda: said.append(os.read(0, 1)), daemon=True)
    listener.start()
    program = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL)
    # On Windows Ctrl-C reaches every process of the console.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The children of a program that crashes lose their parent, so they are noted while it lives.
    family: set[psutil.Process] = set()
    while not said and program.poll() is None:
        listener.join(POLL_SECONDS)
        family.update(psutil.Process().children(recursive=True))
    program.kill()
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    code = program.wait()
    if said == [b""]:
        shutil.rmtree(folder, ignore_errors=True)
    return code


if __name__ == "__main__":
    sys.exit(guard(sys.argv[1], sys.argv[2:]))
