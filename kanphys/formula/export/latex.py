"""A law for a paper: its equation, what the symbols are, where it holds, and how sure its constants are."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from kanphys.formula.export.subject import Estimate
from kanphys.formula.export.syntax import Names
from kanphys.formula.latex import (
    equation,
    escape,
    line_width,
    symbol_latex,
    to_latex,
    uncertain_latex,
    unit_latex,
)
from kanphys.formula.tree import Node, number
from kanphys.formula.typeset import is_indexed

# More constants than this, such as response factors, are no longer read one by one.
MAX_LISTED = 12
# A table of more groups may have to break across pages, which LaTeX cannot do in two columns.
PAGE_GROUPS = 30


@dataclass(frozen=True)
class Equation:
    """`left` = `formula` in `unit`. Its `form` has names in place of the fitted constants."""

    left: str | Node
    formula: Node
    form: Node
    unit: str | None


@dataclass(frozen=True)
class Article:
    """`equations` with the `meanings` of their columns, their `units`, and the `ranges` over which they were fitted.

    `groups` holds the constants that are each group's own. The formula has those by name. `derived` are the
    quantities that follow from the constants. `remarks` are sentences of plain text.
    """

    name: str
    equations: Sequence[Equation]
    meanings: Mapping[str, str]
    units: Mapping[str, str | None]
    ranges: Mapping[str, tuple[float, float]]
    constants: Sequence[Estimate]
    groups: Mapping[str, Sequence[Estimate]] = field(default_factory=dict)
    derived: Sequence[Estimate] = ()
    step_seconds: float | None = None
    remarks: Sequence[str] = ()


def to_latex_text(articles: Sequence[Article], width: float | None = None) -> str:
    """Each law as labelled equations and a paragraph, for a column of `width` millimetres or else a whole page.

    It needs amsmath, and longtable for many groups.
    """
    labels = Names(reserved="")
    return "\n".join(_text(article, labels, line_width(width)) for article in articles)


def _text(article: Article, labels: Names, width: float) -> str:
    own = (found for group in article.groups.values() for found in group)
    display = partial(equation, width=width, constants={found.name for found in (*article.constants, *own)})
    lines = []
    for stated in article.equations:
        target = stated.left if isinstance(stated.left, str) else stated.left.args[0].name
        lines.append(display(stated.left, stated.formula, stated.unit, f"eq:{labels.of_column(article.name, target)}"))
    lines.append(_paragraph(_legend(article, "Heaviside" in "".join(lines))))
    if 0 < len(article.constants) <= MAX_LISTED:
        lines.append("Its form is" if len(article.equations) == 1 else "Their form is")
        lines += [display(stated.left, stated.form, numbered=False) for stated in article.equations]
        lines.append(_paragraph([f"with {_stated(article.constants)}. Uncertainties are standard errors."]))
    if article.derived:
        lines.append(_paragraph([f"From it follow{'s' * (len(article.derived) == 1)} {_stated(article.derived)}."]))
    if article.groups:
        lines.append(_group_table(article.groups))
    return "\n".join(lines) + "\n"


def _legend(article: Article, has_step: bool) -> list[str]:
    clauses, ranges = [], []
    for name, meaning in article.meanings.items():
        unit, shown = article.units.get(name), symbol_latex(name)
        what = [escape(meaning)] * (meaning != name)
        what += [] if unit is None else ["a pure number" if unit == "1" else f"in {unit_latex(unit)}"]
        clauses += [f"${shown}$ is {(', ' if unit == '1' else ' ').join(what)}"] * bool(what)
        if name in article.ranges:
            low, high = (to_latex(number(float(f"{end:.4g}"))) for end in article.ranges[name])
            ranges.append(rf"${low} \le {shown} \le {high}${_unit(unit)}")
    if any(is_indexed(stated.formula) for stated in article.equations):
        clauses.append(f"$n$ counts {f'steps of {article.step_seconds:g}~s' if article.step_seconds else 'rows'}")
    if has_step:
        clauses.append(r"$\operatorname{Heaviside}(x)$ is 1 for $x > 0$ and 0 for $x < 0$")
    sentences = [f"where {_listed(clauses)}."] if clauses else []
    sentences += [f"The law was fitted for {_listed(ranges)}."] if ranges else []
    return [*sentences, *map(escape, article.remarks)]


def _group_table(groups: Mapping[str, Sequence[Estimate]]) -> str:
    first = next(iter(groups.values()))
    # A unit that differs between the groups, as under each one's own exponent, stands in the cells.
    differing = {a.name for own in groups.values() for a, b in zip(first, own, strict=False) if a.unit != b.unit}
    headers = [f"${symbol_latex(c.name)}$" + _unit(c.unit, " [{}]") * (c.name not in differing) for c in first]
    rows = [
        [escape(name), *(f"${_value(c)}$" + _unit(c.unit) * (c.name in differing) for c in own)]
        for name, own in groups.items()
    ]
    body = [" & ".join(row) + r" \\" for row in rows]
    lines = [r"\hline", " & ".join(["group", *headers]) + r" \\ \hline", *body, r"\hline"]
    kind = "tabular" if len(groups) <= PAGE_GROUPS else "longtable"
    opening = rf"\begin{{{kind}}}{{l{'r' * len(first)}}}" + r" % needs \usepackage{longtable}" * (kind == "longtable")
    start = r"\begin{center}\renewcommand{\arraystretch}{1.25}"
    return "\n".join([start, opening, *lines, rf"\end{{{kind}}}", r"\end{center}"])


def _stated(estimates: Sequence[Estimate]) -> str:
    return _listed([f"${symbol_latex(found.name)} = {_value(found)}${_unit(found.unit)}" for found in estimates])


def _value(constant: Estimate) -> str:
    return uncertain_latex(constant.value, constant.stderr) + r"\ \text{(not determined)}" * (constant.stderr is None)


def _unit(unit: str | None, layout: str = "~{}") -> str:
    return layout.format(unit_latex(unit)) if unit and unit != "1" else ""


def _listed(items: Sequence[str]) -> str:
    return " and\n".join(filter(None, [",\n".join(items[:-1]), items[-1]]))


def _paragraph(sentences: Iterable[str]) -> str:
    """Formulas in running text seldom break, so the spaces may stretch."""
    return "\n".join([r"{\emergencystretch=10em", *sentences, r"\par}"])
