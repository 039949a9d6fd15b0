"""The layout of a typeset formula, whatever its markup: names, fractions, brackets and where lines may break."""

import keyword
import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kanphys.formula.text import ATOM, PRODUCT, number_text, precedence, without_sign
from kanphys.formula.tree import Node, number, symbol, terms, walk

_SMALL = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_CAPITAL = "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
GREEK = dict(zip(f"{_SMALL} {_CAPITAL}".split(), "αβγδεζηθικλμνξπρστφχψωΓΔΘΛΞΠΣΦΨΩ", strict=True))

_DIFFERENCE = re.compile(r"(?:d|[dD]elta_?|Δ_?)(?=[A-Z](?![A-Z]))|(?:Delta_?|Δ_?)(?=[^\W\d_])|d(?=p(?:_|$))")
# Re, Nu and Temp are whole names, so only these endings are taken for subscripts.
_SUBSCRIPTED = re.compile(
    r"(\D+)(\d+)|([A-Z])(in|out|amb|air|ext|int|max|min|ref|sol|sat|sky)|(T)([a-z])"
    r"|(R)(si|se|b)|(H)(ia|ie|im|ih|ea)|(C)([iemhp])|(A)([ie])"
)
# A name whose first part has so many letters is a phrase, as Heat_flow is, and no symbol with subscripts.
PHRASE_LETTERS = 4


@dataclass(frozen=True)
class Name:
    """A symbol's parts: `dT_out` is the `difference` of `base` T with the `subscript` out."""

    base: str
    subscript: str = ""
    difference: bool = False

    @property
    def is_word(self) -> bool:
        return len(self.base) > 1

    @property
    def width(self) -> float:
        """In characters. LaTeX prints a letter beyond Latin and Greek as a code point, which takes ten."""
        base, subscript = (sum(10 if char > "ϙ" else 1 for char in part) for part in (self.base, self.subscript))
        return base + 0.8 * subscript + self.difference + 0.5


@dataclass(frozen=True)
class Box:
    """Markup that stays on one line, and its `width` in characters."""

    markup: str
    width: float


@dataclass(frozen=True)
class Markup:
    """How a language writes each part. `signs` has = + − × · , ( ) [ ] | / d ∂ and a thin space, of fixed size."""

    name: Callable[[Name], str]
    digits: Callable[[str], str]
    function: Callable[[str], str]
    signs: dict[str, str]
    fraction: str
    power: str
    root: str
    brackets: Callable[[str], str]
    bars: str


def split_name(text: str) -> Name:
    """`text` as a physicist reads it: `T0`, `Tout` and `T_out` have subscripts, `alpha` is α and `dT` is ΔT."""
    text = unicodedata.normalize("NFKC", text)
    if keyword.iskeyword(text.removesuffix("_")):  # A column called lambda has the symbol lambda_.
        text = text.removesuffix("_")
    delta = _DIFFERENCE.match(text)
    base, *subscripts = text[delta.end() if delta else 0 :].split("_")
    is_phrase = subscripts and len(base) >= PHRASE_LETTERS and base not in GREEK and base[-1].isalpha()
    if is_phrase or not all([base, *subscripts]):
        return Name(text)
    if match := _SUBSCRIPTED.fullmatch(base):
        base, first = filter(None, match.groups())
        subscripts.insert(0, first)
    return Name(GREEK.get(base, base), ",".join(GREEK.get(part, part) for part in subscripts), bool(delta))


def left_node(target: str | Node, formula: Node) -> Node:
    """The left side of an equation: a derivative, or a column with an index if its `formula` has lags."""
    return target if isinstance(target, Node) else in_steps(symbol(target), [target] * is_indexed(formula))


def in_steps(node: Node, variables: Collection[str] = ()) -> Node:
    """`node` with the index n wherever it reads the present value of a lagged column, or of further `variables`."""
    names = {*variables, *(part.args[0].name for part in walk(node) if part.op == "lag")}

    def indexed(part: Node) -> Node:
        if part.op == "symbol" and part.name in names:
            return Node("lag", (part,))
        return part if part.op == "lag" else replace(part, args=tuple(map(indexed, part.args)))

    return indexed(node) if names else node


def derivative(name: str, by: str, order: int = 1, partial: bool = False) -> Node:
    """A node that is only ever printed: as dT/dt where it is typeset, and else as T_t."""
    return Node("partial" if partial else "derivative", (symbol(name), symbol(by)), order, f"{name}_{by * order}")


def is_indexed(node: Node) -> bool:
    """Whether any column in `node` is typeset with the index n."""
    return any(part.op == "lag" for part in walk(node))


def unit_parts(unit: str) -> list[tuple[str, bool]]:
    """The runs of a unit as it is printed, each with whether it is an exponent: `W/m^2` is `W/m` and a raised `2`."""
    text = re.sub(r"deg(?=[CF]\b)", "°", unit.replace("delta_", "Δ")).replace("**", "^").replace("*", "·")
    return [(part, index % 2 == 1) for index, part in enumerate(re.split(r"\^(-?\d+(?:\.\d+)?)", text)) if part]


