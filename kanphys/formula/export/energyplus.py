"""Laws as Energy Management System objects for an EnergyPlus input file."""

from collections.abc import Sequence

from kanphys.errors import InputError
from kanphys.formula.export.erl import SUBROUTINES, Program
from kanphys.formula.export.names import Names
from kanphys.formula.export.subject import Subject
from kanphys.formula.text import number_text

MAX_MEMORY = 1000

_EMS = "EnergyManagementSystem"
_STARTS = ("BeginNewEnvironment", "AfterNewEnvironmentWarmUpIsComplete")
_EACH_STEP = ("EndOfZoneTimestepBeforeZoneReporting",)
# Every global name starts with its law's and has an underscore, which no built-in or local name has.
# These endings belong to the law's own programs and helpers.
_OWN = r"(?i:program|reset|started|due|(find_)?(erfc?|sinh|cosh|tanh|atan|heaviside)(_of)?|.*_lag\d+)"


def to_energyplus(laws: Sequence[Subject]) -> str:
    """Objects that compute and report each law once in every zone timestep."""
    names = Names(reserved="", ignore_case=True)
    return "\n".join(_objects(law, names.claim(law.title)) for law in laws)


def _objects(law: Subject, prefix: str) -> str:
    endings = Names(_OWN, ignore_case=True).claim_all([*law.inputs, law.target])
    columns = {column: f"{prefix}_{ending}" for column, ending in endings.items()}

    def variable(column: str, steps: int) -> str:
        return f"{columns[column]}_lag{steps}" if steps else columns[column]

    output, program = columns[law.target], Program(variable, prefix)
    shared, objects = [output], []
    if law.memory:
        _add_steps(law, program)
        shared += [f"{prefix}_started", f"{prefix}_due"]
        shared += [variable(column, steps + 1) for column, depth in law.memory.items() for steps in range(depth)]
        objects += _called(f"{prefix}_reset", _STARTS, [f"SET {prefix}_started = 0"])
    else:
        program.assign(output, law.formula)
    objects += _called(f"{prefix}_program", _EACH_STEP, program.statements)
    for functions in sorted(program.helpers):
        variables = program.helper_variables(functions)
        shared += variables.values()
        statements = SUBROUTINES[functions].format(**variables).split("\n")
        objects.append(_object(f"{_EMS}:Subroutine", program.helper_name(functions), *statements))
    return "\n".join(
        [
            _notes(law, columns),
            _object(f"{_EMS}:GlobalVariable", *shared),
            *objects,
            _object(f"{_EMS}:OutputVariable", output, output, "Averaged", "ZoneTimestep"),
            _object("Output:Variable", "*", output, "Timestep"),
        ]
    )


def _add_steps(law: Subject, program: Program) -> None:
    """The law keeps its own clock, since the zone timestep need not be its step."""
    if law.step_seconds is None:
        raise InputError("EnergyPlus needs the length of the law's step. Fit again with --step, as in --step 1h")
    if max(law.memory.values()) > MAX_MEMORY:
        raise InputError(f"an EnergyPlus export takes lags of up to {MAX_MEMORY:,} steps. Fit with a longer step")
    add, variable = program.statements.extend, program.variable
    started, due, output = f"{program.prefix}_started", f"{program.prefix}_due", variable(law.target, 0)
    lags = [(column, steps) for column, depth in law.memory.items() for steps in range(depth, 0, -1)]
    add([f"IF {started} == 0"])
    program.assign(output, law.steady)
    add(f"SET {variable(column, steps)} = {variable(column, 0)}" for column, steps in lags)
    add([f"SET {started} = 1", f"SET {due} = 0", "ENDIF"])
    add([f"SET {due} = {due} + ((ZoneTimeStep * 3600) / {number_text(law.step_seconds)})", f"WHILE {due} > 0.999999"])
    program.assign(output, law.formula)
    add(f"SET {variable(column, steps)} = {variable(column, steps - 1)}" for column, steps in lags)
    add([f"SET {due} = {due} - 1", "ENDWHILE"])


def _notes(law: Subject, columns: dict[str, str]) -> str:
    lines = law.summary()
    if law.inputs:
        lines.append("Give each input a sensor like those below, or declare it global and set it, in the unit shown.")
    for column in law.inputs:
        lines += ["", f"Input: {law.describe(column)}", f"{_EMS}:Sensor, {columns[column]}, KEY, OUTPUT VARIABLE;"]
    return "".join(f"! {line}".rstrip() + "\n" for line in lines)


def _called(name: str, points: Sequence[str], statements: list[str]) -> list[str]:
    return [
        *[_object(f"{_EMS}:ProgramCallingManager", f"{name} at {point}", point, name) for point in points],
        _object(f"{_EMS}:Program", name, *statements),
    ]


def _object(kind: str, *fields: str) -> str:
    return ",\n  ".join([kind, *fields]) + ";\n"
