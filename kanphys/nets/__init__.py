"""Network layers and their optimiser, shared by the formula search and the PDE solver."""
