"""The search as a scikit-learn regressor."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kanphys.arrays import Array
from kanphys.clock import Clock
from kanphys.options import checked
from kanphys.search.options import FitOptions
from kanphys.tables.names import unique
from kanphys.tables.prepare import MIN_ROWS, MIN_ROWS_FOR_A_MODEL
from kanphys.tables.read import from_frame
from kanphys.tasks.cases.source import Source
from kanphys.tasks.fit.job import fit_source

if TYPE_CHECKING:
    from sympy import Expr


class LawRegressor(RegressorMixin, BaseEstimator):
    """Finds a short static formula. The parameters are the options of `kanphys fit`; None means their default.

    It fits all the rows that it is given, as holding some out is the job of cross-validation. The inputs are
    named after a DataFrame's columns, units included, or else x0, x1, ... After `fit`, `formula_` is the law's
    text and `result_` the whole result. `random_state` is the seed.
    """

    def __init__(
        self,
        *,
        operators: Sequence[str] | None = None,
        define: Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        units: Mapping[str, str] | None = None,
        model: str | None = None,
        engine: str | None = None,
        pysr_python: str | None = None,
        population: int | None = None,
        generations: int | None = None,
        time_limit: float | None = None,
        threads: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.operators = operators
        self.define = define
        self.features = features
        self.units = units
        self.model = model
        self.engine = engine
        self.pysr_python = pysr_python
        self.population = population
        self.generations = generations
        self.time_limit = time_limit
        self.threads = threads
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        name = getattr(y, "name", None)
        least = MIN_ROWS_FOR_A_MODEL if self.model else MIN_ROWS
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=least)
        frame = self._frame(X)
        target = unique(name if isinstance(name, str) else "y", set(frame.columns))
        given = self.get_params()
        state, python = given.pop("random_state"), given.pop("pysr_python")
        seed = int(state.randint(2**31 - 1)) if isinstance(state, np.random.RandomState) else state
        options = checked(FitOptions, {"target": target, "form": "static", "test_fraction": 0, "seed": seed, **given})
        table = from_frame(frame.assign(**{target: np.asarray(y, dtype=float)}))
        self.result_ = fit_source(Source("table", table, options), Clock(), python)
        self.formula_ = self.result_.formula
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        frame = self._frame(validate_data(self, X, dtype=np.float64, reset=False))
        return self.result_.predict(frame)["predicted"].to_numpy(copy=True)

    def sympy(self) -> "Expr":
        """The law as a SymPy expression."""
        check_is_fitted(self)
        return self.result_.sympy()

    def _frame(self, X: Array) -> pd.DataFrame:
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(X.shape[1])])
        return pd.DataFrame(X, columns=names)
