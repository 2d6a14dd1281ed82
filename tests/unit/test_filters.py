"""The two filters as Ansible sees them."""

from __future__ import annotations

import itertools
import time

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible_collections.accel.nodes.plugins.filter import pair_rounds as pair_plugin
from ansible_collections.accel.nodes.plugins.filter import tool_result as tool_plugin
from ansible_collections.accel.nodes.plugins.plugin_utils._tools.registry import MAX_CHARACTERS, PARSERS

pair_rounds = pair_plugin.FilterModule().filters()["pair_rounds"]
tool_result = tool_plugin.FilterModule().filters()["tool_result"]


def test_the_shape_of_a_result_on_synthetic_output():
    assert tool_result("M,rocblas-Gflops,us\n4000,94100.5,1360", "rocblas-bench") == {
        "status": "ok",
        "measurements": [{"name": "compute", "device": None, "value": 94100.5, "unit": "GFLOP/s", "size": None}],
        "faults": [],
        "warnings": [],
        "facts": {},
        "devices": {},
    }


@pytest.mark.parametrize(
    ("text", "tool", "message"),
    [
        ("", "nvidia_smi", "does not know the tool 'nvidia_smi'. Expected one of all_reduce_perf, .* Use nvidia-smi "),
        ("", None, "does not know the tool None"),
        ({"stdout": ""}, "rvs", "Expected the text that rvs printed. Pass the task's `stdout`"),
    ],
)
def test_a_bad_call_says_what_to_do(text, tool, message):
    with pytest.raises(AnsibleFilterError, match=message):
        tool_result(text, tool)


def test_too_much_text_is_refused_at_once():
    text, started = "x" * (MAX_CHARACTERS + 1), time.process_time()
    with pytest.raises(AnsibleFilterError, match=r"33554433 characters of dmesg output\. Expected at most 33554432"):
        tool_result(text, "dmesg")
    assert time.process_time() - started < 0.1


def test_the_documentation_names_every_tool():
    assert yaml.safe_load(tool_plugin.DOCUMENTATION)["options"]["tool"]["choices"] == list(PARSERS)


def test_four_hosts():
    assert pair_rounds(["a", "b", "c", "d"]) == [
        [["a", "d"], ["b", "c"]],
        [["a", "c"], ["b", "d"]],
        [["a", "b"], ["c", "d"]],
    ]


@pytest.mark.parametrize("count", [2, 3, 4, 5, 8, 9, 31, 64, 257])
def test_the_fewest_disjoint_rounds_cover_every_pair_once(count):
    hosts = [f"n{index:03}" for index in range(count)]
    rounds = pair_rounds(hosts)
    assert len(rounds) == (count if count % 2 else count - 1)
    assert all(len({host for pair in pairs for host in pair}) == count // 2 * 2 for pairs in rounds)
    assert sorted(tuple(pair) for pairs in rounds for pair in pairs) == list(itertools.combinations(hosts, 2))


def test_fewer_than_two_hosts():
    assert pair_rounds([]) == pair_rounds(["a"]) == []


@pytest.mark.parametrize(
    ("hosts", "message"),
    [("a,b", "a list of host names"), (None, "a list of host names"), ([["a"]], "flat list"), (["a", "a"], "`unique`")],
)
def test_bad_hosts(hosts, message):
    with pytest.raises(AnsibleFilterError, match=message):
        pair_rounds(hosts)
