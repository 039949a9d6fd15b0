"""What the terminal and the reports say about a fit."""

import math
from collections.abc import Sequence

from kanphys.dynamics.response import Dynamics, Gain, TimeConstant
from kanphys.estimate.noise import Noise
from kanphys.estimate.verdict import VERDICTS
from kanphys.formula.text import last_place, number_text, uncertain_digits, uncertain_text
from kanphys.formula.tree import symbol
from kanphys.formula.units import difference_unit
from kanphys.report.document import Cell, Math, Table, Unit
from kanphys.search.kan.picture import KanSummary
from kanphys.tables.time.timeline import duration_text
from kanphys.tasks.fit.law import Constant
from kanphys.tasks.fit.result import DataSummary, Fit, Reference, Scores, Split

# Labels with their texts. One without a text is not shown.
Facts = list[tuple[str, str | None]]

# Where an interval's ends differ by this ratio, the lower one would be lost at the last place of the upper one.
WIDE_INTERVAL = 4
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


def r2_header(split: Split) -> str:
    return "cross-validated R²" if split.method == "cross-validation" else "held-out R²"


def rounded(value: float | None, digits: int = 4) -> str:
    return "-" if value is None else number_text(float(f"{value:.{digits}g}"))


def constant_table(title: str, constants: Sequence[Constant]) -> Table:
    rows: list[list[Cell]] = [
        [Math(symbol(constant.name)), estimate_text(constant), _interval_text(constant), Unit(constant.unit or "")]
        for constant in constants
    ]
    headers = ("name", "value ± standard error", "95 % interval", "unit" * any(c.unit for c in constants))
    return Table(title, headers, rows, wide=3, numeric=(1, 2))


def estimate_text(constant: Constant) -> str:
    """The value with the digits that its standard error leaves it."""
    return uncertain_text(constant.value, constant.stderr) + " (not determined)" * (constant.stderr is None)


def _interval_text(constant: Constant) -> str:
    if constant.stderr is None or constant.low is None or constant.high is None:
        return ""
    return _range_text(constant.low, constant.high, constant.stderr)


def _range_text(low: float, high: float, stderr: float) -> str:
    """Both ends, to the last place that `stderr` leaves a value."""
    stderr = min(stderr, high / 2 - low / 2)
    _, error, power = uncertain_digits(max(abs(low), abs(high)), stderr)
    if not error:
        return f"{rounded(low, 10)} to {rounded(high, 10)}"
    if 0 < WIDE_INTERVAL * low < high:
        return f"{rounded(low, 2)} to {rounded(high, 2)}"
    places = power - last_place(stderr)
    ends = (f"{round(end / 10.0**power, places):z.{max(places, 0)}f}" for end in (low, high))
    return " to ".join(end + f"e{power}" * bool(power) for end in ends)


def score_facts(scores: Scores, split: Split, is_series: bool = False) -> Facts:
    def both(train: str, test: str) -> str:
        return f"{train} training" + (f", {test} {split.test_label}" if split.test_label else "")

    train, test = scores.train, scores.test
    facts: Facts = [
        ("R²", both(r2_text(train.r2), r2_text(test.r2))),
        ("RMSE", both(rounded(train.rmse, 3), rounded(test.rmse, 3))),
    ]
    if is_series:
        scatter, bias = (
            both(_percent(train.cv_rmse), _percent(test.cv_rmse)),
            both(_percent(train.nmbe), _percent(test.nmbe)),
        )
        facts.append(("of the mean", f"CV(RMSE) {scatter}; NMBE {bias}"))
    return facts


def noise_text(noise: Noise, unit: str | None) -> str:
    sizes = [f"{rounded(noise.absolute, 2)} {unit or ''}".rstrip()] * (noise.absolute > 0)
    sizes += [f"{rounded(100 * noise.relative, 2)} % of the value"] * (noise.relative > 0)
    traits = [f"{noise.kind}, {'about ' * (noise.kind == 'stated')}{' and '.join(sizes) or '0'}"]
    if noise.tails:
        traits.append(f"heavy tails (Student's t, {noise.tails:g} degrees of freedom)")
    if noise.skewed:
        traits.append("skewed, with its peaks kept")
    if noise.shared:
        how = (
            f'is shared within each "{noise.group}"'
            if noise.group
            else f"drifts over about {rounded(max(noise.memory, 1), 1)} rows"
        )
        traits.append(f"{100 * noise.shared:.0f} % of its variance {how}")
    return "; ".join(traits)


