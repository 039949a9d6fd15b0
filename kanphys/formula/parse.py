"""Users' formulas, read through Python's `ast` with an allow-list, so that no text is ever run.

Their size is limited, as operators, features and definitions that use each other can double it with every line.
"""

import ast
import keyword
import math
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce

from kanphys.errors import InputError, suggestion
from kanphys.formula.evaluate import evaluate
from kanphys.formula.operators import FUNCTIONS, OPERATORS, function_named
from kanphys.formula.tree import PI, Node, call, complexity, lag, number, rewrite, substitute, symbol, symbols

MAX_LENGTH = 20_000
MAX_LAG = 100_000
MAX_MACROS = 50
PYTHONS_BRACKETS = 200

_BINARY = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"}
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")

MAX_DEPTH = 300
MAX_NODES = 10_000
MAX_EXPONENT = 1000


@dataclass(frozen=True)
class Macro:
    """A user's own operator: `body` is a formula in its `parameters`."""

    name: str
    parameters: tuple[str, ...]
    body: Node

    def apply(self, *args: Node) -> Node:
        return substitute(self.body, dict(zip(self.parameters, args, strict=True)))


def parse(text: str, macros: Mapping[str, Macro] | None = None, variables: Collection[str] = ()) -> Node:
    """The tree of `text`, with `macros` expanded. Every name is a symbol; `pi` only if it is among `variables`."""
    shown = text if len(text) <= 80 else text[:77] + "..."
    if len(text) > MAX_LENGTH:
        raise InputError(f'the formula "{shown}" is longer than {MAX_LENGTH:,} characters. Shorten it')
    names: dict[str, str] = {}

    def mask(match: re.Match[str]) -> str:
        # Python would refuse `lambda` as a variable, and turn µ into μ.
        word = match.group()
        if keyword.iskeyword(word) or unicodedata.normalize("NFKC", word) != word:
            names[alias := f"_name{len(names)}_"] = word
            return alias
        return word

    source = _NAME.sub(mask, " ".join(text.replace("^", "**").replace("−", "-").split()))
    source = source.replace("#", "?")  # Python would drop the rest of the text as a comment.
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        if isinstance(error, RecursionError | MemoryError) or "too many nested" in str(error):
            depth = f"{MAX_DEPTH} deep, or in more than {PYTHONS_BRACKETS} brackets"
            raise InputError(f'the formula "{shown}" is nested more than {depth}. Simplify it') from None
        slips = "Check its parentheses, and write every product with *, as in 2*x"
        fix = "Write only the right side of the =" if "=" in text else slips
        raise InputError(f'cannot read the formula "{shown}". {fix}') from None
    reader = _Reader(f'the formula "{shown}"', names, macros or {}, variables)
    check_size(tree := reader.read(body, 0), reader.place)
    return tree


def parse_macros(definitions: Iterable[str]) -> dict[str, Macro]:
    """Operators written as `name(a, b)=formula`. A later one may use the earlier ones."""
    macros: dict[str, Macro] = {}
    for text in definitions:
        if len(macros) == MAX_MACROS:
            raise InputError(f"there are more than {MAX_MACROS} operators of your own. Define fewer")
        match = re.fullmatch(r"\s*([^\W\d]\w*)\s*\(([^()]*)\)\s*=(.+)", text, re.DOTALL)
        parameters = tuple(name.strip() for name in match[2].split(",")) if match else ()
        if not match or not all(name.isidentifier() for name in parameters) or len(set(parameters)) < len(parameters):
            raise InputError(f'cannot read the operator "{text[:80]}". Write it as "name(x)=formula in x"')
        name, body = match[1], parse(match[3], macros, parameters)
        if function_named(name) or name in ("lag", "log10", *macros):
            raise InputError(f'the operator "{name}" exists already. Give yours another name')
        if unknown := [used for used in symbols(body) if used not in parameters]:
            raise InputError(f'the operator "{name}" uses "{unknown[0]}", which is not an argument. Add it to them')
        check_written(body, f'the operator "{name}"')
        macros[name] = Macro(name, parameters, body)
    return macros


