"""From answers, and perhaps a table, to advice and the command that carries it out."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from kanphys.clock import Clock
from kanphys.errors import InputError
from kanphys.options import declared, flag_of
from kanphys.tables.names import unique
from kanphys.tables.options import DataOptions
from kanphys.tasks.advise.result import Advice, AdviseOptions, Answers, Kind
from kanphys.tasks.advise.tree import QUESTIONS, TITLES, decide
from kanphys.versions import versions

if TYPE_CHECKING:
    from kanphys.tables.prepare import Dataset
    from kanphys.tasks.compare.subject import Subject

# On the published roofs, the MLP falls far behind below about this many rows for each input.
SCARCE_ROWS_PER_INPUT = 500
_FOR_ANY_JOB = ("seed", "time_limit", "threads", "device")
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


def interviewed(
    options: AdviseOptions, ask: Callable[[str, Sequence[str], str], str], has_table: bool
) -> AdviseOptions:
    """`options` with the user's answers on their way through the tree. A table shows whether data is scarce."""

    def answer(name: str) -> Any:
        if name == "scarce" and has_table:
            return None
        question = QUESTIONS[name]
        return question.choices[ask(question.text, list(question.choices), question.usual)]

    return options.model_copy(update=dict(decide(options, answer).answers))


def advise(options: AdviseOptions, subject: Subject[AdviseOptions] | None, source: str | None, clock: Clock) -> Advice:
    """`source` names the `subject` on a command line, if it is a file or a case."""
    if subject is None and (stray := options.model_fields_set - {*Answers.model_fields, *_FOR_ANY_JOB}):
        raise InputError(f"{flag_of(AdviseOptions, min(stray))} is about a table, and none is named. Name one")
    if options.model and options.knowledge not in (None, "full"):
        raise InputError("--model says that the physics is known in full. Leave out --knowledge")
    assumed = []

    def assume(name: str) -> Any:
        if name == "knowledge" and options.model:
            return "full"
        if name == "scarce" and subject:
            rows, inputs = subject.dataset.rows, len(subject.dataset.inputs)
            scarce = rows < SCARCE_ROWS_PER_INPUT * inputs
            assumed.append(f"{rows // inputs:,} rows for each input are {'scarce' if scarce else 'plenty'} (--scarce)")
            return scarce
        assumed.append(QUESTIONS[name].assumption)
        return QUESTIONS[name].choices[QUESTIONS[name].usual]

    decision, evidence = decide(options, assume), None
    if subject:
        from kanphys.tasks.advise.evidence import evidence_for

        evidence = evidence_for(decision, subject, clock)
    command, hint = command_for(decision.model, source, subject.dataset if subject else None, options)
    return Advice(
        name=subject.name if subject else "advice",
        model=decision.model,
        title=TITLES[decision.model],
        reason=decision.reason,
        command=command,
        hint=hint,
        answers=decision.answers,
        assumed=assumed,
        evidence=evidence,
        options=options,
        warnings=evidence.comparison.warnings if evidence else [],
        seconds=clock.elapsed(),
        stopped=evidence.comparison.stopped if evidence else "converged",
        versions=versions(),
    )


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
            value = tuple(f"{key}={item}" for key, item in value.items())
        if name == "inputs":
            value = ",".join(value)
        for item in value if isinstance(value, tuple) else [value]:
            words += [flag] if item is True else [flag, str(item)]
    return words


def _plane(dataset: Dataset) -> str:
    """A law to start from, whose constants are named as no column is."""
    taken = {*dataset.values, *dataset.aliases}
    return " + ".join([unique("c0", taken), *(f"{unique(f'c_{name}', taken)}*{name}" for name in dataset.inputs)])