def rows_text(split: Split, data: DataSummary) -> str:
    rows = f"{split.train_rows:,} training"
    rows += f", {split.test_rows:,} held out ({split.method})" if split.test_rows else ""
    rows += f"; {data.missing:,} left out for missing values" if data.missing else ""
    return rows + (f"; {data.outliers:,} outlier{'s' * (data.outliers != 1)}" if data.outliers else "")


def fit_facts(result: Fit) -> Facts:
    used = {result.target, *result.variables()}
    renamed = [f'{s} is "{header}"' for s, header in result.symbols.items() if s in used and not _names(header, s)]
    published, unit = result.published, difference_unit(result.units.get(result.target))
    return [
        ("verdict", f"{result.verdict}: {VERDICTS[result.verdict]}"),
        *score_facts(result.metrics, result.split, result.recipe.time is not None),
        ("noise", noise_text(result.noise, unit) if result.noise and result.verdict != "exact" else None),
        ("size", f"complexity {result.complexity}, {result.terms} term{'s' * (result.terms != 1)}"),
        ("units", ", ".join(f"{s} [{result.units[s]}]" for s in result.variables() if result.units.get(s))),
        ("symbols", "; ".join(renamed)),
        ("read", result.data.read),
        ("rows", rows_text(result.split, result.data)),
        ("baselines", ", ".join(f"{name} R² {r2_text(baseline.r2)}" for name, baseline in result.baselines.items())),
        ("published", f"R² {published.r2}{_note(published.note)}" if published else None),
        ("time", f"{result.seconds:.1f} s, {STOPS[result.stopped]}"),
    ]


def reference_facts(reference: Reference, split: Split) -> Facts:
    same = "the same function as the formula found" if reference.same_function else "not the function found"
    return [(r2_header(split), r2_text(reference.r2)), ("it is", same)]


def dynamics_facts(dynamics: Dynamics) -> Facts:
    if dynamics.averaged:
        return [("holds for", f"each reading of {', '.join(dynamics.averaged)}; a row is the mean over its readings")]
    gains = [(f"steady-state gain from {name}", _gain_text(gain)) for name, gain in dynamics.gains.items()]
    decays = dynamics.time_constants or [TimeConstant(value=seconds) for seconds in dynamics.time_constants_seconds]
    constants = ", ".join(map(_decay_text, decays))
    return [("step", _duration(dynamics.step_seconds)), *gains, ("time constants", constants)]


def _gain_text(gain: Gain) -> str:
    if gain.value is None or gain.stderr is None:
        return "not determined"
    if (gain.low is None) != (gain.high is None):
        end = f"at least {rounded(gain.low, 3)}" if gain.high is None else f"at most {rounded(gain.high, 3)}"
        return f"{end} {gain.unit or ''}".rstrip()
    text = f"{uncertain_text(gain.value, gain.stderr)} {gain.unit or ''}".rstrip()
    if gain.low is None or gain.high is None:
        return text
    return f"{text} (95 %: {_range_text(gain.low, gain.high, gain.stderr)})"


def _decay_text(decay: TimeConstant) -> str:
    if decay.low is None:
        return _duration(decay.value)
    if decay.high is None:
        return f"at least {_duration(decay.low)}" if decay.low else "not determined"
    return f"{_duration(decay.value)} (95 %: {_duration(decay.low)} to {_duration(decay.high)})"


def kan_facts(kan: KanSummary) -> Facts:
    return [
        ("held-out R²", None if kan.r2 is None else r2_text(kan.r2)),
        ("read as", kan.formula),
        *(("found", finding) for finding in kan.findings),
    ]


def _names(header: str, symbol: str) -> bool:
    """Whether `header` is only `symbol`, with or without a unit."""
    return header.startswith(symbol) and header.removeprefix(symbol).lstrip()[:1] in ("", "[", "(")


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:z.{1 if abs(share) > 0.01 else 2}f} %"


def _note(note: str) -> str:
    return f" ({note})" if note else ""


def _duration(seconds: float | None) -> str:
    return "one row" if seconds is None else duration_text(seconds)
