"""Formulas: operators, safe parsing, units, printing, evaluation and exporters."""
