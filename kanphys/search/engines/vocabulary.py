"""What an engine may build formulas from. It sees neutral names only, never a user's text."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from kanphys.arrays import Array
from kanphys.formula.evaluate import evaluate
from kanphys.formula.operators import OPERATORS
from kanphys.formula.parse import Macro
from kanphys.formula.tree import Node, call, rewrite, substitute, symbol
from kanphys.search.language import Atom, Language, language_for
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Samples

# Each further operator slows both engines, so dearer ones than this [nats] must be asked for.
DEFAULT_COST = 5.0
ARGUMENT = symbol("a")


@dataclass(frozen=True)
class Vocabulary:
    """A draft is a formula in the `variables` x0, x1, ..., whose calls of the `macros` f0, f1, ... are not expanded.

    `language` lists what drafts may hold, under those names. The `unsigned` variables, by index, are never negative.
    """

    variables: Mapping[str, Node]
    macros: Mapping[str, Macro]
    language: Language
    unsigned: frozenset[int]

    def expanded(self, draft: Node) -> Node:
        """`draft` in the table's own names and the operator table's functions."""
        opened = rewrite(draft, lambda node: self.macros[node.op].apply(*node.args) if node.op in self.macros else node)
        return substitute(opened, self.variables)

    def columns(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        return {name: evaluate(node, inputs) for name, node in self.variables.items()}

    def body(self, draft: Node) -> Node:
        """A draft in `ARGUMENT` alone, as a formula that can be evaluated."""
        return replace(self, variables={}).expanded(draft)


def vocabulary_for(samples: Samples, options: FitOptions) -> Vocabulary:
    own = language_for(samples, options)
    variables = {f"x{index}": atom.node for index, atom in enumerate(own.atoms)}
    macros = {f"f{index}": macro for index, macro in enumerate(own.macros.values())}
    functions = [name for name in own.functions if name in OPERATORS]
    if options.operators is None:
        functions = [name for name in functions if OPERATORS[name].cost <= DEFAULT_COST]
    neutral = replace(
        own,
        atoms=tuple(Atom(symbol(name), None) for name in variables),
        functions=(*functions, *macros),
        macros={name: Macro(name, (ARGUMENT.name,), call(name, ARGUMENT)) for name in macros},
    )
    lowest = [evaluate(node, samples.inputs).min() for node in variables.values()]
    return Vocabulary(variables, macros, neutral, frozenset(index for index, low in enumerate(lowest) if low >= 0))
