"""The options and the result of `compare`."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, FiniteFloat

from kanphys.options import COMMA_SEPARATED, Cores, Device, Jobs, Option, Scheduler, TimeLimit
from kanphys.records import Figure
from kanphys.result import Result
from kanphys.tables.options import DataOptions

if TYPE_CHECKING:
    from pandas import DataFrame

Study = Literal["sparsity", "continual", "extremes"]
ModelName = Literal["kan", "pykan", "mlp", "boosting", "linear"]
SplitName = Literal["random", "time", "blocks", "group"]
Share = Annotated[float, Field(gt=0, le=1)]

MAX_SEEDS = 1000
SPLITS: dict[SplitName, str] = {
    "random": "the random split",
    "time": "held-out time",
    "blocks": "held-out blocks",
    "group": "held-out groups",
}


_DISTINCT = AfterValidator(lambda items: tuple(dict.fromkeys(items)))
Studies = Annotated[tuple[Study, ...], Field(min_length=1), COMMA_SEPARATED, _DISTINCT]
ModelNames = Annotated[tuple[ModelName, ...], Field(min_length=1), COMMA_SEPARATED, _DISTINCT]
Shares = Annotated[tuple[Share, ...], Field(min_length=1, max_length=100), COMMA_SEPARATED, _DISTINCT]


class CompareOptions(DataOptions):
    study: Annotated[Studies, Option("What to compare.", default="all three")] = ("sparsity", "continual", "extremes")
    models: Annotated[
        ModelNames,
        Option("Of kan, pykan, mlp, boosting and linear.", "A,B,...", default="all but pykan, which is slow"),
    ] = ("kan", "mlp", "boosting", "linear")
    fractions: Annotated[
        Shares | None, Option("Shares of the training rows to learn from.", "SHARE,...", default="the published ones")
    ] = None
    seeds: Annotated[int, Option("Repeat all with N seeds, from --seed on."), Field(ge=1, le=MAX_SEEDS)] = 2
    pykan_steps: Annotated[
        int | None,
        Option("pykan's most L-BFGS steps; 100 as published.", default="40,000 / rows, at most 100"),
        Field(ge=1),
    ] = None

    jobs: Jobs = None
    scheduler: Scheduler = None
    threads: Annotated[Cores, Option("Cores for each run.")] = 1
    time_limit: TimeLimit = None
    device: Device = "auto"


class Row(BaseModel):
    """One model's figures in one setting: each is the mean over `seeds`, and each `_std` their standard deviation.

    The model learnt from `train_rows`, a `fraction` of those not held out, in `seconds`. The figures are those of
    the held-out rows (sparsity), of the rows of `task` once task `after` is learnt (continual), or of the `top`
    share of the held-out rows (extremes). `r2_held_out` is always that of all held-out rows.

    `mape` and `smape` are shares. `underestimation` is the mean of measured less predicted, in the target's unit,
    and `underestimated` the share of rows predicted too low. `cut_short` says that a budget ended the training.
    """

    study: Study
    split: SplitName
    model: ModelName
    fraction: Share
    after: int | None = None
    task: int | None = None
    top: Share | None = None
    seeds: int
    train_rows: int
    cut_short: bool

    r2: Figure
    r2_std: Figure
    r2_held_out: Figure
    r2_held_out_std: Figure
    rmse: Figure
    rmse_std: Figure
    mape: Figure
    mape_std: Figure
    smape: Figure
    smape_std: Figure
    pearson_r: Figure
    pearson_r_std: Figure
    underestimation: Figure
    underestimation_std: Figure
    underestimated: Figure
    underestimated_std: Figure
    seconds: FiniteFloat
    seconds_std: FiniteFloat


class Peaks(BaseModel):
    """Some of the highest held-out values, and what one run of a model made of them, for a plot."""

    split: SplitName
    model: ModelName
    measured: list[Figure]
    predicted: list[Figure]


class Data(BaseModel):
    """What was compared on. `held_out` says which rows each split holds out, and `digest` is the data's SHA-256."""

    description: str = ""
    simulated: bool = False
    target: str
    unit: str | None
    inputs: list[str]
    rows: int
    held_out: dict[SplitName, str]
    digest: str


class Comparison(Result):
    """`flattered` says that the random split promises more than the other one keeps. `runs` of `planned` ended."""

    kind: Literal["compare"] = "compare"
    rows: list[Row]
    flattered: bool
    runs: int
    planned: int
    peaks: list[Peaks]
    data: Data
    options: CompareOptions

    def frame(self) -> "DataFrame":
        """`rows` as a table. Its last column says whether the data were simulated."""
        from pandas import DataFrame

        rows = DataFrame([row.model_dump() for row in self.rows], columns=list(Row.model_fields))
        return rows.assign(simulated=self.data.simulated)


def best_row(rows: Sequence[Row], split: SplitName) -> Row | None:
    """The model that does best on all held-out rows, at the largest fraction that the most models have reached."""
    scored = [row for row in rows if row.split == split and row.r2_held_out is not None]
    reached = Counter(fraction for fraction, _ in {(row.fraction, row.model) for row in scored})

    def rank(row: Row) -> tuple[float, ...]:
        return reached[row.fraction], row.fraction, row.after or math.inf, row.r2_held_out or 0.0

    return max(scored, key=rank, default=None)


def percent(share: float) -> str:
    return f"{100 * share:.3g} %"
