"""From the outcomes of trials to the rows of a comparison, and what they say about the splits."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kanphys.tasks.compare.result import SPLITS, CompareOptions, Row, best_row
from kanphys.tasks.compare.trial import Outcome, Score, Trial

# The random split flatters if R² falls by this much on the other, and by this share of what it left unexplained.
FLATTERY_DROP = 0.01
FLATTERY_SHARE = 0.25


def rows_of(outcomes: Mapping[Trial, Outcome], options: CompareOptions) -> list[Row]:
    """The mean and the spread over the seeds, in an order that does not depend on which trial ended first."""
    seeds: dict[tuple[Any, ...], list[Score]] = {}
    for trial in sorted(outcomes, key=lambda trial: trial.seed):
        for score in outcomes[trial].scores:
            seeds.setdefault((trial.split, trial.model, trial.fraction, *_keys(score).values()), []).append(score)
    rows = [_row(split, model, fraction, scores) for (split, model, fraction, *_), scores in seeds.items()]

    def place(row: Row) -> tuple[Any, ...]:
        setting = options.study.index(row.study), row.split != "random", -row.fraction, -(row.top or 0)
        return *setting, options.models.index(row.model), row.after or 0, row.task or 0

    return sorted(rows, key=place)


def _keys(score: Score) -> dict[str, Any]:
    return {"study": score.study, "after": score.after, "task": score.task, "top": score.top}


def _row(split: str, model: str, fraction: float, scores: Sequence[Score]) -> Row:
    fields = _keys(scores[0]) | {
        "split": split,
        "model": model,
        "fraction": fraction,
        "seeds": len(scores),
        "train_rows": round(np.mean([score.train_rows for score in scores])),
        "cut_short": any(score.cut_short for score in scores),
    }
    for name in scores[0].figures:
        values = [score.figures[name] for score in scores]
        with np.errstate(all="ignore"):
            fields |= {name: np.mean(values), f"{name}_std": np.std(values)}
    return Row.model_validate(fields)


def flattery(rows: Sequence[Row], held_out_rows: float) -> str | None:
    """A warning if the best R² on the random split is well above the best on the other."""
    other = next((row.split for row in rows if row.split != "random"), None)
    hoped, kept = best_row(rows, "random"), other and best_row(rows, other)
    if not hoped or not kept or hoped.fraction != kept.fraction:
        return None
    if hoped.r2_held_out is None or kept.r2_held_out is None:
        return None
    noise = (hoped.r2_held_out_std or 0) + (kept.r2_held_out_std or 0)
    # Two mean squares of n normal errors each differ by 2/√n of their size, by chance alone.
    share = max(FLATTERY_SHARE, 2 * 2 / held_out_rows**0.5)
    if hoped.r2_held_out - kept.r2_held_out <= max(FLATTERY_DROP, share * (1 - hoped.r2_held_out), noise):
        return None
    return (
        f"the random split flatters: the best R² is {hoped.r2_held_out:.3f} on it ({hoped.model}), but "
        f"{kept.r2_held_out:.3f} on {SPLITS[kept.split]} ({kept.model}). Rows drawn at random lie among "
        "the training rows, and new data need not, so expect the second figure"
    )
