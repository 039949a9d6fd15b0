"""Network layers and their optimiser, shared by the formula search and the PDE solver."""

import os

# An idle thread of torch spins for milliseconds by default. On a busy machine it so takes the core that the working
# thread is waiting for. A short spin still spans the gaps between two operations.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
