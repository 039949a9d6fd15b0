"""From a PDE problem to its solution, by the augmented Lagrangian physics-informed KAN."""
