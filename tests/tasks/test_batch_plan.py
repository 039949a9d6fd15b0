import pytest

from kanphys.errors import InputError
from kanphys.search.options import FitOptions
from kanphys.tasks.batch.job import read_job
from kanphys.tasks.batch.plan import plan
from kanphys.tasks.solve.job import load_problem


def test_sweeps_multiply_and_tell_options_from_parameters():
    runs = plan(["case2"], FitOptions(seed=4), {"alpha": ["1e-6", "2e-6"], "test-fraction": ["0.1"]}, seeds=2)
    assert [run.stem for run in runs] == [
        "case2.alpha=1e-6.test-fraction=0.1",
        "case2.alpha=1e-6.test-fraction=0.1.seed5",
        "case2.alpha=2e-6.test-fraction=0.1",
        "case2.alpha=2e-6.test-fraction=0.1.seed5",
    ]
    assert (runs[3].overrides, runs[3].settings) == ({"seed": 5, "test_fraction": 0.1}, {"alpha": "2e-6"})


def test_a_sweep_reaches_the_parameters_of_a_pde_problem():
    name = next(iter(load_problem("black-scholes")[1].parameters))
    runs = plan(["black-scholes"], FitOptions(seed=3), {name: ["0.25", "0.5"]})
    jobs = [read_job(run, threads=1) for run in runs]
    assert [(job.work.args[2].parameters[name], job.work.args[3].seed) for job in jobs] == [(0.25, 3), (0.5, 3)]
    assert jobs[0].fingerprint != jobs[1].fingerprint


def test_tables_of_one_name_get_files_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["a/wall.csv", "b/wall.csv", "b/wall.xlsx", "b/x y.csv", "b/x_y.csv", "b/[1].csv"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    runs = plan(["*/*", "./a/wall.csv", "b/[1].csv", "case3*"], FitOptions())
    assert [run.stem for run in runs] == ["a_wall.csv", "1", "b_wall.csv", "wall.xlsx", "x_y", "x_y~2", "case3star"]


@pytest.mark.parametrize(
    ("sources", "sweep", "seeds", "message"),
    [
        (["nothing/*.csv"], {}, 1, "no file matches"),
        (["case1"], {"population": ["1"]}, 1, "--sweep population"),
        (["case1"], {"seed": ["1"]}, 1, "--seeds"),
        (["case1"], {}, 10**9, "100,000 runs"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(sources, sweep, seeds, message):
    with pytest.raises(InputError, match=message):
        plan(sources, FitOptions(), sweep, seeds)
