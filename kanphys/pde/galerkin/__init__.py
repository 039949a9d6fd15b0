"""The spline solver: a KAN with product nodes, whose weights come from the Galerkin method."""
