"""An option that is declared once works on the command line, in Python and in a case file."""

import inspect
import pickle

import click
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kanphys
from kanphys.cli.main import app, run
from kanphys.options import checked, declared, flag_of
from kanphys.search.options import FitOptions
from kanphys.tasks import command_named, help_texts

NAMES = st.from_regex(r"[A-Za-z]\w{0,5}", fullmatch=True)


def typed(*words):
    """The options of fit that these words give."""
    command = app.get_command(click.Context(app), "fit")
    command.execute = lambda given: checked(FitOptions, {key: given[key] for key in given if key != "data"}, typed=True)
    return command.invoke(command.make_context("fit", ["table.csv", *words]))


@pytest.mark.parametrize("name", help_texts())
def test_every_option_of_a_command_is_in_its_help_and_has_a_name_of_its_own(name, capsys):
    flags = [flag_of(model, key).split()[0] for model in command_named(name).models.values() for key in declared(model)]
    assert run([name, "--help"]) == 0
    words = set(capsys.readouterr().out.split())
    assert len(set(flags)) == len(flags)
    assert set(flags) <= words


def test_the_command_line_and_python_give_the_same_options():
    words = ["--inputs", "a,T (in, mean)", "--inputs", "b", "--bounds", "k=0:,c=-inf:1", "--known", "H=150+-1 m"]
    keywords = {"inputs": ["a", "T (in, mean)", "b"], "bounds": {"k": (0, None), "c": (None, 1)}, "refit": True}
    options = typed(*words, "--refit", "--sigma", "y=0.5")
    assert options == checked(FitOptions, {**keywords, "known": ["H=150+-1 m"], "sigma": {"y": 0.5}})
    assert options.model_fields_set == {*keywords, "known", "sigma"}


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.dictionaries(NAMES, st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_pairs_are_read_as_they_were_written(start):
    assert typed("--start", ", ".join(f"{name} = {value!r}" for name, value in start.items())).start == start


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fitt"], 'Did you mean "fit"?'),
        (["store"], "there is no command"),
        (["fit"], "Missing argument 'SOURCE'"),
        (["batch", "case1"], "Missing option '--output'"),
        (["fit", "case1", "--seed", "x"], "--seed: input should be a valid integer"),
        (["compare", "case1", "--models", "kan,svm"], "--models svm: input should be 'kan'"),
        (["train", "case1", "--sigma", "T=1"], "No such option"),
    ],
)
def test_a_slip_gets_one_line(arguments, message, capsys):
    assert run(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_python_refuses_an_option_that_the_command_lacks():
    with pytest.raises(kanphys.InputError, match='there is no option "sigma"'):
        kanphys.train("case1", sigma={"T": 1})


def test_a_python_function_has_a_signature_and_can_be_sent_to_another_process():
    assert str(inspect.signature(kanphys.compare)) == "(source, target=None, *, data=None, progress=None, **options)"
    assert pickle.loads(pickle.dumps(kanphys.fit)) is kanphys.fit


def test_every_public_name_loads():
    assert all(callable(getattr(kanphys, name)) for name in kanphys.__all__)