def _is_lag(steps: float) -> bool:
    return steps.is_integer() and 0 <= steps <= MAX_LAG


@dataclass
class _Reader:
    """`expanded` counts the nodes that macros have added so far."""

    place: str
    names: Mapping[str, str]
    macros: Mapping[str, Macro]
    variables: Collection[str]
    expanded: int = 0

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place} {problem}")

    def read(self, node: ast.expr, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise self.error(f"is nested more than {MAX_DEPTH} deep. Simplify it")
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                if abs(value) > 1e308 or math.isinf(value):
                    raise self.error("holds a number beyond 1e308. Rescale it")
                return number(value)
            case ast.Name(id=name):
                name = self.names.get(name, name)
                if not (name.isidentifier() or name in self.variables):
                    raise self.error(f'has "{name}", which is neither a column nor a name. Write a power as x**2')
                return PI if name in ("pi", "π") and name not in self.variables else symbol(name)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self.read(operand, depth + 1)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                inner = self.read(operand, depth + 1)
                return number(-inner.value) if isinstance(operand, ast.Constant) else -inner
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _BINARY:
                return call(_BINARY[type(op)], self.read(left, depth + 1), self.read(right, depth + 1))
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]) if len(args) + depth <= MAX_DEPTH:
                return self.apply(self.names.get(name, name), [self.read(arg, depth + len(args)) for arg in args])
        raise self.error("may hold only numbers, names, + - * / ** and functions, with a point for decimals")

    def apply(self, name: str, args: list[Node]) -> Node:
        if name == "lag":
            match args:
                case [Node(op="symbol") as lagged, Node(op="number", value=steps)] if _is_lag(steps):
                    return lag(lagged.name, int(steps))
            raise self.error(f"needs a column and up to {MAX_LAG:,} whole steps in lag, as in lag(Te, 3)")
        if macro := self.macros.get(name):
            self.check_arity(name, args, len(macro.parameters))
            self.expanded += complexity(macro.body)
            if self.expanded > 2 * MAX_NODES:
                raise too_large(self.place)
            return macro.apply(*args)
        if name == "log10":
            self.check_arity(name, args, 1)
            return call("log", *args) / call("log", number(10))
        op = function_named(name)
        if op is None:
            known = [*FUNCTIONS, "log10", *self.macros]
            raise self.error(f'has no function "{name}".{suggestion(name, known)} There are: {", ".join(known)}')
        if OPERATORS[op].arity == 2 and len(args) > 2:
            return reduce(lambda left, right: call(op, left, right), args)
        self.check_arity(name, args, OPERATORS[op].arity)
        return call(op, *args)

    def check_arity(self, name: str, args: list[Node], arity: int) -> None:
        if len(args) != arity:
            raise self.error(f"gives {name} {len(args)} arguments, but it takes {arity}")


def too_large(place: str) -> InputError:
    return InputError(f"{place} expands to more than {MAX_NODES:,} operations or {MAX_DEPTH} levels. Simplify it")


def check_size(node: Node, place: str) -> None:
    """Refuse a formula with too many nodes or levels, without visiting more than are allowed."""
    level, nodes = [node], 0
    for _ in range(MAX_DEPTH + 1):
        nodes += len(level)
        if nodes > MAX_NODES:
            break
        if not (level := [arg for part in level for arg in part.args]):
            return
    raise too_large(place)


def check_written(node: Node, place: str) -> None:
    """The limits of what a user writes, once its names are filled in. Only a fitted exponent may have any size."""

    def folded(part: Node) -> Node:
        if part.op == "pow" and part.args[1].is_numeric and abs(exponent := part.args[1].value) > MAX_EXPONENT:
            raise InputError(f"{place} has the exponent {exponent:g}. Keep exponents within ±{MAX_EXPONENT:,}")
        is_known = part.op != "lag" and part.args and all(arg.is_numeric for arg in part.args)
        return number(float(evaluate(part, {}))) if is_known else part

    check_size(node, place)
    rewrite(node, folded)
