"""Laws as C99 functions, which also compile as C++."""

import re
import zlib
from collections.abc import Sequence

from kanphys.formula.export.rates import STEP, Rates
from kanphys.formula.export.subject import Subject
from kanphys.formula.export.syntax import Names, Syntax, function_names
from kanphys.formula.tree import Node, walk

_SYNTAX = Syntax(function_names(Max="greater_of", Min="lesser_of", Abs="fabs", pow="pow"), power=None)
_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return
    co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete do double
    dynamic_cast else enum explicit export extern false float for friend goto if inline int long main mutable namespace
    new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires
    restrict return short signed sizeof static static_assert static_cast struct switch template this thread_local throw
    true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while xor xor_eq"""
_MACROS = r"""NAN SNAN[FL]? INFINITY HUGE HUGE_VAL[FL]? MAXFLOAT NULL EOF I errno math_errhandling linux unix near far
    DOMAIN SING OVERFLOW UNDERFLOW TLOSS PLOSS (FP|MATH)_[A-Z_]*[A-Z0-9]
    M_(E|PI|[12]_\w*[A-Z]|(PI_|LOG|LN|SQRT)\w*[\dE])
    KANPHYS_\w*[\dA-Z] (size|time|clock|float|double|wchar|ptrdiff|div|off|u?int\d*|char\d+)_t"""
_RESERVED = "|".join([*_KEYWORDS.split(), *_MACROS.split(), *_SYNTAX.functions.values(), "fmin"])

# fmax and fmin would turn an undefined value into a number.
_HELPERS = {
    "Max": "static inline double greater_of(double a, double b) { return a > b || isnan(a) ? a : b; }\n",
    "Min": "static inline double lesser_of(double a, double b) { return a < b || isnan(a) ? a : b; }\n",
    "Heaviside": "static inline double heaviside(double a) { return a > 0 ? 1.0 : a < 0 ? 0.0 : a + 0.5; }\n",
}


def to_c(laws: Sequence[Subject], header: bool = False) -> str:
    """A source file with one function for each law, or a `header` that any number of sources can include."""
    names, used = Names(_RESERVED), {part.op for law in laws for part in walk(law.formula)}
    return _file([_function(law, names, "static inline " * header + "double") for law in laws], used, header)


def rates_to_c(systems: Sequence[Rates], header: bool = False) -> str:
    """Likewise for differential equations: a type for the states, their rates, and a function that advances them."""
    names, used = Names(_RESERVED), {op for system in systems for op in system.operators}
    return _file([_system(system.autonomous(), names, "static inline " * header) for system in systems], used, header)


def _file(functions: Sequence[str], used: set[str], header: bool) -> str:
    parts = [*(code for op, code in _HELPERS.items() if op in used), *functions]
    return "\n".join(["#include <math.h>\n", *(map(_guarded, parts) if header else parts)])


def _guarded(code: str) -> str:
    """The guard is named after the content: two laws of one name then clash, where one would hide the other."""
    guard = f"KANPHYS_{zlib.crc32(code.encode()):08X}"
    return f"#ifndef {guard}\n#define {guard}\n{code}#endif\n"


def _function(law: Subject, names: Names, returns: str) -> str:
    name = names.of_law(law)
    state_type = names.claim(f"{name}_state") if law.memory else ""
    scope = names.inner()
    columns = scope.claim_all([*law.inputs, law.target])
    parameters = [f"double {columns[column]}" for column in law.inputs]
    notes = [*law.summary(), *[f"{columns[column]}: {law.describe(column)}" for column in law.inputs]]
    if not law.memory:
        value = _SYNTAX.lines(law.formula, lambda column, _: columns[column], 8)
        return f"{_comment(notes)}{returns} {name}({', '.join(parameters) or 'void'})\n{{\n    return {value};\n}}\n"
    state, started = scope.claim("state"), scope.claim("started")
    fields = "".join(f"    double {columns[column]}[{depth}];\n" for column, depth in law.memory.items())
    notes.append(f"Declare `{state_type} state = {{0}};` and pass `&state` once for each step.")
    return (
        "/* The past of each column, the latest value first. */\n"
        f"typedef struct {{\n    int {started};\n{fields}}} {state_type};\n\n"
        f"{_comment(notes)}{returns} {name}({', '.join([f'{state_type} *{state}', *parameters])})\n{{\n"
        + "".join(f"    {line}\n" for line in _step(law, columns, state, started, scope.claim("k")))
        + "}\n"
    )


def _step(law: Subject, columns: dict[str, str], state: str, started: str, index: str) -> list[str]:
    def variable(column: str, steps: int) -> str:
        return f"{state}->{columns[column]}[{steps - 1}]" if steps else columns[column]

    output, fill, shift = columns[law.target], [], []
    for column, depth in law.memory.items():
        name, past = columns[column], f"{state}->{columns[column]}"
        fill.append(f"    for (int {index} = 0; {index} < {depth}; {index}++) {past}[{index}] = {name};")
        if depth > 1:
            shift.append(
                f"for (int {index} = {depth - 1}; {index} > 0; {index}--) {past}[{index}] = {past}[{index} - 1];"
            )
        shift.append(f"{past}[0] = {name};")
    return [
        f"double {output};",
        f"if (!{state}->{started}) {{",
        f"    {output} = {_SYNTAX.lines(law.steady, variable, 12)};",
        *fill,
        f"    {state}->{started} = 1;",
        f"    return {output};",
        "}",
        f"{output} = {_SYNTAX.lines(law.formula, variable, 8)};",
        *shift,
        f"return {output};",
    ]


def _system(system: Rates, names: Names, linkage: str) -> str:
    kind, rates, advance = (names.claim(f"{system.name[:18]}_{part}") for part in ("state", "rates", "advance"))
    scope, (stages, ends) = names.inner(), system.runge_kutta()
    columns = scope.claim_all([*system.formulas, *system.inputs, STEP, *stages])
    state, rate, duration = map(scope.claim, ("state", "rate", "duration"))

    def code(formula: Node, indent: int) -> str:
        return _SYNTAX.lines(formula, lambda c, _: f"{state}->" * (c in system.formulas) + columns[c], indent)

    def function(signature: str, body: list[str]) -> str:
        return f"{linkage}void {signature}\n{{\n" + "".join(f"    {line}\n" for line in body) + "}\n"

    inputs, step = "".join(f", double {columns[name]}" for name in system.inputs), columns[STEP]
    notes = [system.summary, *(f"{columns[n]}: {system.meanings[n]}" for n in [*system.formulas, *system.inputs])]
    of_rates = [f"(void){state};", *(f"{rate}->{columns[n]} = {code(f, 8)};" for n, f in system.formulas.items())]
    of_steps = [
        f"while ({duration} > 0) {{",
        f"    const double {step} = fmin({duration}, {system.step!r});",
        *(f"    const double {columns[name]} = {code(formula, 12)};" for name, formula in stages.items()),
        *(f"    {state}->{columns[name]} = {code(formula, 12)};" for name, formula in ends.items()),
        f"    {duration} -= {step};",
        "}",
    ]
    usage = f"Advances the states by `{duration}` in {system.unit}, under inputs that hold meanwhile. Give their means."
    return "".join(
        [
            _comment(notes),
            "typedef struct {\n" + "".join(f"    double {columns[name]};\n" for name in ends) + f"}} {kind};\n\n",
            _comment([f"The rates per {system.unit}, for a solver of your own."]),
            function(f"{rates}(const {kind} *{state}{inputs}, {kind} *{rate})", of_rates) + "\n",
            _comment([usage]),
            function(f"{advance}({kind} *{state}{inputs}, double {duration})", of_steps),
        ]
    )


def _comment(lines: list[str]) -> str:
    # A star and a slash would end the comment, and a backslash, also spelled ??/, would join two lines.
    safe = [re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", line).rstrip("\\ ") for line in lines]
    return "/*\n" + "".join(f" * {line}\n" for line in safe) + " */\n"
