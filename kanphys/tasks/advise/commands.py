"""The command that carries out a piece of advice."""

from __future__ import annotations

import os
import shlex
import subprocess
from typing import TYPE_CHECKING

from kanphys.options import declared, flag_of
from kanphys.tables.names import unique
from kanphys.tables.options import DataOptions
from kanphys.tasks.advise.result import AdviseOptions, Kind

if TYPE_CHECKING:
    from kanphys.tables.prepare import Dataset

_EXAMPLES: dict[Kind, list[str]] = {
    "traditional": ["case1", "--model", "T0 + slope*x"],
    "symbolic-kan": ["case2"],
    "kan": ["case2"],
    "mlp": ["case2"],
}
_COMMANDS: dict[Kind, tuple[str, list[str]]] = {
    "traditional": ("fit", []),
    "symbolic-kan": ("fit", []),
    "kan": ("train", ["-o", "model.json"]),
    "mlp": ("compare", ["--models", "mlp,kan,boosting", "--study", "sparsity", "--fractions", "1"]),
}
_HINTS: dict[Kind, str] = {
    "traditional": "--model holds your law. For a layered wall use `kanphys wall`, and for a PDE `kanphys solve`",
    "symbolic-kan": "What you know goes in with --unit, --feature, --define and --reference",
    "kan": "`kanphys predict` applies the saved model, and `kanphys train --update` teaches it new rows",
    "mlp": "kanphys saves no MLP. This shows whether one beats the KAN that `kanphys train` saves",
}


def command_for(model: Kind, source: str | None, dataset: Dataset | None, options: AdviseOptions) -> tuple[str, str]:
    """The command line, quoted for this system's shell, and a hint. Without a `source` it runs on a built-in case."""
    name, ending = _COMMANDS[model]
    if source is None or dataset is None:
        words, hint = _EXAMPLES[model], f"Put your table in place of {_EXAMPLES[model][0]}. {_HINTS[model]}"
    else:
        law = ["--model", options.model or _plane(dataset)] if model == "traditional" else []
        words, hint = [source, *_flags(options), *law], _HINTS[model]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["kanphys", name, *words, *ending]), hint


def _flags(options: DataOptions) -> list[str]:
    """The options of the table that the user gave, as they are typed."""
    words: list[str] = []
    for name, value in options.model_dump(include=set(declared(DataOptions)), exclude_defaults=True).items():
        flag = flag_of(DataOptions, name)
        if isinstance(value, dict):
            value = tuple(f"{key}={each}" for key, each in value.items())
        if name == "inputs":
            value = ",".join(value)
        for each in value if isinstance(value, tuple) else [value]:
            words += [flag] if each is True else [flag, str(each)]
    return words


def _plane(dataset: Dataset) -> str:
    """A law to start from, whose constants are named as no column is."""
    taken = {*dataset.values, *dataset.aliases}
    return " + ".join([unique("c0", taken), *(f"{unique(f'c_{name}', taken)}*{name}" for name in dataset.inputs)])
