"""How far a fitted law can be trusted: its outliers, baselines, verdict and warnings."""

from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.estimate import baselines
from kanphys.estimate.residuals import neighbours
from kanphys.estimate.verdict import EXACT, has_pattern, judge
from kanphys.tables.metrics import score
from kanphys.tables.names import listed
from kanphys.tables.prepare import Dataset
from kanphys.tasks.fit.result import Baseline, Sample, Verdict
from kanphys.tasks.fit.scoring import Scored

# The baselines learn from at most this many cells, rows times inputs, so that they cost a fraction of a second.
BASELINE_CELLS = 20_000
BASELINE_ROWS = 4000
SAMPLE_ROWS = 1500
SAMPLE_CELLS = 12_000


@dataclass(frozen=True)
class Assessment:
    """`outliers` are the rows that the search left out, and the held-out rows that are as far off."""

    verdict: Verdict
    outliers: Indices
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


def assess(chosen: Scored, dataset: Dataset, rows: Indices, rejected: Indices, boosting: float | None) -> Assessment:
    """Judge a law that was fitted to `rows`, after the training rows `rejected` were left out."""
    measured = dataset.values[dataset.target]
    errors = measured - chosen.predicted
    rows, test = rows[chosen.settled[rows]], dataset.test[chosen.settled[dataset.test]]
    far = _far_off(errors, rows, test, len(rejected) / len(dataset.train), float(np.std(measured[rows])))
    test, outliers = np.setdiff1d(test, far, assume_unique=True), np.union1d(rejected, far)
    r2 = score(measured[test], chosen.predicted[test]).r2

    orders = [chosen.predicted[rows], *(dataset.values[name][rows] for name in dataset.inputs)]
    beaten = r2 is not None and boosting is not None and len(test) >= 50 and 1 - boosting < 0.6 * (1 - r2)
    verdict = judge(
        measured[rows], errors[rows], measured[test], errors[test], beaten or has_pattern(errors[rows], orders)
    )
    doubted = _look_real(outliers, errors, dataset, chosen.law.variables())
    if doubted and verdict in ("exact", "good"):
        verdict = "approximate"
    if not chosen.law.variables():
        verdict = "no-law"

    warnings = []
    if len(outliers):
        places = listed(map(str, np.sort(dataset.file_rows[outliers])), 10)
        without = f". Without the {len(far):,} among the held-out rows, their R² is {r2:.6g}" if len(far) and r2 else ""
        warnings.append(f"outliers were left out of the fit in {len(outliers):,} of the rows: {places}{without}")
    if doubted:
        warnings.append("those rows agree with the rows beside them, so the formula may be what is wrong there")
    if verdict == "no-law":
        warnings.append(f'no law was found: no formula tried explains "{dataset.target}" better than a constant')
    elif verdict == "fails-held-out":
        warnings.append(_failure(chosen))
    elif beaten:
        warnings.append(f"boosted trees reach a held-out R² of {boosting:.4g}, so the formula misses some structure")
    if loose := [each.name for each in chosen.law.constants if each.stderr is None]:
        warnings.append(f"the data do not determine {listed(loose)}: other values fit as well")
    return Assessment(verdict, outliers, warnings)


def _far_off(errors: Array, rows: Indices, test: Indices, share: float, spread: float) -> Indices:
    """The held-out outliers. If they are far commoner than the training rows' `share`, it is the law that fails."""
    far = test[np.abs(errors[test]) > max(1.5 * np.abs(errors[rows]).max(initial=0), EXACT * spread)]
    return far if share > 0 and len(far) <= 3 * share * len(test) + 3 else test[:0]


def _look_real(outliers: Indices, errors: Array, dataset: Dataset, names: list[str]) -> bool:
    """Whether most `outliers` are far closer to a neighbour's reading than to the formula, as beside a jump."""
    if len(outliers) == 0 or not names or dataset.target in names:
        return False
    rows, measured = outliers[:: 1 + len(outliers) // BASELINE_ROWS], dataset.values[dataset.target]
    beside = neighbours(np.column_stack([dataset.values[name] for name in names]), rows, 2)
    nearest = np.abs(measured[beside] - measured[rows, None]).min(axis=1)
    return bool(np.mean(nearest < 0.05 * np.abs(errors[rows])) > 0.5)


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


def plot_sample(chosen: Scored, dataset: Dataset, inputs: list[str], outliers: Indices) -> Sample:
    """One row from each of equal stretches of the table. Its place varies, so that a grid or a period shows whole."""
    count = min(SAMPLE_ROWS, max(SAMPLE_CELLS // len(inputs), 200), dataset.rows)
    edges = np.linspace(0, dataset.rows, count + 1).astype(np.int64)
    rows = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    time = dataset.timeline
    return Sample(
        row=dataset.file_rows[rows].tolist(),
        inputs={name: dataset.values[name][rows].tolist() for name in inputs},
        measured=dataset.values[dataset.target][rows].tolist(),
        predicted=np.where(chosen.settled[rows], chosen.predicted[rows], np.nan).tolist(),
        held_out=np.isin(rows, dataset.test).tolist(),
        outlier=np.isin(rows, outliers).tolist(),
        seconds=((time.times[rows] - time.times[0]) * time.seconds).tolist() if time and time.seconds else None,
    )
