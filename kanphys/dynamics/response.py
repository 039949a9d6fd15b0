"""What a dynamic law does in time, as it is saved."""

from typing import Annotated

from pydantic import BaseModel, Field, FiniteFloat

from kanphys.records import Figure
from kanphys.tables.resampling.spans import QUANTILES


class Gain(BaseModel):
    """The lasting change of the target for a lasting unit change of an input, with its 95 % interval.

    An end that is missing beside a `stderr` is open.
    """

    value: Figure
    stderr: Figure = None
    unit: str | None = None
    low: Figure = None
    high: Figure = None


class TimeConstant(BaseModel):
    """The time [s] in which one mode of a law decays to 1/e, with its 95 % interval. No `high` means no upper end."""

    value: Figure
    stderr: Figure = None
    low: Figure = None
    high: Figure = None


class Dynamics(BaseModel):
    """What a law with lags does in time.

    `time_constants` are the `time_constants_seconds`, slowest first, with their intervals.
    `unresolved` are the inputs that the law lacks, though a record this short allows them the gains in their intervals.
    `start_state` holds the estimated values of the target from which the free run on the fitted table starts.
    Any other run has settled once no more than `settled_share` of the error in its start is left.
    `response_factors` gives, for each input, the target's response at steps 0, 1, 2, ... to a unit pulse.
    `exact_factors` gives the same from the wall model, where the case has one.
    A law without lags holds for each finer reading of the `averaged` inputs, and a row is the mean over those.
    Each comes with its readings' typical deviations from their mean.
    """

    step_seconds: Figure
    gains: dict[str, Gain] = {}
    unresolved: dict[str, Gain] = {}
    time_constants_seconds: list[Figure] = []
    time_constants: list[TimeConstant] = []
    start_state: list[FiniteFloat] = []
    settled_share: float = Field(default=0.01, gt=0, le=1)
    response_factors: dict[str, list[Figure]] = {}
    exact_factors: dict[str, list[Figure]] = {}
    averaged: dict[str, Annotated[list[FiniteFloat], Field(min_length=QUANTILES, max_length=QUANTILES)]] = {}

    @property
    def too_short(self) -> bool:
        """Whether the record sets no upper end to the slowest time constant, and so none to the gains."""
        is_open = any(gain.stderr is not None and None in (gain.low, gain.high) for gain in self.gains.values())
        return is_open or any(decay.low is not None and decay.high is None for decay in self.time_constants[:1])
