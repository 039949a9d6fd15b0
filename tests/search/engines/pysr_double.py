"""Installed as `pysr` by the quick tests. It does what PYSR_DOUBLE, a folder, tells it in plan.json."""

import importlib.metadata
import json
import os
import subprocess
import sys
import time
from pathlib import Path

__version__ = importlib.metadata.version("pysr")
FOLDER = Path(os.environ["PYSR_DOUBLE"])


class PySRRegressor:
    def __init__(self, **settings):
        self.settings = settings

    def fit(self, inputs, target):
        plan, settings = json.loads((FOLDER / "plan.json").read_text()), self.settings
        if "equation_file" in settings:
            file = Path(settings["equation_file"])
        else:
            file = Path(settings["output_directory"], settings["run_id"], "hall_of_fame.csv")
        lines = [f'1,0.5,"{formula}"\n' for formula in plan["formulas"]]
        file.write_text("".join(["Complexity,Loss,Equation\n", *lines, plan["cut"]]))
        compiler = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
        seen = {"settings": settings, "inputs": inputs.tolist(), "folder": os.getcwd()}
        (FOLDER / "part").write_text(json.dumps(seen | {"processes": [os.getpid(), compiler.pid]}, default=str))
        (FOLDER / "part").rename(FOLDER / "seen.json")
        time.sleep(120 if plan["then"] == "hang" else 0.8)
        if plan["then"] == "crash":
            raise RuntimeError("Julia ran out of memory")