@dataclass(frozen=True)
class Typesetter:
    """Lays formulas out in `markup`. A part wider than `width` is opened up, so that lines can break in it."""

    markup: Markup
    width: float

    def pieces(self, node: Node) -> list[Box]:
        """`node` in pieces, between which a line may break. It may be an equation: `equals` of two sides."""
        if node.op in ("add", "sub") or without_sign(node):
            return self._sum(node)
        match node.op:
            case "symbol":
                name = split_name(node.name)
                return [Box(self.markup.name(name), name.width)]
            case "number" | "constant":
                return self.pieces(Node("symbol", name=node.name)) if node.name else [self._number(node.value)]
            case "lag":
                index = self.pieces(Node("symbol", name="n"))
                index += [self._sign("−"), self._number(node.value)] if node.value else []
                return [_join([*self.pieces(node.args[0]), self._sign("["), *index, self._sign("]")])]
            case "derivative" | "partial":
                return [self._derivative(node)]
            case "equals":
                return self.pieces(node.args[0]) + _after(self._sign("="), self.pieces(node.args[1]))
            case "mul":
                return self._product(*node.args)
            case "div":
                return self._quotient(*node.args)
            case "pow":
                return self._power(self._within(node.args[0], ATOM), node.args[1])
        return self._function(node)

    def _sum(self, node: Node) -> list[Box]:
        pieces: list[Box] = []
        for term in terms(node):
            negative = False
            while positive := without_sign(term):
                term, negative = positive, not negative
            body = self._within(term, PRODUCT)
            pieces += _after(self._sign("−" if negative else "+"), body) if negative or pieces else body
        return pieces

    def _product(self, left: Node, right: Node) -> list[Box]:
        first = self._within(left, PRODUCT)
        second = self._bracketed(self.pieces(right)) if without_sign(right) else self._within(right, PRODUCT)
        if self._fits(first + second):
            return [_join([*first, self._sign("·" if _needs_dot(left, right) else " "), *second])]
        if _join(first).width < self.width / 4:
            return _after(_join([*first, self._sign("·")]), second)
        return first + _after(self._sign("·"), second)

    def _quotient(self, above: Node, below: Node) -> list[Box]:
        top, bottom = self.pieces(above), self.pieces(below)
        if self._fits(top) and self._fits(bottom):
            top_box, bottom_box = _join(top), _join(bottom)
            markup = self.markup.fraction % (top_box.markup, bottom_box.markup)
            return [Box(markup, max(top_box.width, bottom_box.width) + 1)]
        return self._within(above, PRODUCT) + _after(self._sign("/"), self._within(below, ATOM))

    def _derivative(self, node: Node) -> Box:
        def raised(box: Box) -> list[Box]:
            return self._power([box], number(node.value)) if node.value > 1 else [box]

        sign, (name, by) = self._sign("∂" if node.op == "partial" else "d"), node.args
        top, bottom = _join([*raised(sign), *self.pieces(name)]), _join([sign, *raised(*self.pieces(by))])
        return Box(self.markup.fraction % (top.markup, bottom.markup), max(top.width, bottom.width) + 1)

    def _power(self, base: list[Box], exponent: Node) -> list[Box]:
        *start, last = [_join(base)] if self._fits(base) else base
        above = _join(self.pieces(exponent))
        return [*start, Box(self.markup.power % (last.markup, above.markup), last.width + 0.75 * above.width)]

    def _function(self, node: Node) -> list[Box]:
        inside = self.pieces(node.args[0])
        for arg in node.args[1:]:
            inside = _before(inside, self._sign(",")) + self.pieces(arg)
        whole = _join(inside)
        if node.op == "sqrt":
            if self._fits(inside):
                return [Box(self.markup.root % whole.markup, whole.width + 2)]
            return self._power(self._bracketed(inside), number(0.5))
        if node.op == "Abs":
            if self._fits(inside):
                return [Box(self.markup.bars % whole.markup, whole.width + 2)]
            return _before(_after(self._sign("|"), inside), self._sign("|"))
        name = node.name or node.op
        return _after(Box(self.markup.function(name), len(name) + 1), self._bracketed(inside))

    def _number(self, value: float) -> Box:
        mantissa, _, exponent = _digits(value).partition("e")
        digits = Box(self.markup.digits(mantissa), len(mantissa))
        if not exponent:
            return digits
        (scale,) = self._power([self._number(10)], number(int(exponent)))
        return scale if mantissa == "1" else _join([digits, self._sign("×"), scale])

    def _within(self, node: Node, level: int) -> list[Box]:
        pieces = self.pieces(node)
        scaled = level == ATOM and node.is_numeric and "e" in _digits(node.value)
        is_fraction = level == ATOM and node.op in ("derivative", "partial")
        return self._bracketed(pieces) if is_fraction or scaled or precedence(node) < level else pieces

    def _bracketed(self, pieces: list[Box]) -> list[Box]:
        if self._fits(pieces):
            whole = _join(pieces)
            return [Box(self.markup.brackets(whole.markup), whole.width + 3)]
        return _before(_after(self._sign("("), pieces), self._sign(")"))

    def _sign(self, sign: str) -> Box:
        return Box(self.markup.signs[sign], 2.5 if sign in "=+−×" else 0.4 if sign == " " else 1.2)

    def _fits(self, pieces: list[Box]) -> bool:
        return sum(piece.width for piece in pieces) <= self.width


def _digits(value: float) -> str:
    """From a million on, a row of zeros becomes a power of ten."""
    text = number_text(value)
    if abs(value) < 1e6 or not text.endswith("000") or "e" in text:
        return text
    return np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")


def _needs_dot(left: Node, right: Node) -> bool:
    """Whether two factors side by side could be misread, as `2 3` and `RH Temp` could."""
    while left.op == "mul":
        left = left.args[1]
    while right.op in ("mul", "pow"):
        right = right.args[0]
    if right.op == "div" or (right.is_numeric and not right.name):
        return True
    return any(side.op == "symbol" and split_name(side.name).is_word for side in (left, right))


def _join(boxes: Sequence[Box]) -> Box:
    return Box("".join(box.markup for box in boxes), sum(box.width for box in boxes))


def _after(first: Box, pieces: list[Box]) -> list[Box]:
    return [_join([first, pieces[0]]), *pieces[1:]]


def _before(pieces: list[Box], last: Box) -> list[Box]:
    return [*pieces[:-1], _join([pieces[-1], last])]
