"""How the kernel's parts are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit
from numba.extending import register_jitable

# NaN marks an undefined formula, so the flags that assume finite numbers stay off.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}}
_INTERNAL: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

allocating = register_jitable(_nrt=True, **OPTIONS)
# Without reference counts: threads that share an array would otherwise fight over its counter.
compiled = register_jitable(_nrt=False, **OPTIONS)
# A part is compiled anew for each kind of caller, and again inside every caller. These two save that time:
# one is for a large part with many callers, the other for a part that calls large ones.
shared: Callable[..., Any] = njit(**OPTIONS | _INTERNAL)
inlined: Callable[..., Any] = njit(inline="always")
# For arithmetic whose order matters.
exact = register_jitable(_nrt=False, error_model="numpy", fastmath={"contract"}, forceinline=True)
