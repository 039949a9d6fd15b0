"""Documents with one field changed, as a slip of the hand or a damaged file would change it."""

import copy
import json
import math

from hypothesis import strategies as st

REMOVED = ...
NUMBERS = (0, -1, 3, 0.5, 10**6, 10**30, 1e-300, 1e308, -1e308, math.inf, math.nan)
TEXTS = (
    "",
    "x",
    "t",
    "a b",
    "\x00",
    "\ud800",
    "$\\frac{$ %s {0}",
    "9**9**9",
    "1/0",
    "lag(x, 2)",
    "x = y = 1",
    "y" * 600,
)
SHAPES = (REMOVED, None, True, [], {}, [[]], [0], ["x"], [1.0] * 7, {"x": 1}, {"guess": 1})


def places(document, above=()):
    """The path to every value. Of a list, the first and the last entry stand for all."""
    keys = document if isinstance(document, dict) else ()
    if isinstance(document, list) and document:
        keys = sorted({0, len(document) - 1})
    for key in keys:
        yield (*above, key)
        yield from places(document[key], (*above, key))


def changed(document, place, value):
    parent = document = copy.copy(document)
    for key in place[:-1]:
        parent[key] = parent = copy.copy(parent[key])
    if value is REMOVED:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    return document


def mutants(document):
    values = st.one_of(*map(st.sampled_from, (NUMBERS, TEXTS, SHAPES)))
    return st.builds(changed, st.just(document), st.sampled_from([*places(document)]), values)


def toml(value, separator="\n"):
    if isinstance(value, dict):
        pairs = separator.join(f"{json.dumps(key)} = {toml(entry, ', ')}" for key, entry in value.items())
        return pairs if separator == "\n" else f"{{{pairs}}}"
    if isinstance(value, list):
        return f"[{', '.join(toml(entry, ', ') for entry in value)}]"
    return repr(value) if isinstance(value, float) else json.dumps(value)
