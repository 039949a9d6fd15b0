"""Laws as Modelica packages, each with a block that needs no library."""

from collections.abc import Sequence

from kanphys.errors import InputError
from kanphys.formula.export.rates import Rates
from kanphys.formula.export.subject import Subject
from kanphys.formula.export.syntax import Names, Syntax, function_names
from kanphys.formula.tree import walk

# A negative number has a power only if the exponent is an Integer.
_SYNTAX = Syntax(function_names(), power="^", whole_exponents=True)
_WORDS = """algorithm and annotation block break class connect connector constant constrainedby der discrete each else
    elseif elsewhen encapsulated end enumeration equation expandable extends external false final flow for function if
    import impure in initial inner input loop model not operator or outer output package parameter partial protected
    public pure record redeclare replaceable return stream then true type when while within
    time Real Integer Boolean String Clock StateSelect AssertionLevel ExternalObject Connections Modelica
    fill pre sample Law RealInput RealOutput"""
_RESERVED = "|".join([*_WORDS.split(), *_SYNTAX.functions.values()])

# The language has no error function. Both halves converge to double precision in 60 terms.
_ERROR_FUNCTIONS = """\
  function erf "The error function: a power series near zero"
    input Real x;
    output Real y;
  protected
    Real series;
  algorithm
    if abs(x) < 2.0 then
      series := 1.0;
      for k in 60:-1:1 loop
        series := 1.0 + series*x*x/(k + 0.5);
      end for;
      y := 1.1283791670955126*x*exp(-x*x)*series;
    else
      y := sign(x)*(1.0 - erfc(abs(x)));
    end if;
  end erf;

  function erfc "The complementary error function: a continued fraction in the tail"
    input Real x;
    output Real y;
  protected
    Real fraction;
  algorithm
    if x < 2.0 then
      y := 1.0 - erf(x);
    else
      fraction := x;
      for k in 60:-1:1 loop
        fraction := x + 0.5*k/fraction;
      end for;
      y := 0.5641895835477563*exp(-x*x)/fraction;
    end if;
  end erfc;

"""
# With events, the solver stops at the jump instead of stepping over it.
_STEP = """\
  function heaviside "The unit step"
    input Real x;
    output Real y;
  algorithm
    y := if x > 0.0 then 1.0 elseif x < 0.0 then 0.0 else 0.5;
    annotation(GenerateEvents = true);
  end heaviside;

"""
_HELPERS = {_ERROR_FUNCTIONS: {"erf", "erfc"}, _STEP: {"Heaviside"}}


def to_modelica(laws: Sequence[Subject]) -> str:
    """One package for each law, holding the block `Law`. Its connectors fit those of Modelica.Blocks."""
    names = Names(_RESERVED)
    return "\n".join(_law(law, names.of_law(law)) for law in laws)


def rates_to_modelica(systems: Sequence[Rates]) -> str:
    """Likewise for differential equations, whose time must have a unit. The block counts it in seconds."""
    names = Names(_RESERVED)
    return "\n".join(_system(system, names.claim(system.name)) for system in systems)


def _system(system: Rates, name: str) -> str:
    names = Names(_RESERVED).claim_all([*system.formulas, *system.inputs, *(c.name for c in system.constants)])
    lines = [f"  parameter Real {names[c.name]} = {c.value!r} {_string(c.unit or '')};" for c in system.constants]
    lines += [f"  RealInput {names[column]} {_string(system.meanings[column])};" for column in system.inputs]
    for state in system.formulas:
        kind, start = "Real" if state in system.hidden else "RealOutput", f"start = {system.starts[state]:.6g}"
        lines.append(f"  {kind} {names[state]}({start}, fixed = true) {_string(system.meanings[state])};")
    lines.append("equation")
    for state, form in system.forms.items():
        lines.append(f"  {system.seconds!r}*der({names[state]}) = {_SYNTAX.lines(form, lambda c, _: names[c], 6)};")
    return _package(name, f"{system.summary} Set the states' start values.", system.operators, lines)


def _law(law: Subject, name: str) -> str:
    scope = Names(_RESERVED)
    columns = scope.claim_all([*law.inputs, law.target])
    lines = [f"  RealInput {columns[column]} {_string(law.describe(column))};" for column in law.inputs]
    lines.append(f"  RealOutput {columns[law.target]} {_string(law.describe(law.target))};")
    if law.memory:
        lines += _sampled(law, columns, scope)
    else:
        value = _SYNTAX.lines(law.formula, lambda column, _: columns[column], 6)
        lines += ["equation", f"  {columns[law.target]} = {value};"]
    return _package(name, " ".join(law.summary()), {part.op for part in walk(law.formula)}, lines)


def _package(name: str, summary: str, used: set[str], lines: Sequence[str]) -> str:
    """A package with the block `Law` of these `lines`, and the helpers for the `used` operators."""
    return (
        f"package {name} {_string(summary)}\n"
        "  connector RealInput = input Real;\n  connector RealOutput = output Real;\n\n"
        + "".join(code for code, functions in _HELPERS.items() if functions & used)
        + "  block Law\n"
        + "".join(f"  {line}\n" for line in lines)
        + f"  end Law;\nend {name};\n"
    )


def _sampled(law: Subject, columns: dict[str, str], scope: Names) -> list[str]:
    if law.step_seconds is None:
        raise InputError("Modelica needs the length of the law's step. Fit again with --step, as in --step 1h")
    past = {column: scope.claim(f"{columns[column]}_past") for column in law.memory}
    output, index = columns[law.target], scope.claim("k")

    def variable(column: str, steps: int) -> str:
        return f"pre({past[column]}[{steps}])" if steps else columns[column]

    declared, fill, shift = [], [], []
    for column, depth in law.memory.items():
        name = past[column]
        declared.append(f'  discrete Real {name}[{depth}] "The latest value first";')
        fill.append(f"  {name} = fill({columns[column]}, {depth});")
        shift.append(f"    {name}[1] = {columns[column]};")
        if depth > 1:
            shift += [f"    for {index} in 2:{depth} loop", f"      {name}[{index}] = pre({name}[{index} - 1]);"]
            shift.append("    end for;")
    return [
        "protected",
        *declared,
        "initial equation",
        f"  {output} = {_SYNTAX.lines(law.steady, variable, 6)};",
        *fill,
        "equation",
        f"  when sample(0.0, {law.step_seconds!r}) then",
        f"    {output} = {_SYNTAX.lines(law.formula, variable, 8)};",
        *shift,
        "  end when;",
    ]


def _string(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    # Some parsers take the last backslash of a string for the escape of its closing quote.
    return f'"{escaped} "' if text.endswith("\\") else f'"{escaped}"'
