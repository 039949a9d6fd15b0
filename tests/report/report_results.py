"""Results to report on, made once."""

from functools import cache

import numpy as np
import pandas as pd
from fitting import fit

from kanphys.clock import Clock
from kanphys.pde.solution import SolveOptions
from kanphys.search.kan.picture import KanEdge, KanSummary
from kanphys.search.options import FitOptions
from kanphys.tables.read import from_frame
from kanphys.tasks.cases.source import Source
from kanphys.tasks.fit.job import fit_source
from kanphys.tasks.solve.job import solve
from kanphys.tasks.store import from_json

HOSTILE = ["=cmd()", "<script>document.title='run'</script>", r"\input{x} $a_{$ | % `"]


@cache
def static():
    result = fit("case2", FitOptions(model="a + b*erfc(c*x/sqrt(t))"), Clock())
    x = np.linspace(0, 1, 9).tolist()
    edges = [
        KanEdge(
            layer=layer, source=source, target=0, x=x, y=np.exp(x).tolist(), weights=[], strength=0.8, operator="exp"
        )
        for layer, source in [(0, 0), (0, 1), (1, 0)]
    ]
    kan = KanSummary(r2=0.999, inputs=["log(x)", "log(t)"], widths=[2, 1, 1], edges=edges)
    return result.model_copy(update={"kan": kan})


@cache
def dynamic():
    return fit("case3star", FitOptions(form="response-factors"), Clock())


@cache
def hostile():
    """Its name, headers and warnings are all markup of some kind."""
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 60))
    table = from_frame(pd.DataFrame(dict(zip(HOSTILE, [a, b, 2 * a + b], strict=True))))
    first, second, target = (column.symbol for column in table.columns)
    options = FitOptions(target=target, model=f"p*{first} + q*{second}")
    return fit_source(Source(" ".join(HOSTILE), table, options), Clock()).model_copy(update={"warnings": HOSTILE})


@cache
def solved():
    """A fit with a solution of its PDE that is hardly trained, as it is read back from a file."""
    result = static().model_copy(update={"solver": solve("case2", SolveOptions(steps=1, threads=1), Clock())})
    return from_json(result.to_json(), "case2.json")


def everything():
    return [static(), dynamic(), hostile()]
