"""Formulas as MathML, which browsers typeset without scripts or downloads."""

from html import escape

from kanphys.formula.operators import FUNCTIONS, OPERATORS
from kanphys.formula.tree import Node
from kanphys.formula.typeset import Markup, Name, Typesetter, in_steps, left_node

# What fits on a phone's screen.
PIECE_WIDTH = 35


def _word(word: str) -> str:
    return f"<mn>{escape(word)}</mn>" if word.isdecimal() else f"<mi>{escape(word)}</mi>"


def _name(name: Name) -> str:
    base = f"<msub>{_word(name.base)}{_word(name.subscript)}</msub>" if name.subscript else _word(name.base)
    return f'<mi mathvariant="normal">Δ</mi>{base}' if name.difference else base


def _function(op: str) -> str:
    word = OPERATORS[op].latex.removeprefix(r"\operatorname").strip("\\{}") if op in FUNCTIONS else op
    return f"<mi>{word}</mi>"


def _brackets(inside: str) -> str:
    # Browsers set a stretchy bracket wide, however low its content is.
    tag = "<mo>" if "<mfrac>" in inside else '<mo stretchy="false">'
    return f"<mrow>{tag}(</mo><mrow>{inside}</mrow>{tag})</mo></mrow>"


_MARKUP = Markup(
    name=_name,
    digits="<mn>{}</mn>".format,
    function=_function,
    signs={sign: f"<mo>{sign}</mo>" for sign in "=+−×,/"}
    | {sign: f'<mo stretchy="false">{sign}</mo>' for sign in "()[]|"}
    | {
        "d": '<mi mathvariant="normal">d</mi>',
        "∂": '<mi mathvariant="normal">∂</mi>',
        "·": "<mo>⋅</mo>",
        " ": '<mspace width="0.17em"></mspace>',
    },
    fraction="<mfrac><mrow>%s</mrow><mrow>%s</mrow></mfrac>",
    power="<msup><mrow>%s</mrow><mrow>%s</mrow></msup>",
    root="<msqrt>%s</msqrt>",
    brackets=_brackets,
    bars="<mrow><mo>|</mo><mrow>%s</mrow><mo>|</mo></mrow>",
)


def to_mathml(node: Node, left: str | Node | None = None) -> str:
    """`node`, or `left` = `node`, as a run of `math` elements between which the line may break."""
    typesetter = Typesetter(_MARKUP, PIECE_WIDTH)
    first, *rest = [piece.markup for piece in typesetter.pieces(in_steps(node))]
    # An empty operand gives a leading sign the spacing of one between two terms.
    pieces = [first, *[f"<mrow></mrow>{piece}" for piece in rest]]
    if left:
        pieces.insert(0, f"{typesetter.pieces(left_node(left, node))[0].markup}<mo>=</mo><mrow></mrow>")
    return "<wbr>".join(f'<math displaystyle="true">{piece}</math>' for piece in pieces)
