"""The versions that a result records."""

import platform
from importlib.metadata import version

from kanphys import __version__


def versions() -> dict[str, str]:
    """Of kanphys, of Python, and of the numerical libraries."""
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "numba", "torch")}
    return {"kanphys": __version__, "python": platform.python_version(), **libraries}
