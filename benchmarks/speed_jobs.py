"""What speed.py times: for each job the command, and the same work as a call of the API where there is one."""

from collections.abc import Callable
from dataclasses import dataclass

from speed_inputs import copies, logger, points, saved, static

import kanphys

TABLE_ROWS = (100, 100_000, 1_000_000)
AIR = {"outside": "Te", "inside": "Ti"}


@dataclass(frozen=True)
class Job:
    """`counted` puts one of the `sizes` into words. `command` and `call` both take a size."""

    counted: str
    sizes: tuple[int, ...]
    command: Callable[[int], list[str]]
    call: Callable[[int], object] | None = None


def flags(options: dict[str, object]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def on_table(name: str, table: Callable[[int], str], sizes: tuple[int, ...], **options: object) -> Job:
    """A command that takes a table and `options`, as the function of the same name does."""
    return Job(
        "{:,} rows",
        sizes,
        lambda rows: [name, table(rows), *flags(options), "-o", "out.json"],
        lambda rows: getattr(kanphys, name)(table(rows), **options),
    )


def on_wall(name: str, sizes: tuple[int, ...], **options: object) -> Job:
    return Job(
        "{:,} rows",
        sizes,
        lambda rows: [name, "cavity-wall", "--data", logger(rows), *flags(AIR | options), "-o", "out.csv"],
        lambda rows: getattr(kanphys, name)("cavity-wall", logger(rows), **AIR, **options),
    )


def predicting(result: Callable[[], str], table: Callable[[int], str]) -> Job:
    return Job(
        "{:,} rows",
        TABLE_ROWS,
        lambda rows: ["predict", result(), table(rows), "-o", "out.csv"],
        lambda rows: kanphys.load(result()).predict(table(rows)),
    )


def static_law() -> str:
    return saved("static", "fit", static(200), "--engine=gp")


def dynamic_law() -> str:
    return saved("dynamic", "fit", logger(432), "--inputs=Te,Ti", "--form=ctf")


def solution() -> str:
    return saved("solution", "solve", "burgers", "--steps=1")


def network() -> str:
    return saved("network", "train", static(200))


JOBS = {
    "help": Job("none", (0,), lambda _: ["fit", "--help"]),
    "cases": Job("none", (0,), lambda _: ["cases"]),
    "generate": Job(
        "{:,} rows", TABLE_ROWS, lambda rows: ["generate", "case1", f"--set=points={rows}", "-o", "out.csv"]
    ),
    "inspect": Job("{:,} rows", TABLE_ROWS, lambda rows: ["inspect", logger(rows)]),
    "fit": on_table("fit", static, (100, 10_000, 100_000), target="Q"),
    "fit-model": on_table("fit", static, TABLE_ROWS, target="Q", model="A*dT*(a + b*v**c)"),
    "fit-series": on_table("fit", logger, (432, 2016, 20_160), target="q", inputs="Te,Ti"),
    "predict": predicting(static_law, static),
    "predict-series": predicting(dynamic_law, logger),
    "predict-solution": predicting(solution, points),
    "predict-network": predicting(network, static),
    "export": Job("{} × a law", (1, 10, 100), lambda count: ["export", *copies(dynamic_law(), count), "--to=latex"]),
    "export-workbook": Job(
        "{} × a law", (1, 10, 100), lambda count: ["export", *copies(static_law(), count), "-o", "out.xlsx"]
    ),
    "report": Job(
        "{} × a law",
        (1, 2, 20),
        lambda count: ["report", *copies(static_law(), count), "-o", "out.html"],
        lambda count: [kanphys.load(static_law()).save("out.html") for _ in range(count)],
    ),
    "batch": Job(
        "{} × 60 rows, 30 generations",
        (1, 2, 20),
        lambda count: [
            "batch",
            *(static(60, seed) for seed in range(count)),
            "--generations=30",
            "--target=Q",
            "-o",
            f"batch{count}",
        ],
    ),
    "solve": Job(
        "Burgers, {} steps",
        (2, 8, 80),
        lambda steps: ["solve", "burgers", f"--steps={steps}"],
        lambda steps: kanphys.solve("burgers", steps=steps),
    ),
    "solve-wall": on_wall("solve", (24, 72, 720), steps=10),
    "ablate": Job("5 × {} steps", (1, 2, 20), lambda steps: ["ablate", "burgers", "--study=loss", f"--steps={steps}"]),
    "wall": on_wall("wall", (144, 52_560, 525_600)),
    "uvalue": on_table("uvalue", logger, (432, 2016, 20_160), flux="q", **AIR),
    "identify": on_table("identify", logger, (432, 2016, 20_160), states="q", inputs="Te,Ti"),
    "solve-bridge": Job(
        "ISO 10211, case {}",
        (1, 2, 4),
        lambda case: ["solve", f"iso10211-{case}"],
        lambda case: kanphys.solve(f"iso10211-{case}"),
    ),
    "train": on_table("train", static, (200, 2000, 20_000), target="Q"),
    "compare": on_table("compare", static, (100, 300, 3000), target="Q", study="extremes", seeds=1),
    "advise": on_table("advise", static, (200, 1000, 10_000), target="Q", goal="prediction"),
}
