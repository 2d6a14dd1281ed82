import random

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core.host_names import compact

from tests import console


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([f"gpu{number:03}" for number in range(400, 0, -1)], "gpu[001-400]"),
        (["n10", "n9", "n8", "n2", "n1"], "n1, n2, n[8-10]"),
        (["n08", "n09", "n10", "n011"], "n[08-10], n011"),
        ([f"r{rack}n{node}.dc1" for rack in (1, 2) for node in (1, 2, 3)], "r1n[1-3].dc1, r2n[1-3].dc1"),
        ([f"r{rack}-h100" for rack in (1, 2, 3)], "r[1-3]-h100"),
        (["10.0.0.1", "10.0.0.2", "10.0.0.3", "head"], "10.0.0.[1-3], head"),
        (["two\nlines"], "two lines"),
        (["9" * 5000], "9" * 5000),
        ([], ""),
    ],
    ids=lambda value: str(value)[:20],
)
def test_names_that_count_up_are_joined(names, expected):
    assert ", ".join(run.text for run in compact(names)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_no_name_is_lost_or_made_up(seed):
    chance = random.Random(seed)
    patterns = ["n{}", "n{:02}", "n{:03}", "r1-n{}", "r{}-n1", "{}"]
    names = {chance.choice(patterns).format(chance.randrange(120)) for _ in range(500)}
    runs = compact(names)
    assert sorted(console.names(" ".join(run.text for run in runs))) == sorted(names)
    assert sum(run.size for run in runs) == len(names) > len(runs)
