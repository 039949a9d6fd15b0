"""Laws of time series.

Five families propose them: `harmonics`, `change_points`, `schedules`, `fir` and `output_error`. `propose` gives each
its rows, and `choice` has the estimation core pick one. `series` makes any law a model of that core, `run` runs one
with lags, and `gains` says what it does in time.
"""
