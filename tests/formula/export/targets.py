"""Running exports in the programs that they are for."""

import csv
import re
import subprocess
import sys

import numpy as np
import openpyxl

EACH_STEP = "EndOfZoneTimestepBeforeZoneReporting"

BUILDING = """
Building, Empty;
GlobalGeometryRules, UpperLeftCorner, Counterclockwise, Relative;
SimulationControl, No, No, No, Yes, No;
Site:Location, Here, 50, 10, 1, 0;
SizingPeriod:DesignDay, First, 1, 21, WinterDesignDay, 0, 0, , , Wetbulb, 0, , , , , 101325, 1, 0, , , , ASHRAEClearSky;
SizingPeriod:DesignDay, Next, 1, 22, WinterDesignDay, 0, 0, , , Wetbulb, 0, , , , , 101325, 1, 0, , , , ASHRAEClearSky;
"""
SIMULATE = """
from pyenergyplus.api import EnergyPlusAPI
api = EnergyPlusAPI()
api.runtime.run_energyplus(api.state_manager.new_state(), ["in.idf"])
"""


def run_c(code, statements, folder, standard="c99"):
    (folder / "laws.c").write_text(f"#include <stdio.h>\n{code}\nint main(void) {{\n{statements}\n}}\n", "utf-8")
    command = ["gcc", f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror", "laws.c", "-o", "laws", "-lm"]
    compiled = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr
    return np.array(subprocess.check_output([folder / "laws"]).split(), dtype=float)


def outputs(text):
    return re.findall(r"^Output:Variable,\s+\*,\s+(\w+)", text, re.MULTILINE)


def energyplus_values(text, inputs, timesteps_per_hour, folder):
    """Each output of the objects in `text` through two days, under `inputs` that change by the hour."""
    sensors = []
    for name, column in inputs.items():
        hours = ", ".join(f"Until: {hour + 1}:00, {value}" for hour, value in enumerate(np.resize(column, 24)))
        sensors.append(f"Schedule:Compact, {name} plan, , Through: 12/31, For: AllDays, {hours};")
        sensors.append(f"EnergyManagementSystem:Sensor, {name}, {name} plan, Schedule Value;")
    idf = "\n".join([BUILDING, f"Timestep, {timesteps_per_hour};", *sensors, text])
    (folder / "in.idf").write_text(idf, encoding="utf-8")
    subprocess.run([sys.executable, "-c", SIMULATE], cwd=folder, capture_output=True)
    log = (folder / "eplusout.err").read_text()
    assert re.search(r"Completed Successfully.* 0 Severe Errors", log), log[-3000:]
    report, found = (folder / "eplusout.eso").read_text(), {}
    for output in outputs(text):
        number = re.search(rf"^(\d+),1,EMS,{output} ", report, re.MULTILINE)[1]
        found[output] = np.array(re.findall(rf"^{number},([^,\n]+)$", report, re.MULTILINE), dtype=float)
    return found


def simulated_modelica(code, body, seconds, intervals, folder):
    """The variables y0, y1, ... of a model with this `body`, by whole seconds."""
    (folder / "laws.mo").write_text(f"{code}model Check\n{body}\nend Check;\n", encoding="utf-8")
    settings = f'stopTime={seconds}, numberOfIntervals={intervals}, outputFormat="csv", variableFilter="y[0-9]+"'
    script = ['setCompiler("gcc")', 'setLinker("gcc")', 'loadFile("laws.mo")', f"simulate(Check, {settings})"]
    (folder / "run.mos").write_text(";\n".join([*script, "getErrorString();"]))
    log = subprocess.run(["omc", "run.mos"], cwd=folder, capture_output=True, text=True).stdout
    assert "The simulation finished successfully" in log, log[-3000:]
    with open(folder / "Check_res.csv") as file:
        return {round(float(row["time"])): row for row in csv.DictReader(file)}


def recalculated(book, folder):
    """The values that LibreOffice gives an openpyxl workbook, which holds none of its own."""
    book.save(folder / "laws.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "done", "laws.xlsx"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return openpyxl.load_workbook(folder / "done/laws.xlsx", data_only=True)
