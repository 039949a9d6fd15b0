"""`fit` and `predict` on data as they are measured: noise of every kind, few rows, groups, and known quantities."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import kanphys
from kanphys import InputError
from kanphys.formula.evaluate import evaluate
from kanphys.formula.parse import parse

QUICK = {"engine": "gp", "generations": 12, "threads": 1}


def by_name(constants):
    return {each.name: each for each in constants}


def holds(constant, value):
    return constant.low <= value <= constant.high


def pipe(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    table = {"Q": 10 ** rng.uniform(-4, -2, rows), "d": 10 ** rng.uniform(-2, -1, rows)}
    return table | {"dp": 800 * table["Q"] ** 1.75 / table["d"] ** 4.75 * (1 + 0.05 * rng.standard_normal(rows))}


def houses(exponents, seed=0):
    rng = np.random.default_rng(seed)
    flows = dict(zip("ABCDEF", rng.uniform(10, 60, 6), strict=True))
    rows = [
        (name, dp, flows[name] * dp**exponent * (1 + 0.01 * rng.standard_normal()))
        for name, exponent in zip(flows, exponents, strict=True)
        for dp in rng.uniform(10, 80, 12)
    ]
    return pd.DataFrame(rows, columns=["house", "dp [Pa]", "Q [m3/h]"]), flows


def borehole(k=2.2, seed=0):
    t = np.arange(36_000, 300_000, 600.0)
    rise = 48 * (0.1 + (np.log(4 * k / 2.3e6 * t / 0.0665**2) - 0.5772) / (4 * np.pi * k))
    noise = 0.01 * np.random.default_rng(seed).standard_normal(len(t))
    return {"t [s]": t, "Tf [degC]": 11.7 + rise + noise, "P [W]": np.full(len(t), 7200.0)}


def test_a_written_law_over_decades_gets_relative_noise_and_a_positive_band():
    result = kanphys.fit(pipe(), "dp", model="c*Q**a/d**b")
    found = by_name(result.constants)
    assert holds(found["a"], 1.75) and holds(found["b"], 4.75) and found["a"].stderr < 0.005
    assert (result.noise.kind, result.verdict) == ("relative", "good")
    assert result.noise.relative == pytest.approx(0.05, rel=0.15)
    fresh = pipe(2000, seed=1)
    band = result.predict(fresh)
    assert band["low"].min() > 0
    assert np.mean((band["low"] <= fresh["dp"]) & (fresh["dp"] <= band["high"])) == pytest.approx(0.95, abs=0.025)


def test_a_searched_law_over_decades_is_found_under_relative_noise():
    rng = np.random.default_rng(0)
    table = {
        name: 10 ** rng.uniform(*ends, 30) for name, ends in {"r": (9, 12), "m1": (24, 28), "m2": (22, 26)}.items()
    }
    table["F"] = 6.674e-11 * table["m1"] * table["m2"] / table["r"] ** 2 * (1 + 0.02 * rng.standard_normal(30))
    result = kanphys.fit(table, "F", **QUICK)
    assert (result.template, result.verdict) == ("c1*m1*m2/r**2", "good")
    assert holds(result.constants[0], 6.674e-11)


def test_a_formula_that_misses_the_small_rows_is_not_exact():
    x = np.geomspace(1e-4, 1e4, 100)
    assert kanphys.fit({"x": x, "y": x**2 + 1e-3}, "y", model="a*x**2").verdict != "exact"
    assert kanphys.fit({"x": x, "y": x**2 + 1e-3}, "y", model="a*x**2 + b").verdict == "exact"


def test_two_settings_of_an_input_cannot_test_a_form():
    x = np.tile([1.0, 3.0], 30)
    result = kanphys.fit({"x": x, "y": np.exp(x)}, "y", model="a + b*x")
    assert result.verdict == "approximate"
    assert any("only 2 distinct values" in warning for warning in result.warnings)


def test_a_meters_peaks_are_kept_so_its_total_is_right():
    rng = np.random.default_rng(0)
    T = rng.uniform(-5, 15, 3000)
    table = {"T": T, "E": (20 - T) * rng.lognormal(0, 0.8, 3000)}
    result = kanphys.fit(table, "E", test_fraction=0, **QUICK)
    band = result.predict(table)
    assert result.noise.skewed and result.data.outliers == 0
    assert band["predicted"].sum() == pytest.approx(table["E"].sum(), rel=2e-3)
    assert band["low"].min() > 0
    assert np.mean((band["low"] <= table["E"]) & (table["E"] <= band["high"])) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("sigma", ["0.1", "u", "100 mm"])
def test_a_stated_uncertainty_gives_the_textbook_standard_error(sigma):
    x = np.linspace(1, 2, 40)
    table = {"x": x, "u": np.full(40, 0.1), "y [m]": 2 * x + 0.03 * np.random.default_rng(0).standard_normal(40)}
    result = kanphys.fit(table, "y", model="b*x", sigma={"y": sigma}, test_fraction=0)
    assert result.noise.kind == "stated"
    assert result.constants[0].stderr == pytest.approx(0.1 / np.linalg.norm(x), rel=1e-6)


def test_rows_that_scatter_more_than_stated_widen_the_interval_and_lose_the_verdict():
    x = np.linspace(1, 2, 100)
    table = {"x": x, "y": 2 * x * (1 + 0.05 * np.random.default_rng(0).standard_normal(100))}
    result = kanphys.fit(table, "y", model="b*x", sigma={"y": "1%"}, test_fraction=0)
    assert (result.verdict, result.noise.excess) == ("approximate", pytest.approx(5, rel=0.2))
    assert result.constants[0].stderr == pytest.approx(2 * 0.05 / 10, rel=0.2)


@pytest.mark.parametrize(
    "sigma", [{"y": "0"}, {"y": "-1%"}, {"y": "1e308"}, {"y": "nothing"}, {"y": "1 kg"}, {"z": "1"}]
)
def test_a_bad_uncertainty_is_refused(sigma):
    with pytest.raises(InputError):
        kanphys.fit({"x": range(9), "z": range(9), "y [m]": range(9)}, "y", model="b*x", sigma=sigma)


def test_errors_in_an_input_no_longer_flatten_the_slope():
    def draw(seed):
        rng = np.random.default_rng(seed)
        true = rng.uniform(10, 20, 200)
        return {"dT": true + 0.9 * rng.standard_normal(200), "q": 0.8 * true + 0.3 * rng.standard_normal(200)}

    assert kanphys.fit(draw(0), "q", model="a + b*dT").constants[1].high < 0.8
    slopes = [kanphys.fit(draw(seed), "q", model="a + b*dT", sigma={"dT": 0.9}).constants[1] for seed in range(20)]
    assert sum(holds(slope, 0.8) for slope in slopes) >= 17
    assert kanphys.fit(draw(0), "q", sigma={"dT": 0.9}, **QUICK).template == "c1*dT"


def test_an_input_that_moves_with_another_is_named():
    rng = np.random.default_rng(0)
    Te, Ti = rng.uniform(-5, 15, 200), rng.uniform(19, 23, 200)
    Tg = 8 + 0.5 * Te + 0.05 * rng.standard_normal(200)
    result = kanphys.fit(
        {"Te": Te, "Tg": Tg, "Ti": Ti, "q": 2 * (Ti - Te) + 0.5 * Tg + rng.standard_normal(200)}, "q", **QUICK
    )
    assert result.confounded in ({"Tg": ["Te"]}, {"Te": ["Tg"]})


def test_twelve_bills_give_their_law_by_cross_validation():
    rng = np.random.default_rng(0)
    table = {"HDD": rng.uniform(0, 1000, 12), "days": rng.integers(5, 30, 12)}
    table["E"] = 320_000 + 60 * table["HDD"] + 3300 * table["days"] + 5000 * rng.standard_normal(12)
    result = kanphys.fit(table, "E", **QUICK)
    assert (result.split.method, result.split.train_rows, result.verdict) == ("cross-validation", 12, "good")
    columns = np.column_stack([np.ones(12), table["HDD"], table["days"]])
    unseen = [
        columns[row] @ np.linalg.lstsq(np.delete(columns, row, 0), np.delete(table["E"], row))[0] for row in range(12)
    ]
    assert result.r2 == pytest.approx(1 - np.mean((unseen - table["E"]) ** 2) / np.var(table["E"]), abs=1e-3)
    train = result.metrics.train
    assert train.cv_rmse == pytest.approx(train.rmse * np.sqrt(12 / 9) / np.mean(table["E"]))


def test_seven_blower_door_points_give_a_power_law_and_noise_gives_none():
    rng = np.random.default_rng(0)
    dp = np.linspace(10, 70, 7)
    result = kanphys.fit({"dp": dp, "Q": 40 * dp**0.65 * (1 + 0.01 * rng.standard_normal(7))}, "Q", **QUICK)
    assert evaluate(parse(result.formula), {"dp": 4}) == pytest.approx(40 * 4**0.65, rel=0.05)
    assert kanphys.fit({"dp": dp, "Q": rng.standard_normal(7)}, "Q", **QUICK).verdict == "no-law"


def test_rivals_widen_the_band_beyond_the_data():
    rng = np.random.default_rng(0)
    x = np.linspace(2, 3, 20)
    result = kanphys.fit({"x": x, "y": x**1.5 + 0.05 * rng.standard_normal(20)}, "y", **QUICK)
    assert result.rivals and 0 < sum(rival.weight for rival in result.rivals) < 1
    far = {"x": np.array([6.0])}
    band = result.predict(far)
    assert all(band["low"][0] < evaluate(rival.tree(), far)[0] < band["high"][0] for rival in result.rivals)


@pytest.mark.parametrize("model", [None, "C*dp**n"])
def test_each_group_gets_its_own_constants(model, tmp_path):
    exponents = np.linspace(0.55, 0.75, 6)
    table, flows = houses(exponents)
    result = kanphys.fit(table, "Q", per="house", model=model, **({} if model else QUICK))
    assert (result.complexity, result.split.method, result.verdict) == (5, "within-groups", "good")
    found = np.array([[each.value for each in result.groups[name].constants] for name in flows])
    assert found == pytest.approx(np.column_stack([list(flows.values()), exponents]), rel=0.1)
    result.save(tmp_path / "law.json")
    new = pd.DataFrame({"house": ["F", "A", "Z"], "dp [Pa]": 50.0})
    band = kanphys.load(tmp_path / "law.json").predict(new)
    assert band["predicted"][:2].tolist() == pytest.approx([flows["F"] * 50**0.75, flows["A"] * 50**0.55], rel=0.015)
    assert np.isnan(band["predicted"][2]) and band["outside"][2]


def test_groups_share_the_constants_that_do_not_differ_and_derive_from_their_own():
    table, flows = houses([0.65] * 6)
    result = kanphys.fit(table, "Q", per="house", model="C*dp**n", derive=["Q50=C*50**n"])
    assert [each.name for each in result.constants] == ["n"] and holds(result.constants[0], 0.65)
    for name, flow in flows.items():
        (derived,) = result.groups[name].derived
        assert abs(derived.value - flow * 50**0.65) < 4 * derived.stderr < 0.02 * derived.value


def test_a_column_of_names_that_explains_the_scatter_is_pointed_out():
    result = kanphys.fit(houses([0.65] * 6)[0], "Q", model="C*dp**n")
    assert result.noise.group == "house"
    assert any("--per" in warning for warning in result.warnings)


def test_a_conductivity_is_derived_with_its_unit_and_the_depths_uncertainty():
    result = kanphys.fit(borehole(), "Tf", model="a*log(t) + b", known=["H=150+-1.5 m"], derive=["k=P/(4*pi*H*a)"])
    (k,) = result.derived
    assert (k.unit, k.value) == ("W/(m*K)", pytest.approx(2.2, rel=0.002))
    assert k.stderr == pytest.approx(0.01 * 2.2, rel=0.05)


def test_known_quantities_give_a_models_constants_their_units_whatever_their_own():
    known = {"q": "48 W/m", "C": "2.3 MJ/(m3 K)", "r": "66.5 mm", "T0": "11.7 degC"}
    model = "T0 + q*(Rb + (log(4*k/C*t/r^2) - 0.5772)/(4*pi*k))"
    found = by_name(kanphys.fit(borehole(), "Tf", model=model, known=known).constants)
    assert (found["k"].unit, found["Rb"].unit) == ("W/(m*K)", "m*K/W")
    assert holds(found["k"], 2.2) and holds(found["Rb"], 0.1)


@pytest.mark.parametrize("derive", ["k", "k=P/Hh", "a=2*b", "k=lag(P, 1)"])
def test_a_bad_derivation_is_refused(derive):
    with pytest.raises(InputError, match="--derive"):
        kanphys.fit(borehole(), "Tf", model="a*log(t) + b", derive=[derive])


@pytest.mark.parametrize("typed", ["Tin", "t_in", "T_inn"])
def test_a_misspelt_column_does_not_become_a_constant(typed):
    table = {"T_in": np.linspace(18, 22, 40), "T_out": np.sin(np.arange(40)), "P": np.arange(40.0)}
    with pytest.raises(InputError, match='Did you mean "T_in"'):
        kanphys.fit(table, "P", model=f"H*({typed} - T_out)")


def test_a_superscript_does_not_become_part_of_a_constants_name():
    with pytest.raises(InputError, match=r"x\*\*2"):
        kanphys.fit({"x": range(9), "y": range(9)}, "y", model="a*x² + b*x")


def test_a_parabola_in_timestamps_keeps_its_fit_and_its_band():
    s = 1.7e9 + 60 * np.arange(200)
    y = 5 + 1e-3 * (s - s[0]) + 2e-8 * (s - s[0]) ** 2 + 0.05 * np.random.default_rng(0).standard_normal(200)
    result = kanphys.fit({"s": s, "y": y}, "y", model="a + b*s + c*s^2")
    band = result.predict({"s": s})
    assert result.r2 > 0.999
    assert (band["high"] - band["predicted"]).to_numpy() == pytest.approx(0.1, rel=0.2)


def test_a_target_made_of_lags_is_not_given_its_own_definition():
    t = 10.0 * np.arange(200)
    table = {"t [s]": t, "T": 20 + 280 * np.exp(-t / 600)}
    result = kanphys.fit(table, "rate", inputs=["T"], features=["rate=(T-lag(T,1))/10"], **QUICK)
    assert "lag" not in result.formula and result.verdict == "exact"


def test_a_savings_interval_holds_under_a_drift(tmp_path, capsys):
    def year(rng, share):
        T = 8 + 8 * np.cos(np.arange(365) / 58) + 3 * rng.standard_normal(365)
        drift = signal.lfilter([1], [1, -0.8], rng.standard_normal(400))[35:]
        return {"t [d]": np.arange(365.0), "T": T, "E": share * (60 - 2 * T) + drift}

    held = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        law, after = kanphys.fit(year(rng, 1), "E", model="a + b*T", test_fraction=0), year(rng, 0.9)
        totals = law.predict(after).attrs["totals"]
        held.append(totals["low"] <= 0.1 * np.sum(60 - 2 * after["T"]) <= totals["high"])
    assert sum(held) >= 36 and totals["high"] - totals["low"] < totals["difference"]

    from kanphys.cli.main import run

    law.save(tmp_path / "law.json")
    pd.DataFrame(after).to_csv(tmp_path / "after.csv", index=False)
    assert run(["predict", str(tmp_path / "law.json"), str(tmp_path / "after.csv"), "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["totals"] == pytest.approx(totals)
    assert "predicted minus measured" in printed.err


def peaky(rng, header):
    x = rng.uniform(0, 10, 365)
    return {
        "x": x,
        header: 50 + 5 * x + 2 * rng.standard_normal(365) + (rng.random(365) < 0.05) * rng.uniform(30, 100, 365),
    }


@pytest.mark.parametrize("header", ["y", "y [kWh]"])
@pytest.mark.parametrize(
    "options", [{"model": "a + b*x"}, {"refit": True, **QUICK, "generations": 2}], ids=["written", "searched"]
)
def test_rare_peaks_do_not_look_like_a_saving(header, options):
    rng = np.random.default_rng(0)
    law = kanphys.fit(peaky(rng, header), "y", **options)
    totals = law.predict(peaky(rng, header)).attrs["totals"]
    assert totals["low"] < 0 < totals["high"]
    assert law.noise.skewed == (header == "y [kWh]")


def test_a_summer_of_exact_zeros_does_not_hide_the_winters_noise():
    held = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        T = rng.uniform(-5, 30, 200)
        law = kanphys.fit(
            {"T": T, "P": np.where(T < 15, 100 * (15 - T) + 40 * rng.standard_normal(200), 0).clip(0)},
            "P",
            model="H*Max(Tb - T, 0)",
            start={"H": 90, "Tb": 14},
        )
        held.append(holds(law.constants[1], 15))
    assert sum(held) >= 17
    assert (law.noise.absolute, law.verdict) == (pytest.approx(40, rel=0.2), "good")


@pytest.mark.parametrize("rows", [10, 24, 100])
@pytest.mark.parametrize("options", [{"model": "a + b*x"}, {**QUICK, "generations": 2}], ids=["written", "searched"])
def test_one_gross_outlier_does_not_bend_a_line(rows, options):
    x = np.linspace(1, 10, rows)
    y = (3 + 2 * x + 0.2 * np.random.default_rng(0).standard_normal(rows)) * np.where(np.arange(rows) == 7, 10, 1)
    law = kanphys.fit({"x": x, "y": y}, "y", **options)
    assert evaluate(law.tree(), {"x": np.array([1, 10])}) == pytest.approx([5, 23], abs=0.4)
    assert law.verdict == "good" and any(": 8" in warning for warning in law.warnings)


@pytest.mark.parametrize("sigma", [{"dT": 1.2}, {"Te": 1.2}])
def test_errors_in_a_feature_or_in_its_columns_count(sigma):
    rng = np.random.default_rng(0)
    Ti, Te = rng.uniform(19, 21, 600), rng.uniform(0, 10, 600)
    table = {"Ti": Ti, "Te": Te + 1.2 * rng.standard_normal(600), "q": 0.8 * (Ti - Te) + 0.3 * rng.standard_normal(600)}
    law = kanphys.fit(table, "q", features=["dT=Ti-Te"], sigma=sigma, model="a + U*dT")
    assert law.constants[1].value == pytest.approx(0.8, abs=0.04)


def test_a_share_of_an_input_is_one_of_its_true_value():
    rng, x = np.random.default_rng(0), np.linspace(1, 20, 400)
    table = {"x": x * (1 + 0.1 * rng.standard_normal(400)), "y": 1 + 2 * x + 0.1 * rng.standard_normal(400)}
    law = kanphys.fit(table, "y", model="a + b*x", sigma={"x": "10%"})
    assert holds(law.constants[1], 2) and not law.noise.memory


@pytest.mark.parametrize(
    "options", [{"sigma": {"y": 0.1}}, {"sigma": {"y": "2%"}, "noise": "constant"}, {"sigma": {"x": "2%", "y": "2%"}}]
)
def test_exact_rows_through_the_origin_with_a_stated_noise_can_be_saved(options, tmp_path):
    law = kanphys.fit({"x": np.arange(20.0), "y": 2 * np.arange(20.0)}, "y", model="a*x", **options)
    law.save(tmp_path / "law.json")
    assert kanphys.load(tmp_path / "law.json").constants[0].stderr > 1e-3


def test_groups_have_their_own_noise_jumps_and_means():
    rng = np.random.default_rng(0)
    x, place, sigma = rng.uniform(0, 10, 240), np.repeat([3, 5, 7], 80), np.repeat([0.05, 0.05, 0.5], 80)
    table = {
        "h": np.repeat(list("abc"), 80),
        "V": 10 * place,
        "x": x,
        "y": x + 5 * (x > place) + sigma * rng.standard_normal(240),
    }
    law = kanphys.fit(table, "y", per="h", model="a*x + b*Heaviside(x - c)", derive=["share=c/V"])
    assert [group.derived[0].value for group in law.groups.values()] == pytest.approx([0.1] * 3, rel=0.1)
    assert [group.noise.absolute for group in law.groups.values()] == pytest.approx([0.05, 0.05, 0.5], rel=0.3)


def test_an_uncertainty_that_cannot_be_carried_is_refused():
    with pytest.raises(InputError, match='uncertainty of "A"'):
        kanphys.fit(pipe(), "q", known=["A=10+-2 m^2"], features=["q=dp/A"], model="c*Q")


def test_many_rows_of_twelve_shapes_do_not_earn_a_formula_that_memorises_them():
    rng = np.random.default_rng(0)
    shape = np.repeat(np.arange(12), 40)
    wall, roof, glazing = rng.uniform(250, 420, 12)[shape], rng.uniform(110, 220, 12)[shape], rng.uniform(0, 0.8, 480)
    load = 0.05 * wall * (1 + glazing) * (1 + 0.04 * rng.standard_normal(12)[shape]) + 0.1 * rng.standard_normal(480)
    law = kanphys.fit({"wall": wall, "roof": roof, "glazing": glazing, "load": load}, "load", **QUICK)
    assert law.variables() == ["wall", "glazing"] and len(law.constants) <= 3
    assert law.verdict == "approximate"


def test_a_table_with_no_short_law_and_coarse_inputs_still_gets_a_useful_formula():
    rng = np.random.default_rng(0)
    table = {name: rng.integers(1, 15, 600).astype(float) for name in "abc"}
    wobble = rng.standard_normal((3, 15))
    table["y"] = (
        8 * np.log(table["a"])
        + table["b"]
        + 2 * sum(wobble[at][table[name].astype(int)] for at, name in enumerate("abc"))
    )
    assert kanphys.fit(table, "y", **QUICK).r2 > 0.7


def test_a_few_rows_over_a_narrow_range_do_not_settle_a_form():
    x = np.linspace(10, 11, 15)
    law = kanphys.fit({"x": x, "y": 3 + 2 * x + 0.1 * np.random.default_rng(0).standard_normal(15)}, "y", **QUICK)
    assert law.verdict == "approximate" and any("see the rivals" in warning for warning in law.warnings)


def test_a_few_rows_that_meet_their_stated_uncertainty_are_good():
    x = np.linspace(10, 11, 15)
    table = {"x": x, "y": 3 + 2 * x + 0.1 * np.random.default_rng(0).standard_normal(15), "yerr": np.full(15, 0.1)}
    assert kanphys.fit(table, "y", **QUICK).verdict == "good"
