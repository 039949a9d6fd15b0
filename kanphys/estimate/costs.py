"""The prior over formulas: what each part costs to write down [nats], and what makes one implausible.

A cost is −log of a prior probability, so it adds to the −log likelihood in a description length. Every stage reads
these numbers. An operator's own cost stands in its row of `formula.operators`, so that adding one is one line.
"""

import math

from kanphys.formula.evaluate import evaluate
from kanphys.formula.operators import FUNCTIONS, OPERATORS
from kanphys.formula.tree import Node, rewrite, symbol, symbols, walk

# The leaves of a printed formula: a variable, an exact number such as the 2 of a square, and a fitted constant.
SYMBOL_COST = 2.5
NUMBER_COST = 1.5
CONSTANT_COST = 4.0
# Functions of functions are rare in laws, and good at imitating them.
NESTING_COST = 1.5

# What a physicist rejects at a glance costs this much more, and has to be earned by a clearly better fit.
IMPLAUSIBLE_COST = 8.0
# Steeper powers imitate exponentials and jumps, and flatter ones imitate logarithms.
STEEPEST_POWER, FLATTEST_POWER = 6.0, 0.1
# Constants of nature reach 1e±34 and their products further, so a number costs only a little for each decade beyond.
USUAL_DECADES, DECADE_COST = 12, 0.25
# A coefficient is implausible beyond so many decades, unless the data's own sizes are a quarter as far from 1.
MOST_DECADES, DECADES_PER_DECADE = 18, 4
# A sum's terms may be this many times larger than it is.
MOST_CANCELLING = 30.0
# A sine whose rate is fitted must nearly go round, or it is a parabola. One with a round rate need only bend.
FEWEST_TURNS, LEAST_ARC = 0.8, 0.15
# Its variable needs this many distinct values, and more for each turn, or the sine memorises them or is an alias.
FEWEST_LEVELS, LEVELS_PER_TURN = 12.0, 2.5
# The search tries so many formulas that on many rows chance pays for any fixed cost. So there an implausible one
# also has its squared error multiplied by this.
IMPLAUSIBLE_ERROR = 1.3

# A plane, a power law, a logarithm or a decay is one of a few forms that anyone tries first. It pays only this share of
# its cost, as the rest is the price of having been picked from millions.
TEXTBOOK_SHARE = 2 / 3

# The search holds a formula as a sum of terms, each a coefficient times powers. It prices that form directly.
TERM_COST, BRACKET_COST, COEFFICIENT_COST = 1.0, 1.0, 3.5
# A coefficient that needs a unit, and a divisor that changes sign among the rows.
UNIT_COST, POLE_COST = 1.5, 6.0
# Exponents: a negative one; a whole one, and each degree of it; a square root; and a fitted one.
DIVISOR_COST, WHOLE_COST, DEGREE_COST, ROOT_COST, POWER_COST = 0.2, 1.0, 0.4, 1.8, 6.0
# Beyond this many variables, naming one costs the logarithm of their number.
FEW_VARIABLES = 6
# A function that the user defined.
MACRO_COST = 2.5
# What a formula of inputs costs more than a plain input: T + 273.15 or t − t0; π·x/180; a user's function.
SHIFTED_COST, RADIANS_COST, DEFINED_COST = 2.5, 0.5, 1.0
# Each use of an angle outside a sine or cosine. Laws have few, and imitations of a small arc many.
BARE_ANGLE_COST = 4.0
# A jump with its place, however often a formula uses it. Each use then costs as much as a variable.
JUMP_COST = 9.0

# The pieces that terms are built from. For the exponents of a lone variable: their cost, and how often each is drawn.
PIECE_EXPONENTS = {1: (0, 4), -1: (0.2, 3), 2: (1.5, 1), -2: (1.7, 1), 0.5: (2, 1), -0.5: (2, 1), 3: (3, 1), 4: (3, 1)}
# What each kind of piece costs beyond its variable or, for a pair, beyond a − b.
PIECE_COSTS = {
    "log(x)": 4.0,
    "sin(angle)": 1.5,
    "sin(x)": 3.0,
    "tan(angle)": 4.0,
    "1 - x": 3.0,
    "1 + x": 3.5,
    "a - b": 3.5,
    "a - b without units": 5.5,
    "a + b": 1.0,
    "a**p - b**p": 3.0,
    "log(a/b)": 3.0,
}
# A product that units, the data or the KAN single out; each factor of a dimensionless group; and a power of one.
SINGLED_OUT_COST, GROUP_FACTOR_COST, GROUP_POWER_COST = 2.0, 0.7, 1.5
# In sparse regression, a term that lacks the target's dimension.
WRONG_DIMENSION_COST = 4.0

