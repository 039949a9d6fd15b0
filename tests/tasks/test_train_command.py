import io
import json

import numpy as np
import pandas as pd
import pytest

import kanphys
from kanphys.cli.main import run


def readings(low, high, rows=150, seed=0):
    random = np.random.default_rng(seed)
    outside, wind = random.uniform(low, high, rows), random.uniform(0, 8, rows)
    flow = (20 - outside) * (1 + 0.3 * np.sqrt(wind + 1)) + random.normal(0, 0.1, rows)
    return pd.DataFrame({"Te [degC]": outside, "v [m/s]": wind, "q [W/m^2]": flow})


@pytest.fixture(scope="module")
def model():
    return kanphys.train(readings(-10, 0), "q")


def test_a_saved_model_predicts_and_learns_a_table_in_other_units(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    winter, spring = readings(-10, 0), readings(0, 15, seed=1)
    winter.to_csv("winter.csv", index=False)
    spring.assign(**{"Te [degF]": 32 + 1.8 * spring["Te [degC]"]}).iloc[:, :0:-1].to_csv("spring.csv", index=False)
    pd.concat([winter, spring]).to_csv("both.csv", index=False)
    assert run(["train", "winter.csv", "--target", "q", "-o", "first.json", "-o", "first.html"]) == 0
    capsys.readouterr()
    assert run(["train", "spring.csv", "--update", "first.json", "-o", "second.json", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["kind"], result["updates"], result["memory"]["rows"]) == ("train", 1, 120 + 150)
    assert result["r2"] > max(0.999, result["r2_before"])

    assert run(["predict", "second.json", "both.csv"]) == 0
    rows = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert np.std(rows["predicted"] - rows["q [W/m^2]"]) < 0.15
    assert 0.88 < rows["q [W/m^2]"].between(rows["low"], rows["high"]).mean() < 1
    assert run(["train", "spring.csv", "--update", "first.json", "-o", "first.json"]) == 2


def test_the_file_holds_the_model_exactly_and_not_the_rows(model, tmp_path):
    model.save(tmp_path / "model.json")
    table = readings(-10, 0)
    assert kanphys.load(tmp_path / "model.json").predict(table).equals(model.predict(table))
    text = (tmp_path / "model.json").read_text()
    assert not any(f"{value:.9f}"[:-1] in text for value in table["q [W/m^2]"])


def test_held_out_rows_choose_nothing_unless_refit_asks():
    table = readings(-10, 0)
    spoiled = table.assign(**{"q [W/m^2]": np.where(table.index < 120, table["q [W/m^2]"], 0)})
    clean, other, refitted = (
        kanphys.train(each, "q", split="time", refit=refit)
        for each, refit in ((table, False), (spoiled, False), (table, True))
    )
    assert (clean.network, clean.band) == (other.network, other.band)
    assert (refitted.r2, refitted.memory.rows) == (clean.r2, 150)


def test_rows_beyond_the_range_or_without_an_input_are_marked(model):
    rows = model.predict({"Te [degC]": [-5, 30, np.nan], "v [m/s]": [3, 3, 3]})
    assert rows["outside"].tolist() == [False, True, False]
    assert rows["predicted"].tolist() == pytest.approx([40, -16, np.nan], abs=5, nan_ok=True)


def test_a_lagged_feature_does_not_reach_across_a_gap():
    random = np.random.default_rng(0)
    x = random.normal(size=201)
    table = pd.DataFrame({"t [h]": np.arange(200.0), "x": x[1:], "y": 2 * x[:-1]}).drop(range(50, 60))
    model = kanphys.train(table, "y", inputs="x,before", features="before=lag(x, 1)")
    assert model.r2 > 0.999
    assert np.flatnonzero(model.predict(table)["predicted"].isna()).tolist() == [0, 50]


def test_a_single_new_row_is_learned(model):
    assert model.update(readings(-10, 0, rows=1, seed=2)).memory.rows == model.memory.rows + 1


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (readings(0, 1), {"inputs": "Te"}, "keeps the model's columns"),
        (readings(0, 1), {"target": "v"}, "Leave out --target"),
        (readings(0, 1).iloc[:, 1:], {}, 'no column "Te"'),
    ],
)
def test_an_update_keeps_the_models_columns(model, table, options, message):
    with pytest.raises(kanphys.InputError, match=message):
        model.update(table, **options)


@pytest.mark.parametrize("gram", ["", "AAAA", "not base64!"])
def test_a_damaged_memory_is_named(model, gram, tmp_path):
    fields = json.loads(model.model_dump_json())
    fields["memory"]["products"][0][0]["gram"] = gram
    (tmp_path / "model.json").write_text(json.dumps(fields))
    with pytest.raises(kanphys.InputError, match="damaged"):
        kanphys.load(tmp_path / "model.json").update(readings(0, 1))


def log(days):
    random = np.random.default_rng(0)
    time = pd.date_range("2024-01-01", periods=24 * days, freq="h")
    outside, noise = random.normal(size=(len(time), 2)).T
    return pd.DataFrame({"time": time, "Te": outside, "P": 3 * (time.hour > 11) - 2 * outside + 0.1 * noise})


@pytest.fixture(scope="module")
def dated():
    return kanphys.train(log(4), "P", test_fraction=0)


def test_keeping_no_rows_back_gives_the_kind_of_model_that_was_tested(dated):
    assert kanphys.train(log(5), "P").network == dated.network


def test_an_update_holds_out_the_latest_rows_whatever_the_last_table_allowed(dated):
    later = log(6)[96:]
    in_order, shuffled = (
        dated.update(rows, test_fraction=0.2) for rows in (later, later.sample(frac=1, random_state=0))
    )
    assert (shuffled.split.method, shuffled.r2_before) == ("time", in_order.r2_before)


def test_a_log_that_has_grown_teaches_only_its_new_rows(dated):
    grown = dated.update(log(5))
    assert grown.network == dated.update(log(5)[96:]).network
    assert grown.update(log(6)).memory.rows == 6 * 24
    assert kanphys.train(log(4), "P").update(log(5)).memory.rows == 5 * 24
    assert "count twice" in dated.update(log(4)).warnings[0]


def test_daily_means_are_not_mixed_into_a_model_of_hours(dated):
    with pytest.raises(kanphys.InputError, match="longer steps"):
        dated.update(log(8), resample="1d")


def test_a_model_of_working_days_marks_a_weekend_as_outside(dated):
    friday, saturday = dated.predict({"time": ["2024-01-05 12:00", "2024-01-06 12:00"], "Te": [0, 0]})["outside"]
    assert saturday and not friday


def test_a_case_updates_a_model():
    model = kanphys.train("case1", where="x < 0.12").update("case1", where="x > 0.12")
    assert model.memory.rows == 40 + 50
    assert model.predict({"x [m]": [0.06, 0.18]})["predicted"].tolist() == pytest.approx([25, 35], abs=0.1)


def test_a_date_in_parts_serves_as_whole_dates_do(dated):
    whole = log(4)
    time = whole["time"].dt
    parts = whole.drop(columns="time").assign(Year=time.year, Month=time.month, Day=time.day, Hour=time.hour)
    model = kanphys.train(parts, "P", test_fraction=0)
    assert model.inputs == ["hour", "Te", "weekend"]
    assert model.predict(parts).equals(dated.predict(whole))
