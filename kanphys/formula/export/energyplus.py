"""Laws as Energy Management System objects for an EnergyPlus input file, in Erl, its runtime language.

Erl has no unary minus and an order of operations of its own, and calls a function only at the start of a
statement. So each operation gets parentheses, and each function call a temporary variable.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from kanphys.errors import InputError
from kanphys.formula.export.subject import Subject
from kanphys.formula.export.syntax import Names
from kanphys.formula.text import ATOM, Printer, number_text
from kanphys.formula.tree import Node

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
