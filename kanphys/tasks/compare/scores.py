"""The figures of one prediction."""

import math

import numpy as np

from kanphys.arrays import Array
from kanphys.tables.metrics import score


def figures(measured: Array, predicted: Array) -> dict[str, float]:
    """By their names in a `Row`; NaN where undefined. MAPE leaves out the rows that measured zero."""
    basic, errors = score(measured, predicted), measured - predicted
    with np.errstate(all="ignore"):
        sizes, known = (np.abs(measured) + np.abs(predicted)) / 2, measured != 0
        varying = np.ptp(measured) > 0 and np.ptp(predicted) > 0
        found = {
            "r2": basic.r2,
            "rmse": basic.rmse,
            "mape": np.mean(np.abs(errors[known] / measured[known])) if known.any() else None,
            "smape": np.mean(np.abs(errors) / np.where(sizes == 0, 1, sizes)),
            "pearson_r": np.corrcoef(measured, predicted)[0, 1] if varying else None,
            "underestimation": np.mean(errors),
            "underestimated": np.mean(errors > 0),
        }
    return {name: math.nan if value is None else float(value) for name, value in found.items()}
