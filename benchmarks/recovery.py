"""Count the laws that kanphys and Operon recover, under each condition in turn.

    python benchmarks/recovery.py FOLDER [--only REGEX] [--peer-python PYTHON] [--logs FOLDER]

FOLDER holds the public suites (building, feynman, handbook and srsd), their scorer score.py, and peers.py.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from commands import KANPHYS

OWN = Path(__file__).parent / "laws"
RUNS = {
    "building": ("building",),
    "unseen": ("unseen",),
    "feynman": ("feynman", "--seconds", "30"),
    "building, noise": ("building", "--noise", "0.01"),
    "unseen, noise": ("unseen", "--noise", "0.01"),
    "building, no units": ("building", "--no-units"),
    "building, decoys": ("building", "--decoys", "20"),
    "building, 50 rows": ("building", "--rows", "50"),
    "building, outliers": ("building", "--outliers", "0.02"),
    "tuning": ("tuning",),
    "building, relative": ("building", "--relative", "0.05"),
    "building, correlated": ("building", "--relative", "0.05", "--correlation", "0.9", "--seconds", "10"),
    "building, 30 rows": ("building", "--relative", "0.05", "--rows", "30", "--seconds", "10"),
    "building, relative and outliers": ("building", "--relative", "0.05", "--outliers", "0.02", "--seconds", "10"),
    "feynman, noise": ("feynman", "--noise", "0.01", "--seconds", "10"),
    "feynman, much noise": ("feynman", "--noise", "0.1", "--seconds", "10"),
    "srsd": ("srsd", "--seconds", "15"),
    "srsd, relative": ("srsd", "--relative", "0.02", "--seconds", "15"),
    "handbook": ("handbook",),
    "handbook, relative": ("handbook", "--relative", "0.02"),
    "fresh": ("fresh",),
    "fresh, relative": ("fresh", "--relative", "0.02"),
    "nested": ("nested",),
    "handbook, gp": ("handbook", "--extra", "--engine gp"),
    "handbook, relative, gp": ("handbook", "--relative", "0.02", "--extra", "--engine gp"),
    "srsd, gp": ("srsd", "--seconds", "15", "--extra", "--engine gp"),
    "srsd, relative, gp": ("srsd", "--relative", "0.02", "--seconds", "15", "--extra", "--engine gp"),
    "nested, gp": ("nested", "--extra", "--engine gp"),
    "fresh, gp": ("fresh", "--extra", "--engine gp"),
    "building, gp": ("building", "--extra", "--engine gp"),
    "unseen, gp": ("unseen", "--extra", "--engine gp"),
    "feynman, gp": ("feynman", "--seconds", "30", "--extra", "--engine gp"),
    "tuning, gp": ("tuning", "--extra", "--engine gp"),
    "building, kan": ("building", "--extra", "--engine kan"),
    "unseen, kan": ("unseen", "--extra", "--engine kan"),
    "building, operon": ("building",),
    "unseen, operon": ("unseen",),
    "handbook, operon": ("handbook",),
    "handbook, relative, operon": ("handbook", "--relative", "0.02"),
    "fresh, operon": ("fresh",),
    "fresh, relative, operon": ("fresh", "--relative", "0.02"),
    "srsd, operon": ("srsd", "--seconds", "15"),
    "srsd, relative, operon": ("srsd", "--relative", "0.02", "--seconds", "15"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has pyoperon")
    parser.add_argument("--logs", type=Path, help="keep every law's formula here")
    args = parser.parse_args()
    for name, (suite, *options) in RUNS.items():
        if not re.search(args.only, name):
            continue
        path = next(each for each in (OWN / f"{suite}.csv", args.folder / f"{suite}.csv") if each.exists())
        if name.endswith("operon"):
            command = [args.peer_python, args.folder / "peers.py", "operon", path]
        else:
            command = [sys.executable, args.folder / "score.py", path, "--command", KANPHYS]
        text = subprocess.run([*command, *options], capture_output=True, text=True, check=True).stdout
        if args.logs:
            (args.logs / f"{name.replace(', ', '-')}.txt").write_text(text)
        missed = [line.split()[1] for line in text.splitlines() if line.startswith("MISS")]
        print(f"{name:20} {text.splitlines()[-1]}; missed: {' '.join(missed) or 'none'}", flush=True)


if __name__ == "__main__":
    main()
