"""Genetic programming: `evolution` runs islands, each a `population`, and their best formulas migrate to the `archive`.

`coding` translates for the compiled kernel, which makes the children, and `compiling` loads it.
"""
