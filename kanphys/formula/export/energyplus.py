"""Laws as Energy Management System objects for an EnergyPlus input file, in Erl, its runtime language.

Erl has no unary minus and an order of operations of its own, and calls a function only at the start of a
statement. So each operation gets parentheses, and each function call a temporary variable.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kanphys.errors import InputError
from kanphys.formula.export.rates import STEP, Rates
from kanphys.formula.export.subject import Subject
from kanphys.formula.export.syntax import Names
from kanphys.formula.text import ATOM, Printer, number_text
from kanphys.formula.tree import Node, number

MAX_MEMORY = 1000

_EMS = "EnergyManagementSystem"
_STARTS = ("BeginNewEnvironment", "AfterNewEnvironmentWarmUpIsComplete")
_EACH_STEP = ("EndOfZoneTimestepBeforeZoneReporting",)
# Every global name starts with its law's and has an underscore, which no built-in or local name has.
# These endings belong to the law's own programs and helpers.
_OWN = r"(?i:program|reset|started|due|(find_)?(erfc?|sinh|cosh|tanh|atan|heaviside)(_of)?|.*_lag\d+)"

# A longer operand goes into a temporary variable, which keeps the statements readable.
MAX_OPERAND = 40

_BUILT_IN = {
    "sin": "@Sin",
    "cos": "@Cos",
    "asin": "@ArcSin",
    "acos": "@ArcCos",
    "log": "@Ln",
    "Max": "@Max",
    "Min": "@Min",
    "Abs": "@Abs",
}

# Each subroutine reads the global variable {x}, and leaves its results in {erf} and the like.
_ERROR_FUNCTION = """SET size = @Abs {x}
SET bell = 2.718281828459045 ^ (0 - (size * size))
SET series = 1
SET near = @Min size 2
SET far = @Max size 2
SET fraction = far
SET k = 60
WHILE k > 0
SET series = 1 + ((series * (near * near)) / (k + 0.5))
SET fraction = far + ((0.5 * k) / fraction)
SET k = k - 1
ENDWHILE
IF size < 2
SET {erf} = ((1.1283791670955126 * {x}) * bell) * series
SET {erfc} = 1 - {erf}
ELSEIF {x} > 0
SET {erfc} = (0.5641895835477563 * bell) / fraction
SET {erf} = 1 - {erfc}
ELSE
SET {erfc} = 2 - ((0.5641895835477563 * bell) / fraction)
SET {erf} = 1 - {erfc}
ENDIF"""
_HYPERBOLIC = """SET size = @Abs {x}
SET capped = @Min size 709
SET growth = 2.718281828459045 ^ capped
SET {cosh} = (growth + (1 / growth)) / 2
IF size < 0.01
SET square = size * size
SET {sinh} = {x} * (1 + ((square / 6) * (1 + (square / 20))))
ELSE
SET {sinh} = ((growth - (1 / growth)) / 2) * ({x} / size)
ENDIF
SET {tanh} = {sinh} / {cosh}"""
_ARC_TANGENT = """SET size = @Abs {x}
IF size < 1
SET sine = {x} / ((1 + (size * size)) ^ 0.5)
SET {atan} = @ArcSin sine
ELSE
SET sine = (1 / size) / ((1 + (1 / (size * size))) ^ 0.5)
SET angle = @ArcSin sine
SET {atan} = (1.5707963267948966 - angle) * ({x} / size)
ENDIF"""
_STEP = """IF {x} > 0
SET {Heaviside} = 1
ELSEIF {x} < 0
SET {Heaviside} = 0
ELSE
SET {Heaviside} = 0.5
ENDIF"""
SUBROUTINES = {
    ("erf", "erfc"): _ERROR_FUNCTION,
    ("sinh", "cosh", "tanh"): _HYPERBOLIC,
    ("atan",): _ARC_TANGENT,
    ("Heaviside",): _STEP,
}


@dataclass(frozen=True)
class Program(Printer):
    """Collects `statements`. A helper's global variables and subroutine are named by `prefix` and its functions."""

    prefix: str
    statements: list[str] = field(default_factory=list)
    helpers: set[tuple[str, ...]] = field(default_factory=set)

    def assign(self, name: str, node: Node) -> None:
        self.statements.append(f"SET {name} = {self.print(node)}")

    def helper_variables(self, functions: tuple[str, ...]) -> dict[str, str]:
        return {"x": f"{self.prefix}_{functions[0]}_of", **{name: f"{self.prefix}_{name}" for name in functions}}

    def helper_name(self, functions: tuple[str, ...]) -> str:
        return f"{self.prefix}_find_{functions[0]}"

    def number(self, node: Node) -> str:
        return f"0 - {number_text(-node.value)}" if node.value < 0 else number_text(node.value)

    def sign(self, sign: str) -> str:
        return {"neg": "0 - ", "**": " ^ "}.get(sign, f" {sign} ")

    def operand(self, node: Node, level: int = ATOM) -> str:
        code = self.print(node)
        return self._temporary(code) if len(code) > MAX_OPERAND else f"({code})" if " " in code else code

    def exponent(self, node: Node) -> str:
        return self.operand(node)

    def call(self, node: Node) -> str:
        match node.op:
            case "sqrt":
                return f"{self.operand(node.args[0])} ^ 0.5"
            case "exp":
                # @Exp returns zero below -20.
                return f"{math.e!r} ^ {self.operand(node.args[0])}"
            case "tan":
                angle = self._stored(self.print(node.args[0]))
                return f"{self._stored(f'@Sin {angle}')} / {self._stored(f'@Cos {angle}')}"
        if node.op in _BUILT_IN:
            arguments = [self._stored(self.print(arg)) for arg in node.args]
            return self._stored(" ".join([_BUILT_IN[node.op], *arguments]))
        functions = next(group for group in SUBROUTINES if node.op in group)
        self.helpers.add(functions)
        names = self.helper_variables(functions)
        self.assign(names["x"], node.args[0])
        self.statements.append(f"RUN {self.helper_name(functions)}")
        return self._temporary(names[node.op])

    def _stored(self, code: str) -> str:
        """`code` as one word."""
        return self._temporary(code) if " " in code else code

    def _temporary(self, code: str) -> str:
        name = f"part{len(self.statements) + 1}"
        self.statements.append(f"SET {name} = {code}")
        return name


