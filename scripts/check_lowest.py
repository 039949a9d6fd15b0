"""Run the tests on the lowest version that pyproject.toml allows of each dependency, in a new environment.

    python scripts/check_lowest.py [--locked NAME] [--environment FOLDER] [-- arguments for pytest]

It takes some minutes, so the tests leave this out.
"""

import argparse
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parent.parent
PIP = (sys.executable, "-m", "pip", "--quiet")
ONLY_FOR_CHECKS = {"kanphys", "import-linter", "mypy", "ruff"}
# These ask for every bit of the numbers in a text file, which pandas gives from 3.1 on.
NEED_EVERY_BIT = ("test_numbers_read_back_exactly", "test_tables_in_two_time_zones_meet_at_the_same_instant")


def pins(locked: list[str]) -> list[str]:
    """Each dependency at its lower bound. Those named in `locked`, and the tools for the tests, as in the lock file."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = (ROOT / "requirements.lock").read_text(encoding="utf-8").lower().splitlines()
    lock, extras = dict(line.split("==") for line in lines if "==" in line), project["optional-dependencies"]
    pinned = []
    for requirement in map(Requirement, [*project["dependencies"], *extras["cluster"], *extras["dev"]]):
        if requirement.name not in ONLY_FOR_CHECKS:
            bounds = [clause.version for clause in requirement.specifier if clause.operator in (">=", "==")]
            version = bounds[0] if bounds and requirement.name not in locked else lock[requirement.name]
            pinned.append(f"{requirement.name}[{','.join(requirement.extras)}]=={version}")
    return pinned


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--locked", action="append", default=[], metavar="NAME", help="keep this one as it is locked")
    parser.add_argument("--environment", type=Path, metavar="FOLDER", help="keep the environment here, to use again")
    parser.add_argument("pytest", nargs="*", help="arguments for pytest, after --")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        environment = (arguments.environment or Path(scratch)).resolve()
        venv.create(environment)
        install = [*PIP, "--python", environment, "install", "--no-compile", "--editable", ROOT]
        subprocess.run([*install, *pins(arguments.locked)], check=True)
        python = Path(sysconfig.get_path("scripts", "venv", {"base": str(environment)}), "python")
        others = " and ".join(f"not {name}" for name in NEED_EVERY_BIT)
        return subprocess.run([python, "-m", "pytest", "-k", others, *arguments.pytest], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main())
