"""Save one small result of each new kind into tests/tasks/saved, with its predictions if it makes any.

    python scripts/save_fixtures.py [NAME...]

It writes the files that are missing, and the named ones again. Once a version is released its files stay as they are,
for later versions to open: take their entries out of COMMANDS then.
"""

import shlex
import shutil
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kanphys.cli.main import run
from kanphys.pde.pinn.plan import PLANS

SAVED = Path(__file__).resolve().parent.parent / "tests" / "tasks" / "saved"
WALL = "cavity-wall --data log.csv --outside Te --inside Ti"
COMMANDS = {
    "wall": f"wall {WALL}",
    "uvalue": "uvalue flux.csv --flux q --outside Te --inside Ti",
    "solve-wall": f"solve {WALL} --steps 3 --threads 1",
    "train": 'train panel.csv --target Q --inputs dT --where "v > 4" --threads 1',
    "compare": "compare panel.csv --target Q --models kan,linear --fractions 1 --split random --seeds 1 --jobs 1",
    "advise": "advise --goal prediction --scarce",
}
PREDICTED_ON = {"train": "panels.csv", "solve-wall": "depths.csv"}


def write_tables() -> None:
    generator, hours = np.random.default_rng(0), np.arange(96)
    outside = 5 + 4 * np.sin(hours * np.pi / 12) + np.cumsum(generator.normal(0, 0.5, len(hours)))
    log = pd.DataFrame({"t [h]": hours, "Te [degC]": outside, "Ti [degC]": 20 + np.cos(hours / 5)}).round(2)
    log.to_csv("log.csv", index=False)
    command(f"wall {WALL} -o flow.csv")
    pd.DataFrame({"x [m]": [0, 0.05, 0.2], "t [h]": [3, 40, 90]}).to_csv("depths.csv", index=False)
    flow = pd.read_csv("flow.csv")["q [W/m^2]"] + generator.normal(0, 0.1, len(hours))
    log.assign(**{"q [W/m^2]": flow.round(2)}).to_csv("flux.csv", index=False)

    panel = pd.DataFrame(generator.uniform([5, 0.2], [30, 8], (60, 2)), columns=["dT [K]", "v [m/s]"]).round(2)
    (1.2 * panel.head(6)).round(2).to_csv("panels.csv", index=False)
    loss = panel["dT [K]"] * (2.8 + 3.1 * np.sqrt(panel["v [m/s]"])) + generator.normal(0, 1, len(panel))
    panel.assign(**{"Q [W]": loss.round(1)}).to_csv("panel.csv", index=False)


def command(line: str) -> None:
    if run(shlex.split(line)):
        sys.exit(f"kanphys {line} failed")


def main() -> None:
    PLANS["cpu"] = replace(PLANS["cpu"], width=5, hidden=3)  # Small networks make small files.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_tables()
        for name in sys.argv[1:] or [name for name in COMMANDS if not (SAVED / f"{name}.json").exists()]:
            command(f"{COMMANDS[name]} -o {name}.json")
            shutil.copy(f"{name}.json", SAVED)
            if name in PREDICTED_ON:
                command(f"predict {name}.json {PREDICTED_ON[name]} -o {name}.csv")
                shutil.copy(f"{name}.csv", SAVED)


if __name__ == "__main__":
    main()
