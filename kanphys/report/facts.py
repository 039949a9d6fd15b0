"""What the terminal and the reports say about a fit, as plain text."""

import math

from kanphys.dynamics.response import Dynamics, Gain, TimeConstant
from kanphys.formula.text import number_text
from kanphys.search.kan.picture import KanSummary
from kanphys.tables.time.timeline import duration_text
from kanphys.tasks.fit.law import Constant
from kanphys.tasks.fit.result import VERDICTS, DataSummary, FitResult, Reference, Scores, Split

# Labels with their texts. One without a text is not shown.
Facts = list[tuple[str, str | None]]

STOPS = {
    "converged": "nothing left to gain",
    "budget": "the search's budget is spent",
    "time": "the time limit was reached",
    "interrupted": "interrupted",
}


def r2_text(r2: float | None) -> str:
    """R² with enough decimals to show how far it is from 1."""
    if r2 is None:
        return "-"
    if r2 < -100:
        return f"{r2:.3g}"
    return f"{r2:z.{min(max(2 - math.ceil(math.log10(max(1 - r2, 1e-9))), 3), 7)}f}"


def rounded(value: float | None, digits: int = 4) -> str:
    return "-" if value is None else number_text(float(f"{value:.{digits}g}"))


def standard_error(constant: Constant) -> str:
    return "not determined" if constant.stderr is None else f"± {rounded(constant.stderr, 2)}"


def score_facts(scores: Scores, split: Split) -> Facts:
    train, test, held = scores.train, scores.test, split.test_rows > 0
    return [
        ("R²", f"{r2_text(train.r2)} training" + (f", {r2_text(test.r2)} held out" if held else "")),
        ("RMSE", f"{rounded(train.rmse, 3)} training" + (f", {rounded(test.rmse, 3)} held out" if held else "")),
    ]


def rows_text(split: Split, data: DataSummary) -> str:
    rows = f"{split.train_rows:,} training"
    rows += f", {split.test_rows:,} held out ({split.method})" if split.test_rows else ""
    rows += f"; {data.missing:,} left out for missing values" if data.missing else ""
    return rows + (f"; {data.outliers:,} outliers" if data.outliers else "")


def fit_facts(result: FitResult) -> Facts:
    used = {result.target, *result.variables()}
    renamed = [f'{s} is "{header}"' for s, header in result.symbols.items() if s in used and not _names(header, s)]
    published = result.published
    return [
        ("verdict", f"{result.verdict}: {VERDICTS[result.verdict]}"),
        *score_facts(result.metrics, result.split),
        ("size", f"complexity {result.complexity}, {result.terms} term{'s' * (result.terms != 1)}"),
        ("units", ", ".join(f"{s} [{unit}]" for s in result.variables() if (unit := result.units.get(s)))),
        ("symbols", "; ".join(renamed)),
        ("read", result.data.read),
        ("rows", rows_text(result.split, result.data)),
        ("baselines", ", ".join(f"{name} R² {r2_text(each.r2)}" for name, each in result.baselines.items())),
        ("published", f"R² {published.r2}{_note(published.note)}" if published else None),
        ("time", f"{result.seconds:.1f} s, {STOPS[result.stopped]}"),
    ]


def reference_facts(reference: Reference) -> Facts:
    same = "the same function as the formula found" if reference.same_function else "not the function found"
    return [("fitted", reference.formula), ("held-out R²", r2_text(reference.r2)), ("it is", same)]


def dynamics_facts(dynamics: Dynamics) -> Facts:
    gains = [(f"steady-state gain from {name}", _gain_text(gain)) for name, gain in dynamics.gains.items()]
    decays = dynamics.time_constants or [TimeConstant(value=each) for each in dynamics.time_constants_seconds]
    constants = ", ".join(map(_decay_text, decays))
    return [("step", _duration(dynamics.step_seconds)), *gains, ("time constants", constants)]


def _gain_text(gain: Gain) -> str:
    if gain.stderr is None:
        return "not determined"
    text = f"{rounded(gain.value, 5)} ± {rounded(gain.stderr, 2)} {gain.unit or ''}".rstrip()
    return text if gain.low is None else f"{text} (95 %: {rounded(gain.low, 5)} to {rounded(gain.high, 5)})"


def _decay_text(decay: TimeConstant) -> str:
    if decay.low is None:
        return _duration(decay.value)
    upper = "or more" if decay.high is None else f"to {_duration(decay.high)}"
    return f"{_duration(decay.value)} (95 %: {_duration(decay.low)} {upper})"


def kan_facts(kan: KanSummary) -> Facts:
    return [("held-out R²", r2_text(kan.r2)), ("read as", kan.formula), *(("found", each) for each in kan.findings)]


def _names(header: str, symbol: str) -> bool:
    """Whether `header` is only `symbol`, with or without a unit."""
    return header.startswith(symbol) and header.removeprefix(symbol).lstrip()[:1] in ("", "[", "(")


def _note(note: str) -> str:
    return f" ({note})" if note else ""


def _duration(seconds: float | None) -> str:
    return "one row" if seconds is None else duration_text(seconds)
