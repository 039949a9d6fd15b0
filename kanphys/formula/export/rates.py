"""What an exporter is given of differential equations, and the Runge-Kutta step for targets that have no solver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from kanphys.formula.export.subject import Estimate, one_line
from kanphys.formula.tree import Node, number, substitute, symbol, walk

# The symbol of a step's length. No column's symbol holds a space.
STEP = "time step"


@dataclass(frozen=True)
class Rates:
    """The `formulas` of each state's rate per `unit` of `time`, which has so many `seconds`.

    `forms` are the same in the names of `constants`, and `meanings` a printable line for each state and input.
    The integrator's steps were at most `step` long. `starts` are typical values, and `holds` names the inputs that
    hold "until-next" row or "since-last". A field's inputs include its derivatives in space.
    """

    name: str
    formulas: Mapping[str, Node]
    inputs: Sequence[str]
    meanings: Mapping[str, str]
    time: str
    unit: str
    seconds: float | None
    step: float
    starts: Mapping[str, float]
    forms: Mapping[str, Node] = field(default_factory=dict)
    constants: Sequence[Estimate] = ()
    hidden: Sequence[str] = ()
    holds: Mapping[str, str] = field(default_factory=dict)
    is_field: bool = False

    @property
    def summary(self) -> str:
        return f"The differential equations that kanphys found for {one_line(self.name)}."

    @property
    def operators(self) -> set[str]:
        return {part.op for formula in self.formulas.values() for part in walk(formula)}

    def autonomous(self) -> "Rates":
        """Where the rates read the time, it becomes one more state, so that it goes on within a step."""
        if self.time not in self.inputs:
            return self
        inputs = [name for name in self.inputs if name != self.time]
        return replace(self, formulas={**self.formulas, self.time: number(1)}, inputs=inputs)

    def runge_kutta(self) -> tuple[dict[str, Node], dict[str, Node]]:
        """The classical method of fourth order, with the inputs held for a step of the length `STEP`.

        It returns the stages in their order, by new symbols, and the states after the step.
        """
        step = symbol(STEP)
        stages: dict[str, Node] = {}

        def slope(stage: int, state: str) -> Node:
            return symbol(f"k{stage} {state}")

        for stage, ahead in enumerate([None, step / number(2), step / number(2), step], 1):
            states = {name: symbol(name) + ahead * slope(stage - 1, name) for name in self.formulas} if ahead else {}
            stages |= {slope(stage, name).name: substitute(rate, states) for name, rate in self.formulas.items()}
        means = {n: slope(1, n) + number(2) * (slope(2, n) + slope(3, n)) + slope(4, n) for n in self.formulas}
        return stages, {name: symbol(name) + step / number(6) * mean for name, mean in means.items()}
