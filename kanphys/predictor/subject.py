"""What a study works on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from kanphys.tables.options import DataOptions
from kanphys.tables.prepare import Dataset

Options = TypeVar("Options", bound=DataOptions)


@dataclass(frozen=True)
class Subject(Generic[Options]):
    """The rows, the user's `options` filled up with the case's, and the `files` that were read.

    A case has a `description`, and its rows are `simulated` if its own model made them.
    """

    name: str
    dataset: Dataset
    options: Options
    files: tuple[Path, ...] = ()
    description: str = ""
    simulated: bool = False
