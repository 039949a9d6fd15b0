"""The versions that a result records."""

import platform

from kanphys import __version__


def versions() -> dict[str, str]:
    """Of kanphys, of Python, and of the numerical libraries."""
    used = [name for name in ("numpy", "scipy", "pandas", "numba", "torch") if name in sys.modules]
    libraries: dict[str, str] = {name: str(sys.modules[name].__version__) for name in used}
    return {"kanphys": __version__, "python": platform.python_version(), **libraries}
