"""What a fit's KAN learned, as it is saved and drawn."""

from pydantic import BaseModel


class KanEdge(BaseModel):
    """A learned spline from node `source` of `layer` (0: the inputs) to node `target` of the next one.

    `x` and `y` sample the curve. `strength` runs from 0 to 1, and `operator` is the best match, if one is close.
    """

    layer: int
    source: int
    target: int
    x: list[float]
    y: list[float]
    weights: list[float]
    strength: float
    operator: str | None = None


class KanSummary(BaseModel):
    """`r2` is the network's on the held-out rows, and `formula` the best one read from it.

    `inputs` and `output` label its ends, such as `log(x)`. `findings` are sentences about the structure.
    """

    r2: float | None = None
    formula: str | None = None
    inputs: list[str]
    output: str = ""
    widths: list[int]
    edges: list[KanEdge]
    findings: list[str] = []
