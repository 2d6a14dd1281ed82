"""What the collection prints, sends and stores is what tests/golden/files says."""

import difflib

import pytest

from tests.golden.cases import CASES, FILES

_MOST_LINES = 200


@pytest.mark.parametrize("name", CASES)
def test_the_golden_file_is_reproduced(name):
    golden, now = (FILES / f"{name}.txt").read_bytes().decode(), CASES[name]()
    if now != golden:
        diff = list(difflib.unified_diff(golden.split("\n"), now.split("\n"), f"{name}.txt", "now", lineterm=""))
        advice = "If the change is meant, run `.venv/bin/python -m tests.golden`."
        pytest.fail("\n".join([*diff[:_MOST_LINES], f"The diff has {len(diff)} lines. {advice}"]), pytrace=False)


def test_every_golden_file_has_a_case():
    assert {path.stem for path in FILES.iterdir()} == set(CASES)
