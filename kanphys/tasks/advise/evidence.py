"""A quick comparison on the user's table, and whether it bears the advice out."""

from kanphys.clock import Clock
from kanphys.tables.options import DataOptions
from kanphys.tasks.advise.result import AdviseOptions, Evidence
from kanphys.tasks.advise.tree import Decision
from kanphys.tasks.compare.job import compare
from kanphys.tasks.compare.result import SPLITS, CompareOptions, Row, Study
from kanphys.tasks.compare.subject import Subject, honest_split
from kanphys.tasks.compare.trial import MIN_TASK_ROWS, TASKS, TOPS

# Enough rows to tell the models apart, and few enough to take seconds.
QUICK_ROWS = 12_500
# One seed cannot tell models apart whose errors are this close, or whose R² are.
ERROR_MARGIN = 1.1
R2_MARGIN = 0.002
# Below this, a model explains next to nothing.
USEFUL_R2 = 0.1


def evidence_for(decision: Decision, subject: Subject[AdviseOptions], clock: Clock) -> Evidence:
    """One seed, on the split that does not flatter, in the study that is nearest to the job."""
    dataset, options = subject.dataset, subject.options
    training_rows, answers = (1 - options.test_fraction) * dataset.rows, decision.answers
    study: Study = "sparsity"
    if answers.peaks:
        study = "extremes"
    elif answers.continual and training_rows >= 2 * TASKS * MIN_TASK_ROWS:
        study = "continual"
    quick = options.model_dump(include={*DataOptions.model_fields, "threads", "device"}) | {
        "split": "blocks" if options.group else honest_split(dataset, options),  # With a group, any split is by it.
        "study": study,
        "fractions": min(QUICK_ROWS / training_rows, 1),
        "seeds": 1,
        "jobs": 1,
    }
    comparison = compare(
        Subject(subject.name, dataset, CompareOptions.model_validate(quick), simulated=subject.simulated), clock
    )
    final = [row for row in comparison.rows if row.after == row.task in (None, TASKS) and row.top in (None, TOPS[1])]
    backs, finding = _judged(decision, [row for row in final if row.r2_held_out is not None and row.rmse is not None])
    return Evidence(backs=backs, finding=finding, comparison=comparison)


def _judged(decision: Decision, rows: list[Row]) -> tuple[bool | None, str]:
    advised = next((row for row in rows if row.model == ("mlp" if decision.model == "mlp" else "kan")), None)
    if advised is None:
        return None, "the comparison has no score for this kind of model"
    best, where = min(rows, key=_error), SPLITS[advised.split]
    if decision.model == "traditional":
        return None, f"on {where} the best model without physics is {_shown(best)}. Your law should match that"
    if all(_r2(row) < USEFUL_R2 for row in rows):
        return (
            False,
            f"on {where} no model does much better than the mean; the best is {_shown(best)}. An input may be missing",
        )
    if _error(advised) <= ERROR_MARGIN * _error(best) or (not best.top and _r2(best) - _r2(advised) <= R2_MARGIN):
        rival = min((row for row in rows if row is not advised), key=_error, default=None)
        verb = "leads" if advised is best else "keeps up with"
        return True, f"on {where} {_shown(advised)} {verb} {_shown(rival) if rival else 'alone'}"
    return False, f"on {where} {_shown(best)} beats {_shown(advised)}"


def _r2(row: Row) -> float:
    return row.r2_held_out or 0.0


def _error(row: Row) -> float:
    """Proportional to the held-out RMSE, on the peaks if they were studied."""
    return (row.rmse or 0.0) if row.top else (1 - _r2(row)) ** 0.5


def _shown(row: Row) -> str:
    return f"{row.model} (RMSE {row.rmse:.3g} on the peaks)" if row.top else f"{row.model} (R² {_r2(row):.3f})"
