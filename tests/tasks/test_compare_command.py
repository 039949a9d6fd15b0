import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from sklearn.linear_model import LinearRegression

import kanphys
from kanphys.cli.main import run
from kanphys.tasks.compare.result import CompareOptions
from kanphys.tasks.compare.subject import load_subject, split_names, train_and_test
from kanphys.tasks.compare.trial import Trial, tasks_of

PUBLISHED = Path(__file__).parents[3] / "shared" / "data" / "roof_winter.csv"
QUICK = {"models": "linear", "seeds": 1}


def rooms(days=10, count=4):
    """Rooms that share their hours. The weather names the hour, and the flow is a secret of each hour."""
    random = np.random.default_rng(0)
    hours = pd.DataFrame({"time": pd.date_range("2024-03-04", periods=24 * days, freq="h")})
    hours["weather"], hours["secret"] = random.uniform(0, 1, (2, len(hours)))
    frame = pd.concat([hours.assign(room=f"room {each}", area=10.0 + each) for each in range(count)], ignore_index=True)
    return frame.assign(q=frame.pop("secret") + 0.01 * frame["area"])


def curve(count=200):
    x = np.random.default_rng(0).uniform(0, 3, count)
    return pd.DataFrame({"x [m]": x, "y [W]": np.exp(x)})


def figures(result):
    return result.frame().drop(columns=["seconds", "seconds_std"])


def test_the_command_runs_the_three_studies_and_writes_every_format(tmp_path, capsys):
    curve().to_csv(tmp_path / "curve.csv", index=False)
    outputs = [word for suffix in ("json", "csv", "png", "html", "tex") for word in ("-o", f"{tmp_path}/out.{suffix}")]
    options = ["--models", "mlp,linear", "--seeds", "2", "--jobs", "1", "--json"]
    assert run(["compare", str(tmp_path / "curve.csv"), *options, *outputs]) == 0
    result = json.loads(capsys.readouterr().out)
    rows = pd.DataFrame(result["rows"])
    assert {"study", "split", "model", "fraction", "r2", "r2_std", "seconds"} <= set(rows)
    assert set(rows.split) == {"random", "blocks"}
    assert rows.groupby("study").size().to_dict() == {"sparsity": 4 * 5, "continual": 4 * 4 * 9, "extremes": 4 * 3}
    assert result["runs"] == 2 * 4 * (5 + 4)
    assert rows.query("study == 'sparsity'").train_rows.unique().tolist() == [160, 80, 40, 16, 8]
    assert len(pd.read_csv(tmp_path / "out.csv")) == len(rows)
    assert kanphys.load(tmp_path / "out.json").frame().r2.tolist() == rows.r2.tolist()
    assert run(["report", str(tmp_path / "out.json")]) == 0
    assert "Continual learning: R² after task 3" in capsys.readouterr().out


def test_scores_are_those_of_a_plane_fitted_by_scikit_learn():
    frame = curve()
    rows = kanphys.compare(frame, split="time", fractions=1, **QUICK).frame()
    x, y = frame.to_numpy().T
    plane = LinearRegression().fit(x[:160, None], y[:160])
    missed = (y[160:] - plane.predict(x[160:, None]))[np.argsort(-y[160:])]
    assert rows.r2[0] == pytest.approx(plane.score(x[160:, None], y[160:]))
    assert rows.query("after == 3").r2_held_out.tolist() == pytest.approx([rows.r2[0]] * 3)
    peaks = rows.query("study == 'extremes'")
    assert peaks.underestimation.tolist() == pytest.approx([missed[:count].mean() for count in (10, 4, 2)])


def test_the_spread_is_that_of_the_seeds():
    options = {"study": "sparsity", "split": "random", "fractions": 0.5, "models": "linear"}
    alone = [kanphys.compare(curve(), seed=seed, seeds=1, **options).rows[0].r2 for seed in (4, 5, 6)]
    (row,) = kanphys.compare(curve(), seed=4, seeds=3, **options).rows
    assert (row.r2, row.r2_std, row.seeds) == pytest.approx((np.mean(alone), np.std(alone), 3))


def test_our_kan_beats_the_plane_and_keeps_its_first_task():
    rows = kanphys.compare(curve(), models="kan,linear", fractions=1, split="random", seeds=1).frame()
    assert rows.query("model == 'kan' and study != 'extremes'").r2.min() > 0.99 > rows.query("model == 'linear'").r2[1]


def test_it_says_when_the_random_split_flatters_and_only_then():
    options = {"study": "sparsity", "fractions": 1, "seeds": 1}
    result = kanphys.compare(rooms(4, 8), "q", inputs="weather,area", models="boosting", **options)
    assert result.flattered and "the random split flatters" in result.warnings[-1]
    assert not kanphys.compare(curve(1000), models="boosting", **options).flattered


def test_the_time_split_holds_out_whole_later_days():
    dataset = load_subject(rooms(days=13), CompareOptions(target="q", inputs="t,area")).dataset
    training, held_out = train_and_test(dataset, "time", 0.2, seed=0)
    assert (training.inputs[:, 0].max(), held_out.inputs[:, 0].min(), len(held_out)) == (239, 240, 4 * 72)


def test_a_date_in_parts_gives_the_time_split_and_the_parts_stay():
    frame = rooms()
    time = frame.pop("time").dt
    frame = frame.assign(Year=time.year, Month=time.month, Day=time.day, Hour=time.hour + 1)
    result = kanphys.compare(frame, "q", inputs="weather,Hour", where="Month == 3", fractions=1, **QUICK)
    assert result.data.held_out["time"] == "the last 2 days, 192 rows"
    assert not result.frame()["simulated"].any()


