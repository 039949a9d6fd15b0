"""Differential equations behind a log: ordinary ones, RC networks, and fields along one coordinate."""
