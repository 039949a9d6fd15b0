"""Closed forms, layered walls, sol-air temperature, and the data of the built-in cases."""