def to_energyplus(laws: Sequence[Subject]) -> str:
    """Objects that compute and report each law once in every zone timestep."""
    names = Names(reserved="", ignore_case=True)
    return "\n".join(_law(law, names.claim(law.title)) for law in laws)


def rates_to_energyplus(systems: Sequence[Rates]) -> str:
    """Objects that advance each system through every zone timestep, and report its states. Its time needs a unit."""
    names = Names(reserved="", ignore_case=True)
    return "\n".join(_system(system.autonomous(), names.claim(system.name)) for system in systems)


def _globals(prefix: str, columns: Sequence[str]) -> dict[str, str]:
    return {name: f"{prefix}_{ending}" for name, ending in Names(_OWN, ignore_case=True).claim_all(columns).items()}


def _law(law: Subject, prefix: str) -> str:
    columns = _globals(prefix, [*law.inputs, law.target])

    def variable(column: str, steps: int) -> str:
        return f"{columns[column]}_lag{steps}" if steps else columns[column]

    program, shared, reset = Program(variable, prefix), [], []
    if law.memory:
        _add_steps(law, program)
        shared += [f"{prefix}_started", f"{prefix}_due"]
        shared += [variable(column, steps + 1) for column, depth in law.memory.items() for steps in range(depth)]
        reset = _called(f"{prefix}_reset", _STARTS, [f"SET {prefix}_started = 0"])
    else:
        program.assign(columns[law.target], law.formula)
    notes = _notes(law.summary(), {columns[column]: law.describe(column) for column in law.inputs})
    return _objects(notes, program, [columns[law.target]], shared, reset)


def _system(system: Rates, prefix: str) -> str:
    stages, ends = system.runge_kutta()
    columns = _globals(prefix, [*system.formulas, *system.inputs])
    columns |= {name: f"slope{index}" for index, name in enumerate(stages, 1)} | {STEP: "step"}
    start, program = (Program(lambda column, _: columns[column], prefix) for _ in range(2))
    for state in system.formulas:
        start.assign(columns[state], number(float(f"{system.starts[state]:.6g}")))
    program.statements.append(f"SET left = (ZoneTimeStep * 3600) / {number_text(system.seconds or math.nan)}")
    program.statements.extend(["WHILE left > 0", f"SET step = @Min left {number_text(system.step)}"])
    for name, formula in (stages | ends).items():
        program.assign(columns[name], formula)
    program.statements.extend(["SET left = left - step", "ENDWHILE"])
    # The warm-up days settle the states, unless those depend on the time since the start.
    reset = _called(f"{prefix}_reset", _STARTS if system.time in ends else _STARTS[:1], start.statements)
    lines = [system.summary, f"{prefix}_reset sets the states' start values."]
    lines += [f"{columns[state]}: {system.meanings[state]}" for state in ends]
    notes = _notes(lines, {columns[column]: system.meanings[column] for column in system.inputs})
    return _objects(notes, program, [columns[state] for state in ends], [], reset)


def _objects(notes: str, program: Program, outputs: list[str], shared: list[str], reset: list[str]) -> str:
    """`shared` are the global variables beside the `outputs` and those of the helpers."""
    shared, objects = (
        [*outputs, *shared],
        [*reset, *_called(f"{program.prefix}_program", _EACH_STEP, program.statements)],
    )
    for functions in sorted(program.helpers):
        variables = program.helper_variables(functions)
        shared += variables.values()
        statements = SUBROUTINES[functions].format(**variables).split("\n")
        objects.append(_object(f"{_EMS}:Subroutine", program.helper_name(functions), *statements))
    for output in outputs:
        objects.append(_object(f"{_EMS}:OutputVariable", output, output, "Averaged", "ZoneTimestep"))
        objects.append(_object("Output:Variable", "*", output, "Timestep"))
    return "\n".join([notes, _object(f"{_EMS}:GlobalVariable", *shared), *objects])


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


def _notes(lines: list[str], inputs: Mapping[str, str]) -> str:
    if inputs:
        lines = [
            *lines,
            "Give each input a sensor like those below, or declare it global and set it, in the unit shown.",
        ]
    for variable, meaning in inputs.items():
        lines = [*lines, "", f"Input: {meaning}", f"{_EMS}:Sensor, {variable}, KEY, OUTPUT VARIABLE;"]
    return "".join(f"! {line}".rstrip() + "\n" for line in lines)


def _called(name: str, points: Sequence[str], statements: list[str]) -> list[str]:
    return [
        *[_object(f"{_EMS}:ProgramCallingManager", f"{name} at {point}", point, name) for point in points],
        _object(f"{_EMS}:Program", name, *statements),
    ]


def _object(kind: str, *fields: str) -> str:
    return ",\n  ".join([kind, *fields]) + ";\n"
