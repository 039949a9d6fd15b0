"""How the kernel's parts are compiled."""

from numba.extending import register_jitable

# NaN marks an undefined formula, so the flags that assume finite numbers stay off.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}}

allocating = register_jitable(_nrt=True, **_OPTIONS)
# Without reference counts: threads that share an array would otherwise fight over its counter.
compiled = register_jitable(_nrt=False, **_OPTIONS)
# For arithmetic whose order matters.
exact = register_jitable(_nrt=False, error_model="numpy", fastmath={"contract"}, forceinline=True)
