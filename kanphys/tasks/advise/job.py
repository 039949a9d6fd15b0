"""From answers, and perhaps a table, to advice. Without a table nothing heavy is imported."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from kanphys.clock import Clock
from kanphys.errors import InputError
from kanphys.options import flag_of
from kanphys.tasks.advise.commands import command_for
from kanphys.tasks.advise.result import Advice, AdviseOptions, Answers
from kanphys.tasks.advise.tree import QUESTIONS, TITLES, decide
from kanphys.versions import versions

if TYPE_CHECKING:
    from kanphys.predictor.subject import Subject

# On the published roofs, the MLP falls far behind below about this many rows for each input.
SCARCE_ROWS_PER_INPUT = 500
_FOR_ANY_JOB = ("seed", "time_limit", "threads", "device")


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
