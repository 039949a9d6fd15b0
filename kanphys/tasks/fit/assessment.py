"""How far a fitted law can be trusted: its outliers, baselines, verdict and warnings."""

from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.estimate import baselines
from kanphys.estimate.neighbours import nearest
from kanphys.estimate.verdict import (
    SPARE_POINTS,
    Verdict,
    cross_validated_verdict,
    distinct_points,
    exceeds_stated_noise,
    is_imitation,
    verdict_on,
)
from kanphys.tables.metrics import score
from kanphys.tables.names import listed
from kanphys.tables.prepare import Dataset
from kanphys.tasks.fit.regression import some_of
from kanphys.tasks.fit.result import Baseline
from kanphys.tasks.fit.scoring import Scored, far_off

# The baselines learn from at most this many cells, rows times inputs, so that they cost a fraction of a second.
BASELINE_CELLS, BASELINE_ROWS = 20_000, 4000
# Boosted trees beat a law if they leave less than this share of its unexplained variance, on so many held-out rows.
BEATEN_SHARE, BEATEN_ROWS = 0.6, 50
# On a small table of unknown noise, any close form leaves what looks like noise: rivals of this weight unsettle it.
UNSETTLED = 0.3
# An input cannot be told from others that explain this share of its variance: a variance inflation of 20.
COLLINEAR = 0.95


@dataclass(frozen=True)
class Assessment:
    """`outliers` are the rows that the fit left out, and the other rows that are as far off.

    `confounded` maps each input that the law lacks, and that moves with some of its inputs, to those.
    """

    verdict: Verdict
    outliers: Indices
    confounded: dict[str, list[str]]
    warnings: list[str]


