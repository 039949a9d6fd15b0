"""Short physical laws from tables of measurements. Each function is the command of its name, and prints nothing."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kanphys.errors import InputError, WorkError
    from kanphys.estimator import LawRegressor
    from kanphys.tasks.advise import run as advise
    from kanphys.tasks.advise.result import Advice
    from kanphys.tasks.compare import run as compare
    from kanphys.tasks.compare.result import Comparison
    from kanphys.tasks.fit import run as fit
    from kanphys.tasks.fit.result import Fit
    from kanphys.tasks.identify import run as identify
    from kanphys.tasks.identify.result import IdentifyResult as Identification
    from kanphys.tasks.solve import run as solve
    from kanphys.tasks.solve.result import Solution
    from kanphys.tasks.store import load
    from kanphys.tasks.train import run as train
    from kanphys.tasks.train.result import TrainResult as Model
    from kanphys.tasks.uvalue import run as uvalue
    from kanphys.tasks.uvalue.result import UValueResult as UValue
    from kanphys.tasks.wall import run as wall
    from kanphys.tasks.wall.result import WallResult as Wall

__version__ = "0.3.0"

_PUBLIC = {
    "advise": "tasks.advise:run",
    "compare": "tasks.compare:run",
    "fit": "tasks.fit:run",
    "identify": "tasks.identify:run",
    "load": "tasks.store:load",
    "solve": "tasks.solve:run",
    "train": "tasks.train:run",
    "uvalue": "tasks.uvalue:run",
    "wall": "tasks.wall:run",
    "Advice": "tasks.advise.result:Advice",
    "Comparison": "tasks.compare.result:Comparison",
    "Fit": "tasks.fit.result:Fit",
    "Identification": "tasks.identify.result:IdentifyResult",
    "InputError": "errors:InputError",
    "LawRegressor": "estimator:LawRegressor",
    "Model": "tasks.train.result:TrainResult",
    "Solution": "tasks.solve.result:Solution",
    "UValue": "tasks.uvalue.result:UValueResult",
    "Wall": "tasks.wall.result:WallResult",
    "WorkError": "errors:WorkError",
}
__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> object:
    """The public names load on first use, so that the command line does not pay for them."""
    from pkgutil import resolve_name

    if name not in _PUBLIC:
        raise AttributeError(f"module 'kanphys' has no attribute {name!r}")
    return resolve_name(f"kanphys.{_PUBLIC[name]}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
