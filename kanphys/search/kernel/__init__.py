"""The compiled heart of the genetic search: numba code that varies, fits, tidies and prices formulas.

`breed` is the one entry point. `genes` holds a formula as a flat array and `normal` keeps it in its normal form.
`variation`, `guided` and `calls` make children, `interpreter` evaluates them, `fitting` fits their constants and `cost`
prices them. A change to any file here compiles the kernel anew, so the numbers worth tuning come in a `Grammar`.
"""
