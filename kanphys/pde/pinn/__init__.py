"""AL-PKAN: a physics-informed network of a GRU and a KAN, trained under an augmented Lagrangian, in torch."""

import kanphys.nets  # noqa: F401  It sets how torch's threads wait, which must come before torch is imported.
