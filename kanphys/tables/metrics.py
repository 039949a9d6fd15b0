"""How well predictions match measurements."""

import math

import numpy as np
from pydantic import BaseModel, ConfigDict

from kanphys.arrays import Array


class Metrics(BaseModel):
    """Each is None where it is undefined. `rmse` and `mae` are in the target's unit.

    `cv_rmse` and `nmbe` are shares of the measured mean, with the n − p of ASHRAE Guideline 14 on the rows that
    p constants were fitted to. `nmbe` is positive where the predictions are too low.
    """

    model_config = ConfigDict(frozen=True)

    r2: float | None = None
    rmse: float | None = None
    mae: float | None = None
    cv_rmse: float | None = None
    nmbe: float | None = None


def score(measured: Array, predicted: Array, constants: int = 0) -> Metrics:
    """The metrics over all rows, to which so many `constants` were fitted.

    One prediction that is not finite leaves them all undefined.
    """
    if len(measured) == 0:
        return Metrics()
    with np.errstate(all="ignore"):
        errors = measured - predicted
        square, mean, variance = np.mean(errors**2), np.mean(measured), np.var(measured)
        level = abs(float(mean)) if abs(mean) > 1e-9 * np.sqrt(variance) else math.nan
        inflation = len(measured) / (len(measured) - constants) if len(measured) > constants else math.nan
        figures = {
            "r2": 1 - square / variance if np.ptp(measured) else np.nan,
            "rmse": np.sqrt(square),
            "mae": np.mean(np.abs(errors)),
            "cv_rmse": np.sqrt(square * inflation) / level,
            "nmbe": np.mean(errors) * inflation / level,
        }
    return Metrics(**{name: float(value) for name, value in figures.items() if math.isfinite(value)})
