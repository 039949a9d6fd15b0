import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import LocalCluster

from kanphys.cli.main import run

TABLES = 5
BATCH = ["batch", "tables/*.csv", "--target", "y", "--model", "a*x + b", "-o", "out"]
KANPHYS = [sys.executable, "-m", "kanphys"]


def write_table(path, slope):
    x = np.linspace(0, 1, 40)
    y = slope * x + 1 + 0.01 * np.random.default_rng(0).standard_normal(40)
    np.savetxt(path, np.c_[x, y], delimiter=",", header="x,y", comments="")


def results(folder="out"):
    """All that a result says but how long it took."""
    files = {path.name: json.loads(path.read_bytes()) for path in Path(folder).glob("*.json")}
    return {name: content | {"seconds": 0} for name, content in files.items()}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return value


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("undisturbed")):
        Path("tables").mkdir()
        for index in range(TABLES):
            write_table(f"tables/t{index}.csv", slope=index + 1)
        assert run([*BATCH, "--jobs", "2"]) == 0
        return Path.cwd()


@pytest.fixture(autouse=True)
def workplace(undisturbed, tmp_path, monkeypatch):
    shutil.copytree(undisturbed / "tables", tmp_path / "tables")
    monkeypatch.chdir(tmp_path)


def summary(arguments, capsys, code=0):
    capsys.readouterr()
    assert run([*arguments, "--json"]) == code
    return json.loads(capsys.readouterr().out)


def test_each_table_has_its_result_and_its_row_in_the_report(undisturbed):
    found = results(undisturbed / "out")
    slopes = [found[f"t{index}.json"]["constants"][0]["value"] for index in range(TABLES)]
    assert slopes == pytest.approx(range(1, TABLES + 1), abs=0.03)
    assert (undisturbed / "out/report.html").read_text(encoding="utf-8").count('href="#result-') == TABLES


def test_a_second_run_does_only_what_is_missing_or_changed_and_goes_on_past_a_failure(undisturbed, capsys):
    shutil.copytree(undisturbed / "out", "out")
    write_table("tables/t0.csv", slope=9)
    Path("out/t1.json").write_bytes(Path("out/t1.json").read_bytes()[:500])
    Path("tables/t2.csv").touch()
    Path("tables/bad.csv").write_text("x,z\n1,2\n3,4\n")
    report = summary([*BATCH, "--jobs", "1"], capsys, code=1)
    assert [row["status"] for row in report["results"]] == ["done", "done", "kept", "kept", "kept"]
    assert [(each["case"], 'no column "y"' in each["error"]) for each in report["failed"]] == [("bad", True)]
    assert "no column" in Path("out/report.html").read_text(encoding="utf-8")
    assert results()["t1.json"] == results(undisturbed / "out")["t1.json"]


def test_a_sweep_changes_the_data_and_seeds_are_compared(capsys):
    command = ["batch", "case1", "--model", "a*x + b", "--sweep", "noise=0,0.01", "--seeds", "2", "--jobs", "1"]
    report = summary([*command, "-o", "out"], capsys)
    assert [row["r2"] > 1 - 1e-8 for row in report["results"]] == [True, True, False, False]
    assert [(each["same"], each["seeds"]) for each in report["agreement"]] == [(2, 2), (2, 2)]
    again = summary([*command, "-o", "out", "--test-fraction", "0.3"], capsys)
    assert {row["status"] for row in again["results"]} == {"done"}


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_killed_batch_loses_nothing_and_ends_as_an_undisturbed_one(name, undisturbed, capsys):
    # The worker is frozen once a result is there, so that the batch cannot finish before the signal.
    with subprocess.Popen([*KANPHYS, *BATCH, "--jobs", "1"], stdout=subprocess.DEVNULL) as batch:
        wait_until(lambda: list(Path("out").glob("*.json")))
        workers = psutil.Process(batch.pid).children()
        for worker in workers:
            worker.suspend()
        batch.send_signal(getattr(signal, name))
    for worker in filter(psutil.Process.is_running, workers):
        worker.resume()
    assert batch.returncode == {"SIGKILL": -9, "SIGINT": 130}[name]
    wait_until(lambda: all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in workers))
    finished = len(results())
    statuses = [row["status"] for row in summary([*BATCH, "--jobs", "1"], capsys)["results"]]
    assert 0 < statuses.count("kept") == finished < TABLES
    assert results() == results(undisturbed / "out")


def test_a_cluster_without_the_files_loses_a_worker_and_ends_as_an_undisturbed_batch(undisturbed, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        address = cluster.scheduler_address
        options = ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]

        def start_worker():
            return subprocess.Popen([sys.executable, "-m", "dask", "worker", address, *options], cwd="elsewhere")

        processes = [start_worker(), batch := subprocess.Popen([*KANPHYS, *BATCH, "--scheduler", address])]
        try:
            wait_until(lambda: results() and any(each.processing for each in [*cluster.scheduler.workers.values()]))
            processes[0].kill()
            assert len(results()) < TABLES
            processes.append(start_worker())
            assert batch.wait(timeout=120) == 0
        finally:
            for process in processes:
                process.kill()
                process.wait()
    assert results() == results(undisturbed / "out")


@pytest.mark.parametrize("content", ['{"sensor": "A7"}', "{}", '{"a": 1}\n{"a": 2}\n', '{"format": 1, "kind": "fit"}'])
def test_a_foreign_json_file_is_not_overwritten(content, capsys):
    write_table("wall.csv", slope=1)
    Path("wall.json").write_text(content)
    assert run(["batch", "wall.csv", "--model", "a*x + b", "-o", "."]) == 1
    assert Path("wall.json").read_text() == content
    assert "would be overwritten" in capsys.readouterr().err


def test_another_tables_result_of_the_same_name_is_replaced_only_by_force(undisturbed):
    shutil.copytree(undisturbed / "out", "out")
    write_table("t0.csv", slope=7)
    other = [BATCH[0], "t0.csv", *BATCH[2:]]
    assert run(other) == 1
    assert results() == results(undisturbed / "out")
    assert run([*other, "--force"]) == 0
    assert results()["t0.json"]["constants"][0]["value"] == pytest.approx(7, abs=0.03)


def test_a_page_that_no_batch_wrote_is_replaced_only_by_force(undisturbed, capsys):
    shutil.copytree(undisturbed / "out", "out")
    Path("out/report.html").write_text("<p>My thesis</p>")
    assert run(BATCH) == 2
    assert "--force" in capsys.readouterr().err
    assert Path("out/report.html").read_text() == "<p>My thesis</p>"
    assert run([*BATCH, "--force"]) == run(BATCH) == 0


def test_a_case_file_for_identify_runs_that_command_and_lends_its_reading_options(capsys):
    hours = np.arange(60.0)
    np.savetxt("log.csv", np.c_[hours, 20 * np.exp(-hours / 25)], delimiter=",", header="t,T", comments="")
    settings = 'states = ["T"]\nmodel = ["T_t = -T/tau"]\ntime = "t"\nunits = { t = "h", T = "K" }'
    Path("room.toml").write_text(f'table = "log.csv"\n[identify]\n{settings}\n')
    (row,) = summary(["batch", "room.toml", "--jobs", "1", "--engine", "gp", "-o", "out"], capsys)["results"]
    (tau,) = results()["room.json"]["constants"]
    assert (row["formula"][:5], tau["value"], tau["unit"]) == ("T_t =", pytest.approx(25, rel=1e-3), "h")
    assert summary(["inspect", "room.toml"], capsys)["columns"][0]["unit"] == "h"
