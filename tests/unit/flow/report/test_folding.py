import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.report import folded

from tests import console

COPIED = [
    "accel_drain_delete_emptydir=true",
    "/etc/apt/sources.list.d/accel-nodes-rocm.sources",
    "`scontrol update nodename=gpu1 state=drain reason=accel.nodes`",
    "team-a/serve-5d8f7c9b6-mf74x",
    "kernel 6.8.0-60-generic -> 6.8.0-64-generic",
]


@pytest.mark.parametrize("copied", [*COPIED, "/long" * 70], ids=lambda text: text[:20])
def test_a_fold_at_any_place_fits_and_loses_nothing(copied):
    for length in range(40, 115):
        line = f"  n1: {'x' * length} {copied}, and then some more words."
        shown = folded(line)
        assert console.too_wide(shown) == []
        assert copied in shown or copied not in COPIED
        assert all(part.startswith(" " * 6) for part in shown.split("\n")[1:])
        assert console.unfolded(shown) == line
        assert folded(shown) == shown


def test_lines_that_fit_stay_as_they_are():
    text = f"\na  b\n\n    {'x' * 116}\n"
    assert folded(text) == text


def test_text_from_a_node_cannot_wreck_the_layout():
    shown = folded(f"a\x1b[2J\rb\u202ec\r\n{' ' * 300}deep\n{chr(9) * 20}tabs")
    assert shown.split("\n") == ["a?[2J?b?c", f"{' ' * 40}deep", f"{' ' * 40}tabs"]


def test_a_wide_character_counts_as_two_columns():
    lines = folded("x" + "错" * 100).split("\n")
    assert [len(line) + line.count("错") for line in lines] == [115, 4 + 86]


def test_a_secret_is_removed_before_a_fold_can_part_it_from_its_key():
    assert "MadeUp" not in folded(f"{'x' * 108} password: MadeUpSecret")
