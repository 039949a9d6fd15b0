import json

import numpy as np
import pytest

import kanphys
from kanphys import InputError
from kanphys.tasks import store

X = np.linspace(1, 2, 30)


@pytest.fixture(scope="module")
def text():
    return kanphys.fit({"x": X, "y": np.exp(X)}, "y", model="a*b*x + c", test_fraction=0).to_json()


def test_a_result_reads_back_unchanged_and_holds_no_nan(text):
    assert store.from_json(text, "r.json").to_json() == text
    fields = json.loads(text, parse_constant=pytest.fail)
    assert (fields["r2"], fields["constants"][0]["stderr"]) == (None, None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_result_redirected_by_powershell_is_read(text, encoding):
    assert store.from_json(text.encode(encoding), "r.json").target == "y"


def test_a_file_cut_off_anywhere_says_so(text):
    for end in range(0, len(text) - 1, 97):
        with pytest.raises(InputError, match="cut off"):
            store.from_json(text[:end], "r.json")


@pytest.mark.parametrize(
    "content", [b"x,y\n1,2\n", b"[1]", b'{"a": 1}', b"\x89PNG\xff\xfe", b"[" * 100_000], ids=range(5)
)
def test_a_foreign_file_says_so(content):
    with pytest.raises(InputError, match="not a result of kanphys"):
        store.from_json(content, "r.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "newer format 2"),
        ({"formula": "__import__('os')"}, "damaged"),
        ({"formula": "2*z"}, 'uses "z"'),
        ({"inputs": ["x; exit()"]}, "only letters"),
        ({"covariance": [[1.0]]}, "covariance"),
        ({"template": "a*x"}, "constants"),
        ({"front": None}, "front"),
        ({"solver": {"seconds": "x"}}, "solver"),
    ],
)
def test_an_altered_file_names_its_fault(text, change, message):
    with pytest.raises(InputError, match=message):
        store.from_json(json.dumps(json.loads(text) | change), "r.json")


def test_an_oversized_or_absent_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"r\.json"):
        store.load(tmp_path / "r.json")
    with (tmp_path / "r.json").open("wb") as file:
        file.truncate(store.MAX_BYTES + 1)
    with pytest.raises(InputError, match="MB"):
        store.load(tmp_path / "r.json")
