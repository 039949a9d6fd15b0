"""An option with a slip in it gives a result that can be saved and shown, or a message."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kanphys
from kanphys import InputError, WorkError
from kanphys.report.render import render
from kanphys.tasks import store

HOURS = np.arange(36.0)
NOISE = np.random.default_rng(0).normal(0, 0.05, (2, 36))
LOG = pd.DataFrame(
    {
        "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(HOURS, "h"),
        "site": ["A", "B"] * 18,
        "x [m]": 1 + HOURS % 7,
        "y [degC]": 3 + 2 * (1 + HOURS % 7) + NOISE[0],
        "u": np.full(36, 0.05),
        "T5cm": 20 * np.exp(-HOURS / 9) + NOISE[1],
        "T10cm": 10 * np.exp(-HOURS / 9),
    }
)
LINE = {"target": "y", "model": "a + b*x"}
# A good text for each option, with the options that it needs beside it.
GOOD = [
    ("sigma", "y = 2 %", LINE),
    ("sigma", "x = 0.1 mm", LINE),
    ("sigma", "y = u", LINE),
    ("known", "H = 150 +- 0.5 m", {"target": "y", "model": "a + b*x/H", "derive": "k=b*H"}),
    ("derive", "k = b / ( 4 * a ) + x", LINE),
    ("derive", "k = log ( b ) ^ 2", LINE | {"per": "site"}),
    ("stack", "T { z } cm", {"target": "T", "model": "a + b*z"}),
    ("treat", "x = register", LINE | {"resample": "2h"}),
    ("treat", "time = end", LINE | {"resample": "2h"}),
]
RATE = "T5cm_t = ( x - T5cm ) / tau"
SLIPS = [
    *["", "0", "-1", "1e308", "1e-308", "1e999", "nan", "9**9**9", "1/0", "sqrt(-1)", "%", "+-", "=", ",", "-"],
    *["x", "y", "a", "t", "pi", "site", "time", "T5cm_t", "h_t", "lag(y, 1)", "Heaviside(x)", "degC", "km^99"],
    *["held", "direction", "(", "{", "}", "{z}", "\\", "\x00", "\ud800", "²", "y" * 600],
]


def slipped(text):
    """`text` with one of its words replaced, or with one more."""
    words = text.split()

    def change(place, slip, replaces):
        return "".join([*words[:place], slip, *words[place + replaces :]])

    return st.builds(change, st.integers(0, len(words)), st.sampled_from(SLIPS), st.booleans())


def use(result):
    assert store.from_json(result.to_json(), "result").to_json() == result.to_json()
    assert render([result], ".tex").isascii()


def fitted(option, text, others):
    return kanphys.fit(LOG, **others, **{option: [text]})


def identified(text):
    return kanphys.identify(LOG, model=[text], threads=1)


@pytest.mark.parametrize(("option", "text", "others"), GOOD, ids=[f"{option} {text}" for option, text, _ in GOOD])
def test_an_option_of_fit(option, text, others):
    use(fitted(option, text.replace(" ", ""), others))

    @settings(max_examples=20, derandomize=True, deadline=None)
    @given(slipped(text))
    def check(changed):
        with suppress(InputError, WorkError):
            result = fitted(option, changed, others)
            assert np.isfinite([constant.value for constant in result.constants + result.derived]).all()
            use(result)

    check()


def test_bytes_of_another_encoding_are_refused_before_the_work():
    with pytest.raises(InputError, match="known is not valid UTF-8"):
        kanphys.fit(LOG, **LINE, known={"T0": "20 \udcb0C"})


def test_a_written_rate():
    use(identified(RATE))

    @settings(max_examples=20, derandomize=True, deadline=None)
    @given(slipped(RATE))
    def check(changed):
        with suppress(InputError, WorkError):
            use(identified(changed))

    check()