def baseline_scores(dataset: Dataset, seed: int) -> dict[str, Baseline]:
    """The held-out R² of a plane and of boosted trees; nothing if no rows are held out."""
    if len(dataset.test) == 0:
        return {}
    rng = np.random.default_rng(seed)
    most = min(BASELINE_ROWS, max(BASELINE_CELLS // len(dataset.inputs), 200))
    target = dataset.values[dataset.target]

    def r2(model: baselines.Model, rows: int) -> float | None:
        train, test = rng.permutation(dataset.train)[:rows], rng.permutation(dataset.test)[: max(rows, 2000)]
        known, new = (
            np.column_stack([dataset.values[name][each] for name in dataset.inputs]) for each in (train, test)
        )
        return score(target[test], model(known, target[train], new)).r2

    return {
        "linear": Baseline(r2=r2(baselines.linear, 10 * most)),
        "boosting": Baseline(r2=r2(baselines.boosting, most)),
    }


def assess(
    chosen: Scored, dataset: Dataset, boosting: float | None, is_searched: bool, rivalry: float = 0.0
) -> Assessment:
    """`rivalry` is the weight of the law's rivals."""
    measured, law, fit = dataset.values[dataset.target], chosen.law, chosen.fit
    unfitted = np.setdiff1d(np.flatnonzero(chosen.settled), chosen.rows, assume_unique=True)
    far = unfitted[far_off(fit, measured[unfitted], chosen.predicted[unfitted])]
    outliers = np.union1d(chosen.outliers, far)
    kept = ~np.isin(chosen.held_out, outliers)
    held, unseen = measured[chosen.held_out[kept]], chosen.unseen[kept]
    r2 = score(held, unseen).r2

    beaten = (
        r2 is not None and boosting is not None and len(held) >= BEATEN_ROWS and 1 - boosting < BEATEN_SHARE * (1 - r2)
    )
    if not (law.variables() or law.groups):
        verdict: Verdict = "no-law"
    elif dataset.split_method == "cross-validation":
        verdict = cross_validated_verdict(fit)
    else:
        verdict = verdict_on(fit, held, unseen, beaten)
    is_regime = _look_real(outliers, measured - chosen.predicted, dataset, law.variables())
    if is_regime and verdict in ("exact", "good"):
        verdict = "approximate"

    warnings = []
    if verdict == "exact" and is_searched and law.dynamics is None and is_imitation(fit):
        verdict = "approximate"
        warnings.append("so many constants can follow any smooth curve this closely, so the form may not be the law")
    if verdict == "good" and dataset.is_small and fit.noise.kind != "stated" and rivalry > UNSETTLED:
        verdict = "approximate"
        warnings.append("so few rows do not settle the form: see the rivals")
    if len(outliers):
        places = listed(map(str, np.sort(dataset.file_rows[outliers])), 10)
        without = (
            f". Without the {np.sum(~kept):,} among the held-out rows, their R² is {r2:.6g}"
            if r2 and not kept.all()
            else ""
        )
        warnings.append(f"outliers were left out of the fit in {len(outliers):,} of the rows: {places}{without}")
    if (is_regime or fit.scatter.has_regime) and verdict == "approximate":
        warnings.append("some rows are far off but agree with those beside them, so the formula may be wrong there")
    if fit.noise.tails and len(far_rows := chosen.rows[fit.gross]):
        warnings.append(
            f"these rows are far off, and count little: {listed(map(str, np.sort(dataset.file_rows[far_rows])), 10)}"
        )
    if verdict == "no-law":
        warnings.append(f'no law was found: no formula tried explains "{dataset.target}" better than a constant')
    elif verdict == "fails-held-out":
        warnings.append(_failure(chosen))
    elif beaten and verdict != "exact":
        warnings.append(f"boosted trees reach a held-out R² of {boosting:.4g}, so the formula misses some structure")
    if verdict == "approximate" and (points := distinct_points(fit)) < len(law.constants) + SPARE_POINTS:
        warnings.append(f"the inputs take only {points} distinct values, which cannot test the form of the formula")
    if exceeds_stated_noise(fit):
        warnings.append(
            f"the rows scatter {fit.noise.excess:.2g} times as much as stated, and the intervals allow for that"
        )
    if law.noise and law.noise.group in dataset.groupings and dataset.groups is None:
        warnings.append(f'rows with the same "{law.noise.group}" share an offset. --per gives each its own constants')
    if loose := [each.name for each in law.constants if each.stderr is None]:
        warnings.append(f"the data do not determine {listed(loose)}: other values fit as well")
    confounded = _confounded(chosen, dataset) if is_searched and verdict != "exact" else {}
    for name, others in confounded.items():
        warnings.append(
            f"{name} cannot be told apart from {listed(others)} in these rows, so it may act in their place"
        )
    return Assessment(verdict, outliers, confounded, warnings)


def _confounded(chosen: Scored, dataset: Dataset) -> dict[str, list[str]]:
    rows = some_of(chosen.rows, BASELINE_ROWS)
    columns = {name: dataset.values[name][rows] for name in dataset.inputs if name not in dataset.features}
    scaled = {name: (column - column.mean()) / column.std() for name, column in columns.items() if column.std()}
    used = [name for name in chosen.law.variables() if name in scaled]
    if not used or len(rows) < 2 * len(used) + 4:
        return {}
    basis, found = np.column_stack([scaled[name] for name in used]), {}
    for name in (name for name in scaled if name not in used):
        weights = np.linalg.lstsq(basis, scaled[name])[0]
        if np.var(basis @ weights) > COLLINEAR:
            found[name] = [other for other, weight in zip(used, weights, strict=True) if abs(weight) > 1 - COLLINEAR]
    return found


def _look_real(outliers: Indices, errors: Array, dataset: Dataset, names: list[str]) -> bool:
    """Whether most `outliers` are far closer to a neighbour's reading than to the formula, as beside a jump."""
    if len(outliers) == 0 or not names or dataset.target in names:
        return False
    rows, measured = some_of(outliers, BASELINE_ROWS), dataset.values[dataset.target]
    beside = nearest(np.column_stack([dataset.values[name] for name in names]), rows, 2)
    closest = np.abs(measured[beside] - measured[rows, None]).min(axis=1)
    return bool(np.mean(closest < 0.05 * np.abs(errors[rows])) > 0.5)


def _failure(chosen: Scored) -> str:
    if chosen.test.rmse is None:
        return "the formula is undefined on some held-out rows. Do not use it beyond the training rows"
    there, here = (
        f"RMSE {each.rmse:.3g}" + ("" if each.r2 is None else f" and R² {each.r2:.3g}")
        for each in (chosen.test, chosen.train)
    )
    return (
        f"the formula fails on the held-out rows: it has {there} there, and {here} on the training rows. "
        "Those rows behave differently, or an input is missing"
    )
