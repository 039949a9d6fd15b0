"""The process around a command: its streams, Ctrl-C before the work has begun, and its exit."""

import atexit
import gc
import io
import os
import signal
import sys
from types import FrameType

INTERRUPTED = 128 + signal.SIGINT


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # In the C locale no argument or file name could hold ° or ä, and only a new interpreter can change that.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    if isinstance(getattr(sys.stdout, "buffer", None), io.FileIO):
        # Under PYTHONUNBUFFERED, what a full disk or pipe leaves of a write is dropped in silence. A buffer raises.
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(io.FileIO(sys.stdout.fileno(), "w", closefd=False)), "utf-8")
    streams = [stream for stream in (sys.stdout, sys.stderr) if isinstance(stream, io.TextIOWrapper)]
    # A pipe or file on Windows defaults to a code page that lacks α and ².
    for stream in streams:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # NumPy's matrices here are small. Its threads gain nothing, and on a busy machine their spinning costs tenfold.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing makes a million objects that all stay. Looking for cycles among them is wasted time, and so is taking
    # them apart at the exit: the handler that is registered first runs last, and ends the process.
    gc.set_threshold(1_000_000)
    codes: list[int] = []
    atexit.register(lambda: codes and os._exit(codes[0]))
    from kanphys.cli.main import run

    code = run(sys.argv[1:])
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for stream in streams:
        _drain(stream)
    if code == INTERRUPTED:
        os._exit(code)  # A thread may still be compiling, and LLVM crashes if it is torn down meanwhile.
    codes.append(code)
    sys.exit(code)


def _interrupt(_: int, frame: FrameType | None) -> None:
    """An import would swallow the exception or turn it into another, and has nothing to clean up."""
    while frame:
        if frame.f_globals.get("__name__") == "importlib._bootstrap":
            os._exit(INTERRUPTED)
        frame = frame.f_back
    raise KeyboardInterrupt


def _drain(stream: io.TextIOWrapper) -> None:
    """Drop what a closed pipe or a full disk will not take, or Python would complain of it again at exit."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


if __name__ == "__main__":
    main()
