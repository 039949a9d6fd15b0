"""Formulas, units and plain text as LaTeX that pdflatex compiles with amsmath alone."""

import math
import re
import unicodedata
from collections.abc import Collection

from kanphys.formula.jumps import branches
from kanphys.formula.operators import FUNCTIONS, OPERATORS
from kanphys.formula.text import uncertain_digits
from kanphys.formula.tree import Node
from kanphys.formula.typeset import GREEK, Markup, Name, Typesetter, in_steps, left_node, split_name, unit_parts

# In characters: a line of the article class, the least that a formula is given, and the brace and gaps of cases.
LINE_WIDTH, NARROWEST, CASES_WIDTH = 62, 16, 9
# In millimetres: that line, and a character of a formula.
LINE_MILLIMETRES, CHARACTER_MILLIMETRES = 121.0, 1.6
# An equation of more lines than this may break across pages.
PAGE_LINES = 12

_MATH = {letter: rf"\{name}" for name, letter in GREEK.items()} | {
    "°": r"{}^{\circ}",
    "·": r"\cdot",
    "×": r"\times",
    "±": r"\pm",
    "−": "-",
    "√": r"\surd",
    "∞": r"\infty",
    "≈": r"\approx",
    "≤": r"\le",
    "≥": r"\ge",
    "†": r"\dagger",
    "<": "<",
    ">": ">",
    "|": "|",
    "\\": r"\backslash",
}
_TEXT = (
    {char: rf"\{char}" for char in "#%&_"}
    # A bracket or star would be taken for an argument of the line break before it, and dashes would merge.
    | {char: f"{{{char}}}" for char in "[]*`"}
    | {char: rf"\ensuremath{{{command}}}" for char, command in _MATH.items()}
    | {char: rf"\ensuremath{{\{char}}}" for char in "{}"}
    | {"$": r"{\char36}", "^": r"\^{}", "~": r"\~{}", '"': "''", "-": "-{}", "–": "--", "—": "---", "’": "'"}
    | {"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ł": r"\l{}", "Ł": r"\L{}"}
    | {char: rf"\textsuperscript{{{plain}}}" for char, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789", strict=True)}
    | {"⁻": r"\textsuperscript{\ensuremath{-}}"}
)
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030c\u0327", "`'^~=u.\"rvc", strict=True))


def escape(text: str) -> str:
    """`text` as LaTeX that prints it. A character that pdflatex has no glyph for prints as its code point."""
    return "".join(map(_character, unicodedata.normalize("NFC", " ".join(text.split()))))


def _character(char: str) -> str:
    if char in _TEXT:
        return _TEXT[char]
    if char.isascii() and char.isprintable():
        return char
    if (plain := unicodedata.normalize("NFKC", char)) != char:
        return escape(plain)
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[U+{ord(char):04X}]}}"


def _word(word: str) -> str:
    if word in _MATH:
        return _MATH[word] + " "
    if re.fullmatch(r"[A-Za-z]|\d+", word, re.ASCII):
        return word
    return rf"\mathrm{{{word}}}" if re.fullmatch(r"[A-Za-z0-9,]+", word) else rf"\text{{{escape(word)}}}"


def _name(name: Name) -> str:
    subscript = f"_{{{_word(name.subscript).strip()}}}" if name.subscript else ""
    base = _word(name.base)
    return (r"\Delta " if name.difference else "") + (base.strip() + subscript if subscript else base)


_MARKUP = Markup(
    name=_name,
    digits=str,
    function=lambda op: OPERATORS[op].latex if op in FUNCTIONS else rf"\operatorname{{{op}}}",
    signs={
        "=": " = ",
        "+": " + ",
        "−": " - ",
        "×": r" \times ",
        "·": r" \cdot ",
        " ": r"\,",
        ",": ", ",
        "(": r"\bigl(",
        ")": r"\bigr)",
        "[": "[",
        "]": "]",
        "|": r"\big|",
        "/": r"\big/",
        "d": r"\mathrm{d}",
        "∂": r"\partial ",
    },
    fraction=r"\frac{%s}{%s}",
    power="%s^{%s}",
    root=r"\sqrt{%s}",
    brackets=r"\left({}\right)".format,
    bars=r"\left|%s\right|",
)


def symbol_latex(name: str) -> str:
    """A variable or constant for math mode: `T_out`, `alpha`, `dT` and `T0` as a physicist writes them."""
    return _name(split_name(name)).strip()


def left_side(target: str | Node, node: Node) -> str:
    """`target` for math mode, with an index if its formula `node` has lags."""
    return to_latex(left_node(target, node))


def left_width(target: str | Node, node: Node) -> float:
    return _width(left_node(target, node))


def _width(node: Node) -> float:
    return sum(piece.width for piece in Typesetter(_MARKUP, math.inf).pieces(node))


def uncertain_latex(value: float, stderr: float | None) -> str:
    """For math mode, with digits that follow the uncertainty."""
    digits, error, power = uncertain_digits(value, stderr)
    text = rf"{digits} \pm {error}" if error else digits
    return rf"{f'({text})' if error else text} \times 10^{{{power}}}" if power else text


def to_latex(node: Node) -> str:
    """`node` for math mode, on one line."""
    return latex_lines(node, math.inf)[0]


def latex_lines(node: Node, width: float = LINE_WIDTH) -> list[str]:
    """`node` for math mode, in lines of about `width` characters."""
    lines, used = [""], 0.0
    for piece in Typesetter(_MARKUP, 0.9 * width).pieces(in_steps(node)):
        if used and used + piece.width > width:
            lines.append("")
            used = 0.0
        lines[-1] += piece.markup
        used += piece.width
    return [re.sub(r"(?:^|(?<=[{(]) )(-) | (?=[}^\[]|\\,|\\right)", r"\1", " ".join(line.split())) for line in lines]


def equation(
    target: str | Node,
    node: Node,
    unit: str | None = None,
    label: str = "",
    numbered: bool = True,
    width: float = LINE_WIDTH,
    constants: Collection[str] = (),
) -> str:
    """The displayed equation `target` = `node`, in lines of `width` characters. `constants` names those in `node`."""
    left, room = left_side(target, node), max(width + 6 - left_width(target, node) - len(unit or ""), NARROWEST)
    lines = _cases(node, room, constants) or latex_lines(node, room)
    if unit and unit != "1":
        lines[-1] += rf" \qquad \text{{[{unit_latex(unit)}]}}"
    if label:
        lines[-1] += f"\n  \\label{{{label}}}"
    environment = ("equation" if len(lines) == 1 else "align") + "*" * (not numbered)
    may_break = r"\displaybreak[0]" * (len(lines) > PAGE_LINES)
    body = f" \\notag {may_break}\\\\\n  &\\quad ".join(lines)
    return f"\\begin{{{environment}}}\n  {left} {'&' * (len(lines) > 1)}= {body}\n\\end{{{environment}}}"


def line_width(millimetres: float | None) -> float:
    """The characters of an equation in a column so wide. Its number and margins take the same room in any."""
    return LINE_WIDTH + ((millimetres or LINE_MILLIMETRES) - LINE_MILLIMETRES) / CHARACTER_MILLIMETRES


def _cases(node: Node, width: float, constants: Collection[str]) -> list[str]:
    """A formula with one jump as one line of two cases, if each of them fits."""
    if not (jump := branches(in_steps(node), constants)):
        return []
    room = width - _width(jump.variable) - _width(jump.threshold) - CASES_WIDTH
    if max(_width(jump.below), _width(jump.above)) > room:
        return []
    rows = [
        f"{to_latex(side)}, & {to_latex(jump.variable)} {sign} {to_latex(jump.threshold)}"
        for side, sign in ((jump.below, "<"), (jump.above, ">"))
    ]
    return [rf"\begin{{cases}} {rows[0]} \\ {rows[1]} \end{{cases}}"]


def unit_latex(unit: str) -> str:
    """A unit such as `W/(m^2*K)` or `degC` for text mode."""
    return "".join(
        rf"\textsuperscript{{{escape(part)}}}" if raised else escape(part) for part, raised in unit_parts(unit)
    )
