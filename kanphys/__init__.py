"""Short physical laws from tables of measurements."""

__version__ = "0.1.0"
