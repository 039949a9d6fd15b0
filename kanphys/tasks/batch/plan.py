"""The runs of a batch: every source, for every point of the sweep and every seed, each with a file of its own."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kanphys.errors import InputError, first_problem
from kanphys.files import expand
from kanphys.search.options import FitOptions
from kanphys.tasks.cases.files import builtin_cases

MAX_RUNS = 100_000
MAX_NAME = 150


@dataclass(frozen=True)
class Run:
    """One fit or solve. Its result is called `name`, as those of its other seeds are, and saved as `stem`.json.

    `overrides` are options of `fit`, and `settings` are parameters of the case.
    """

    source: str
    name: str
    stem: str
    overrides: Mapping[str, Any]
    settings: Mapping[str, str]


def plan(
    sources: Sequence[str], options: FitOptions, sweep: Mapping[str, Sequence[str]] | None = None, seeds: int = 1
) -> list[Run]:
    """`sources` may be patterns. `sweep` gives the values of each option of `fit` or parameter of the cases."""
    builtin = {name.replace("star", "*"): name for name in builtin_cases()}
    found = expand([builtin.get(source, source) for source in sources])
    values = {name: list(dict.fromkeys(listed)) for name, listed in (sweep or {}).items()}
    if "seed" in values:
        raise InputError("seeds are not swept. Give --seeds N, and --seed for the first")
    if not 1 <= len(found) * seeds * math.prod(map(len, values.values())) <= MAX_RUNS:
        raise InputError(f"a batch takes 1 to {MAX_RUNS:,} runs. Change --seeds or --sweep, or split the sources")
    points = [dict(zip(values, point, strict=True)) for point in itertools.product(*values.values())]
    runs, stems = [], Counter[str]()
    for (source, source_name), point in itertools.product(_names(found).items(), points):
        name = ", ".join([source_name, *[f"{key}={value}" for key, value in point.items()]])
        overrides, settings = _split(options, point)
        for index in range(seeds):
            # The first seed has the plain name, so that asking for more seeds later keeps its result.
            seed = {"seed": overrides.get("seed", 0) + index} if seeds > 1 else {}
            stem = _file_name(name) + (f".seed{seed['seed']}" if index else "")
            stems[stem.casefold()] += 1
            repeat = f"~{count}" if (count := stems[stem.casefold()]) > 1 else ""
            runs.append(Run(source, name, stem + repeat, overrides | seed, settings))
    return runs


def _split(options: FitOptions, point: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, str]]:
    swept = {key: key.replace("-", "_") for key in point if key.replace("-", "_") in FitOptions.model_fields}
    # A number is the noise of a case's data, and a word the option of that name.
    if not point.get("noise", "").isalpha():
        swept.pop("noise", None)
    given = options.model_dump(exclude_unset=True) | {field: point[key] for key, field in swept.items()}
    try:
        overrides = FitOptions.model_validate(given).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise InputError(f"--sweep {first_problem(error)}") from None
    return overrides, {key: value for key, value in point.items() if key not in swept}


def _names(sources: Sequence[str]) -> dict[str, str]:
    """A file's stem, with its suffix and as many of its folders as it takes to tell it from the others."""
    names = {source: Path(source).stem for source in sources}
    for depth in itertools.count(1):
        counts = Counter(names.values())
        longer = {source: "/".join(Path(source).parts[-depth:]) for source, name in names.items() if counts[name] > 1}
        if all(len(Path(source).parts) < depth for source in longer):
            break
        names |= longer
    return names


def _file_name(name: str) -> str:
    safe = re.sub(r"[^\w.=+-]+", "_", name.replace(", ", ".")).strip("._") or "result"
    # A file name holds 255 bytes.
    return safe.encode()[:MAX_NAME].decode(errors="ignore")
