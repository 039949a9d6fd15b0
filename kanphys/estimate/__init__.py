"""From a model and data to constants, noise, intervals, evidence and a verdict."""
