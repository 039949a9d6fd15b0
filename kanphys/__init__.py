"""Short physical laws from tables of measurements."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kanphys.api import Fit, Solution, fit, load, solve
    from kanphys.errors import InputError, WorkError
    from kanphys.estimator import LawRegressor

__version__ = "0.1.0"
__all__ = ["Fit", "InputError", "LawRegressor", "Solution", "WorkError", "fit", "load", "solve"]

_MODULES = {"InputError": "errors", "WorkError": "errors", "LawRegressor": "estimator"}


def __getattr__(name: str) -> object:
    """The public names load on first use, so that the command line does not pay for them."""
    if name not in __all__:
        raise AttributeError(f"module 'kanphys' has no attribute {name!r}")
    return getattr(import_module(f"kanphys.{_MODULES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
