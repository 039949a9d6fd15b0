"""A case, problem or result file with any one field changed gives a result or a message."""

import json
import tomllib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mutations import mutants, toml

import kanphys
from kanphys import InputError
from kanphys.pde.checks import check_problem
from kanphys.pde.reading import read_problem
from kanphys.report.exports import export_text
from kanphys.report.identify_exports import equations_text
from kanphys.report.render import render
from kanphys.search.options import FitOptions
from kanphys.tables.prepare import prepare
from kanphys.tables.read import from_frame
from kanphys.tasks import store
from kanphys.tasks.batch.plan import plan
from kanphys.tasks.cases.files import builtin_cases
from kanphys.tasks.cases.source import load_source
from kanphys.tasks.export import SUFFIXES
from kanphys.tasks.solve.job import load_problem

SAVED = Path(__file__).parents[1] / "tasks" / "saved"
OWN_CASE = {
    "table": str(SAVED / "fit-dynamic.csv"),
    "fit": {
        "target": "predicted",
        "inputs": ["Te", "f"],
        "features": ["f=g(Te)"],
        "define": ["g(a)=a**2"],
        "where": "Te > -9",
        "units": {"Te": "degC"},
        "time": "time",
        "step": "1h",
        "test_fraction": 0.2,
        "seed": 1,
        "model": "a*f",
        "start": {"a": 1},
        "bounds": {"a": [0, 2]},
    },
}
BRIDGE = {
    "unknown": "T",
    "equation": "c*T_t = div(k*grad(T))",
    "domain": {"t": [0, 2]},
    "regions": [{"x": [0, 0.1], "k": 0.5, "c": 1}, {"name": "wool", "x": [0.1, 0.2], "k": "wool", "c": 2}],
    "parameters": {"wool": {"range": [0.1, 0.2]}},
    "tables": {
        "air": {"of": "t", "points": [0, 1, 2], "values": [0, 5, 3]},
        "room": {"file": "room.csv", "of": "t", "column": "Ti"},
    },
    "conditions": [
        {"at": "t = 0", "equation": "T = 0"},
        {"at": "x = 0", "equation": "T = air(t)"},
        {"name": "inside", "at": "x = 0.2", "equation": "k*T_n = 8*(room(t) - T)"},
    ],
}
seeded = settings(max_examples=60, derandomize=True, deadline=None)


def builtin(name):
    return tomllib.loads(builtin_cases()[name].read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "room.csv").write_text("t,Ti\n0,0\n1,2\n2,1\n")
    return folder / "changed.toml"


def read_as_case(file, document):
    file.write_text(toml(document), encoding="utf-8")
    source = load_source(file)
    return prepare(source.table, source.options)


def read_as_problem(file, document):
    file.write_text(toml(document), encoding="utf-8")
    problem = read_problem(load_problem(str(file))[1])
    check_problem(problem, measured=False)
    return problem


def test_the_files_are_good_before_they_are_changed(file):
    assert [read_as_case(file, each).rows for each in (builtin("case1"), OWN_CASE)] == [100, 30]
    assert [len(read_as_problem(file, builtin(name)).axes) for name in ("burgers", "case2")] == [2, 2]
    assert len(read_as_problem(file, BRIDGE).axes) == 2


@seeded
@given(document=mutants(builtin("case1")) | mutants(OWN_CASE))
def test_a_changed_case_gives_finite_data_or_a_message(file, document):
    with suppress(InputError):
        dataset = read_as_case(file, document)
        assert np.isfinite(dataset.values[dataset.target]).all()


@settings(seeded, max_examples=120)
@given(document=st.one_of(*map(mutants, (builtin("burgers"), builtin("case2"), builtin("iso10211-2"), BRIDGE))))
def test_a_changed_problem_has_a_domain_or_gives_a_message(file, document):
    with suppress(InputError):
        assert all(axis.low < axis.high for axis in read_as_problem(file, document).axes)


@seeded
@given(document=mutants(builtin("cavity-wall")))
def test_a_changed_wall_has_a_u_value_or_gives_a_message(file, document):
    file.write_text(toml(document), encoding="utf-8")
    with suppress(InputError):
        assert 0 < kanphys.wall(file).u_value < np.inf


def use_result(document, path):
    result = store.from_json(json.dumps(document), path.name)
    assert render([result], ".md").encode().startswith(b"#")
    assert b"\\end{document}" in render([result], ".tex").encode()
    if (rows := path.with_suffix(".csv")).exists():
        table = from_frame(pd.read_csv(rows).iloc[:, :-4])
        assert len(result.prediction(table).columns()["predicted"]) == table.rows
    if export := {"fit": export_text, "identify": equations_text}.get(result.kind):
        for language in SUFFIXES:
            with suppress(InputError):
                assert export([result], language, None, "equation").encode()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("path", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
def test_a_changed_result_is_used_or_refused(path):
    use_result(json.loads(path.read_bytes()), path)

    @settings(seeded, max_examples=30)
    @given(mutants(json.loads(path.read_bytes())))
    def check(document):
        with suppress(InputError):
            use_result(document, path)

    check()


WORDS = st.sampled_from(["case1", "CASE1.csv", "a/case1.csv", "..", "", "~", "nul", "1", "gp"]) | st.text(max_size=200)


@seeded
@given(
    sources=st.lists(WORDS.filter(lambda word: not set(word) & set("*?[")), max_size=4),
    sweep=st.dictionaries(st.sampled_from(["engine", "lags", "seed", "with"]) | WORDS, st.lists(WORDS), max_size=2),
    seeds=st.sampled_from([1, 3, 10**12]),
)
def test_each_run_of_any_batch_has_a_plain_file_name_of_its_own(sources, sweep, seeds):
    with suppress(InputError):
        stems = [run.stem for run in plan(sources, FitOptions(), sweep, seeds)]
        assert len({stem.casefold() for stem in stems}) == len(stems)
        assert all(Path(stem).name == stem and len(stem.encode()) < 250 for stem in stems)


def test_a_result_that_cannot_be_plotted_says_so():
    result = store.load(SAVED / "fit-static.json").model_copy(update={"chosen": 99})
    with pytest.raises(kanphys.WorkError, match="cannot plot"):
        render([result], ".svg")
