"""The syntax of a language with ordinary infix arithmetic, and columns' names as identifiers that it allows."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, count

from kanphys.formula.export.subject import Subject
from kanphys.formula.operators import FUNCTIONS
from kanphys.formula.text import ATOM, Printer, Variable
from kanphys.formula.tree import Node
from kanphys.formula.typeset import GREEK

MAX_LENGTH = 28

_SPELLED = str.maketrans({letter: name for name, letter in GREEK.items()} | {"ß": "ss"})


@dataclass(frozen=True)
class Syntax:
    """`functions` names each function, or writes it out around {}.

    `power` is an infix operator, or None where `functions` has `pow`. With `whole_exponents`, those are integers.
    """

    functions: Mapping[str, str]
    power: str | None
    number: Callable[[float], str] = repr
    space: str = " "
    whole_exponents: bool = False

    def code(self, node: Node, variable: Variable) -> str:
        """`node` as one expression."""
        return _Code(variable, self).print(node)

    def lines(self, node: Node, variable: Variable, indent: int, width: int = 100) -> str:
        """The same, with a long sum broken before its signs and continued at `indent`."""
        first, *terms = self.code(node, variable).replace(" + ", "\n+ ").replace(" - ", "\n- ").split("\n")
        lines = [first]
        for term in terms:
            if indent + len(lines[-1]) + len(term) < width:
                lines[-1] += f" {term}"
            else:
                lines.append(term)
        return f"\n{' ' * indent}".join(lines)


def function_names(spell: Callable[[str], str] = str, **exceptions: str) -> dict[str, str]:
    """A language's name for each function: `spell` of its name in lower case, but for the `exceptions`."""
    return {name: spell(name.lower()) for name in FUNCTIONS} | exceptions


@dataclass(frozen=True)
class _Code(Printer):
    syntax: Syntax

    def number(self, node: Node) -> str:
        return self.syntax.number(node.value + 0.0)

    def sign(self, sign: str) -> str:
        if sign in ("+", "-"):
            return f"{self.syntax.space}{sign}{self.syntax.space}"
        return {"neg": "-", "**": self.syntax.power or ""}.get(sign, sign)

    def negated(self, node: Node) -> int:
        return ATOM  # Excel reads -x^2 as (-x)^2.

    def exponent(self, node: Node) -> str:
        if self.syntax.whole_exponents and node.is_numeric and node.value.is_integer() and abs(node.value) < 2**31:
            return f"({node.value:.0f})" if node.value < 0 else f"{node.value + 0.0:.0f}"
        return super().exponent(node)

    def call(self, node: Node) -> str:
        function, arguments = self.syntax.functions[node.op], f",{self.syntax.space}".join(map(self.print, node.args))
        return function.format(arguments) if "{}" in function else f"{function}({arguments})"


@dataclass(frozen=True)
class Names:
    """Hands out distinct ASCII identifiers, none of which matches the pattern `reserved`."""

    reserved: str
    ignore_case: bool = False
    taken: set[str] = field(default_factory=set)

    def claim(self, wanted: str) -> str:
        """`wanted` itself if it is allowed and free, else the nearest name that is."""
        stem = _stem(wanted)
        choices = chain([stem, f"{stem}_"], (f"v{number}_{stem}_" for number in count(2)))
        name = next(name for name in choices if self._key(name) not in self.taken and not self._is_reserved(name))
        self.taken.add(self._key(name))
        return name

    def claim_all(self, wanted: Iterable[str]) -> dict[str, str]:
        return {name: self.claim(name) for name in wanted}

    def of_law(self, law: Subject) -> str:
        """The name of the function or program for `law`, such as `case2_T`, or `houses_Q_north` for a group's."""
        if law.group is None:
            return self.of_column(law.name, law.target)
        return self.claim(f"{_stem(law.name)[:10]}_{_stem(law.target)[:6]}_{law.group}")

    def of_column(self, name: str, column: str) -> str:
        return self.claim(f"{_stem(name)[: MAX_LENGTH - 8]}_{_stem(column)}")

    def inner(self) -> "Names":
        """A scope inside this one, which hides none of its names."""
        return Names(self.reserved, self.ignore_case, set(self.taken))

    def _is_reserved(self, name: str) -> bool:
        return re.fullmatch(self.reserved, name) is not None

    def _key(self, name: str) -> str:
        return name.lower() if self.ignore_case else name


def _stem(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).translate(_SPELLED)
    plain = "".join(char for char in plain if not unicodedata.combining(char))
    stem = re.sub(r"[^A-Za-z0-9]+", "_", plain)[:MAX_LENGTH].strip("_")
    return stem if stem[:1].isalpha() else f"v{stem}"