# The steps by which expressions are enumerated, in whole units of about 1.5 nats. A variable costs 1.
BINARY_STEPS = {"*": 1, "/": 1, "+": 2, "-": 2, "**": 3}
UNARY_STEPS = {
    **dict.fromkeys(("1 + a", "1 - a", "1/a", "a**2", "sqrt(a)", "2*a", "a/2", "macro"), 2),
    **dict.fromkeys(("sqrt(1 + a**2)", "exp(-a)", "1 - exp(-a)", "exp(-a**2)", "log", "sin", "cos", "tanh", "erfc"), 3),
    **dict.fromkeys(("pi*a", "exp", "atan", "asin", "acos", "tan", "sinh", "cosh"), 4),
}

# How laws apply a function f to an argument s: (1 + beside_one·f(sign·s + offset))^exponent, or f alone if
# `beside_one` is 0. A key is (sign, offset, beside_one, from_zero), and a value how often each exponent is drawn.
# A shape `from_zero` is 0 at s = 0, with a finite slope. An offset of NaN is a random one.
_Shapes = dict[tuple[float, float, float, bool], dict[int, int]]
_ANY = math.nan
_KINKED: _Shapes = {(1, 0, 0, False): {1: 3}, (-1, 0, 0, False): {1: 3}}
USUAL_SHAPES: _Shapes = {(1, 0, 0, False): {1: 12}, (1, _ANY, 0, False): {1: 4}}
_ODD: _Shapes = {(1, 0, 0, True): {1: 2}}
SHAPES: dict[str, _Shapes] = {
    "exp": {
        (-1, 0, 0, False): {1: 10},
        (1, 0, 0, False): {1: 3},
        (-1, 0, -1, True): {1: 10, -1: 3},
        (1, 0, -1, True): {1: 2, -1: 4},
        (-1, 0, 1, False): {1: 1, -1: 2},
    },
    "log": {(1, 0, 0, False): {1: 5, -1: 3, -2: 1}, (1, 1, 0, True): {1: 4, -1: 2}, (-1, 1, 0, True): {1: 2, -1: 2}},
    "sin": {(1, 0, 0, True): {1: 6, 2: 3, -1: 1, -2: 2}, (1, _ANY, 0, False): {1: 4}},
    "cos": {(1, 0, 0, False): {1: 6, 2: 1, -1: 2}, (1, 0, -1, False): {1: 1, -1: 1}, (1, 0, 1, False): {1: 1, -1: 1}},
    "tanh": {(1, 0, 0, True): {1: 5, -1: 1}, (1, _ANY, 0, False): {1: 1}},
    "erfc": {(1, 0, 0, False): {1: 4}},
    "erf": _ODD,
    "asin": _ODD,
    "atan": _ODD,
    "acos": {(1, 0, 0, False): {1: 1}, (-1, 0, 0, False): {1: 1}},
    "Abs": {(1, 0, 0, False): {1: 1}},
    "Max": _KINKED,
    "Min": _KINKED,
}

# The families of `dynamics` are lists of terms, which is shorter than spelling them node by node.
# One more term of a linear law: a sum, a product, a constant and a symbol.
LINEAR_TERM_COST = OPERATORS["add"].cost + OPERATORS["mul"].cost + CONSTANT_COST + SYMBOL_COST
# To say that a law is a list of hinges, and which shape a term has. With less, one hinge would beat an exponential.
FAMILY_COST, KIND_COST = 6.0, 1.0
# A whole change-point model where one expects it: of a meter's days or bills, or of any valley. A meter's 3P model must
# still cost more than a straight line, and a valley elsewhere little less than a parabola. A third slope adds to it.
METER_COST, VALLEY_COST, STEEPENING_COST = 12.5, 15.5, 3.0
# Each parameter of a transfer function beyond the first term of an input. The order says where they stand.
LAG_COST = 2.0


def formula_cost(formula: Node) -> float:
    """Nats needed to write down `formula`, apart from the digits of its fitted constants."""
    jumps = set()

    def as_variable(node: Node) -> Node:
        if node.op != "Heaviside" or sum(part.op == "symbol" for part in walk(node)) != 1:
            return node
        jumps.add(frozenset((part.name, abs(part.value)) for part in walk(node) if not part.args))
        return symbol(node.op)

    return sum(map(_node_cost, walk(rewrite(formula, as_variable)))) + JUMP_COST * len(jumps)


def _node_cost(node: Node) -> float:
    if node.is_numeric:
        decades = abs(math.log10(abs(node.value))) if 0 < abs(node.value) < math.inf else 0.0
        return (NUMBER_COST if node.op == "number" else CONSTANT_COST) + DECADE_COST * max(decades - USUAL_DECADES, 0)
    if node.op not in OPERATORS:
        return SYMBOL_COST if node.op == "symbol" else 0.0
    cost = OPERATORS[node.op].cost
    if node.op == "pow" and not symbols(node.args[1]):
        power = abs(float(evaluate(node.args[1], {})))
        return cost + IMPLAUSIBLE_COST * (power < FLATTEST_POWER or power > STEEPEST_POWER)
    return cost + NESTING_COST * (_is_function(node) and any(map(_is_function, list(walk(node))[1:])))


def _is_function(node: Node) -> bool:
    return node.op in FUNCTIONS and node.op != "sqrt"
