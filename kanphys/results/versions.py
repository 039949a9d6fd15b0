"""The versions that a result records."""

import platform
import sys

from kanphys import __version__


def versions() -> dict[str, str]:
    """Of kanphys, of Python, and of those numerical libraries that are loaded."""
    used = [name for name in ("numpy", "scipy", "pandas", "numba", "torch") if name in sys.modules]
    libraries = {name: str(sys.modules[name].__version__) for name in used}
    return {"kanphys": __version__, "python": platform.python_version(), **libraries}