def test_a_model_that_fails_does_not_end_the_others(monkeypatch):
    monkeypatch.setattr("kanphys.predictor.baselines.Mlp.learn", lambda *_: 1 / 0)
    result = kanphys.compare(curve(), "y", models="mlp,linear", fractions=1, seeds=1)
    assert {row.model for row in result.rows} == {"linear"}
    assert "mlp failed: ZeroDivisionError" in result.warnings[0]


def test_a_group_is_held_out_whole_and_tasks_are_disjoint_training_rows():
    options = CompareOptions(target="q", inputs="t,area", group="room")
    dataset = load_subject(rooms(count=5), options).dataset
    training, held_out = train_and_test(dataset, "group", 0.2, seed=1)
    assert split_names(dataset, options) == ["random", "group"]
    assert len(set(held_out.inputs[:, 1])) == 1 and not set(held_out.inputs[:, 1]) & set(training.inputs[:, 1])
    tasks = tasks_of(Trial(("continual",), "group", "kan", 0.5, 0), training)
    learnt = {tuple(row) for task_rows in tasks for row in task_rows.inputs}
    assert [len(task_rows) for task_rows in tasks] == [160] * 3 and len(learnt) == 480
    assert learnt <= set(map(tuple, training.inputs))


def test_held_out_rows_choose_nothing():
    frame, options = curve(), {"study": "continual", "split": "time", "fractions": 1, "seeds": 1}
    spoilt = frame.copy()
    spoilt.iloc[160:, 1] *= -5
    clean, other = (kanphys.compare(each, models="mlp,boosting", **options).frame() for each in (frame, spoilt))
    assert clean.r2.tolist() == other.r2.tolist()
    assert (clean.r2_held_out > other.r2_held_out).all()


def test_processes_and_a_cluster_give_the_same_figures():
    options = {"models": "mlp,linear", "fractions": 0.25, "seeds": 2}
    alone = figures(kanphys.compare(curve(), **options))
    pd.testing.assert_frame_equal(figures(kanphys.compare(curve(), jobs=2, **options)), alone)
    with LocalCluster(n_workers=1, threads_per_worker=4, processes=False, dashboard_address=None) as cluster:
        spread = kanphys.compare(curve(), scheduler=cluster.scheduler_address, **options)
    pd.testing.assert_frame_equal(figures(spread), alone)


def test_ctrl_c_gives_the_rows_so_far(tmp_path):
    def interrupt(progress):
        if progress.best.startswith("3 of"):
            signal.raise_signal(signal.SIGINT)

    result = kanphys.compare(curve(), progress=interrupt, **QUICK)
    assert (result.stopped, result.runs, len(result.rows)) == ("interrupted", 3, 3)
    result.save(tmp_path / "part.html")


def test_a_time_limit_that_has_passed_gives_no_rows(tmp_path, capsys):
    assert run(["compare", "case1", "--time-limit", "0.01", "--jobs", "1", "-o", str(tmp_path / "none.json")]) == 0
    assert "still to do" in capsys.readouterr().err
    assert kanphys.load(tmp_path / "none.json").stopped == "time"


def test_fractions_with_too_few_rows_are_left_out_and_named():
    result = kanphys.compare(curve(30), study="sparsity", **QUICK)
    assert {row.fraction for row in result.rows} == {1, 0.5, 0.25}
    assert "sparsity at 10 %, sparsity at 5 %" in result.warnings[-1]


def test_a_seed_whose_groups_leave_too_few_rows_is_refused_before_any_training():
    frame = curve(40).assign(site=["large"] * 39 + ["small"])
    with pytest.raises(kanphys.InputError, match="training rows"):
        kanphys.compare(frame, group="site", seed=3, seeds=8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--models", "kan,forest"], "--models forest: "),
        (["--study", "sparse"], "'sparsity'"),
        (["--fractions", "50"], "less than or equal to 1"),
        (["--seeds", "0"], "--seeds"),
        (["--test-fraction", "0"], "cannot be 0"),
        (["--fractions", "0.01"], "fewer than 4"),
        (["--data", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_options_are_refused(options, message, capsys):
    assert run(["compare", "case1", *options]) == 2
    assert message in capsys.readouterr().err


def test_case_4_says_that_it_is_simulated():
    result = kanphys.compare("case4", study="sparsity", fractions=1, **QUICK)
    assert "simulated" in str(result) and "simulated" in result.data.description
    assert result.frame()["simulated"].all()
    assert result.data.held_out["time"] == "the last 3 days, 3,600 rows"


def test_a_file_in_the_published_layout_gets_its_calendar(tmp_path):
    day, hour = np.divmod(np.arange(312), 24)
    frame = pd.DataFrame({"Year": 1986, "Month": 1, "Day": day + 5, "Hour": hour + 1, "Temp": np.sin(hour)})
    frame["Winter Typical:Heat Flow"] = np.isin(day + 5, (7, 8, 14, 15)) + 0.0
    frame[frame.Hour < 24].to_csv(tmp_path / "roofs.csv", index=False)
    result = kanphys.compare("case4", data=tmp_path / "roofs.csv", inputs="Temp,hour,weekend", split="time", **QUICK)
    assert result.rows[0].r2 == pytest.approx(1) and not result.data.simulated


@pytest.mark.skipif(not PUBLISHED.exists(), reason="the published file is not here")
def test_boosting_on_the_published_file_is_flattered_by_the_random_split():
    result = kanphys.compare("case4", data=PUBLISHED, models="boosting", study="sparsity", fractions=0.25, seeds=1)
    at_random, later = result.rows
    assert at_random.r2 > 0.9 and later.r2 < 0.2 and result.flattered
    assert (len(result.data.inputs), result.data.held_out["time"]) == (7, "the last 3 days, 3,600 rows")
