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
from pathlib import Path

import numpy as np
import pandas as pd

from kanphys.cli.main import run

SAVED = Path(__file__).resolve().parent.parent / "tests" / "tasks" / "saved"
BRIEFLY = "--engine gp --generations 5 --threads 1"
# Each result's command, and the table whose first rows it predicts.
COMMANDS = {
    "fit-groups": (
        'fit doors.csv --target Q --per house --model "C*dp^n" --sigma Q=2% --known "V=300+-5 m^3"'
        ' --derive "n50=C*50^n/V"',
        "doors.csv",
    ),
    "fit-rivals": (f'fit panel.csv --target h --derive "twice=2*c1" {BRIEFLY}', "panel.csv"),
    "fit-jump": ('fit pipe.csv --target f --model "a/Re + b*Heaviside(Re - c)" --start c=2300', "pipe.csv"),
    "identify": ("identify room.csv --states Ti --inputs Te,P --threads 1", "room.csv"),
    "identify-rc": ("identify room.csv --states Ti --rc --outside Te --heat P --threads 1", "room.csv"),
    "solve-regions": ("solve stud.toml --threads 1", "points.csv"),
}
PREDICTED_ROWS = 24
STUD = """
unknown = "T"
equation = "div(k*grad(T)) = 0"
regions = [{ x = [0, 0.3], y = [0, 0.1], k = 0.04 }, { x = [0, 0.03], y = [0, 0.1], k = "stud" }]
parameters = { stud = { range = [0.1, 0.2] } }
conditions = [
    { name = "inside", at = "y = 0", equation = "k*T_n = (20 - T)/0.13" },
    { at = "y = 0.1", equation = "k*T_n = -T/0.04" },
]
"""


def write_tables() -> None:
    random = np.random.default_rng(0)

    def write(name: str, columns: dict[str, object]) -> None:
        pd.DataFrame(columns).to_csv(name, index=False, float_format="%.5g")

    def noisy(values: np.ndarray, share: float) -> np.ndarray:
        return values * (1 + share * random.standard_normal(len(values)))

    pressure = np.tile(np.linspace(10, 70, 7), 3)
    flow = noisy(np.repeat([90, 120, 200], 7) * pressure**0.65, 0.02)
    write("doors.csv", {"house": np.repeat([*"ABC"], 7), "dp [Pa]": pressure, "Q [m^3/h]": flow})
    wind, reynolds = np.linspace(2, 6, 14), np.geomspace(300, 2e4, 45)
    write("panel.csv", {"v [m/s]": wind, "h [W/(m^2*K)]": noisy(7.2 * wind**0.72, 0.03)})
    write("pipe.csv", {"Re": reynolds, "f": noisy(64 / reynolds + 0.02 * (reynolds > 2300), 0.03)})

    hours = np.arange(120)
    outside, power, inside = 5 + 4 * np.sin(hours * np.pi / 12), 2000.0 * (hours % 30 < 14), [15.0]
    for air, heat in zip(outside[:-1], power[:-1], strict=True):
        inside.append(inside[-1] + (air + heat / 100 - inside[-1]) * (1 - np.exp(-1 / 20)))
    room = {"t [h]": hours, "Te [degC]": outside, "P [W]": power, "Ti [degC]": noisy(np.array(inside), 0.002)}
    write("room.csv", room)

    Path("stud.toml").write_text(STUD, encoding="utf-8")
    write("points.csv", {"x": [0.0, 0.02, 0.2], "y": [0.0, 0.05, 0.1], "stud": [0.1, 0.13, 0.2]})


def command(line: str) -> None:
    if run(shlex.split(line)):
        sys.exit(f"kanphys {line} failed")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_tables()
        for name in sys.argv[1:] or [name for name in COMMANDS if not (SAVED / f"{name}.json").exists()]:
            line, table = COMMANDS[name]
            pd.read_csv(table).head(PREDICTED_ROWS).to_csv("rows.csv", index=False)
            command(f"{line} -o {name}.json")
            command(f"predict {name}.json rows.csv -o {name}.csv")
            for suffix in (".json", ".csv"):
                shutil.copy(name + suffix, SAVED)


if __name__ == "__main__":
    main()
