"""How each check was measured, in words that name no node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ...._core.text import some
from ...._core.variables.burn_in_fabric import ALL_REDUCE, TOOL
from . import all_reduce, perftest
from .fabric_nodes import FabricNode
from .model import RailTest, spell_size

_MOST_VARIANTS = 3


def _method(rail_test: RailTest, node: FabricNode, level: str) -> str:
    if rail_test.test == ALL_REDUCE:
        return f"On the hosts: {all_reduce.general_command(node)}; judged at {spell_size(all_reduce.SIZE)}"
    image = node.settings.burn_in_images.get(TOOL)
    benchmark = perftest.Benchmark.of(rail_test, node.host, node.host)
    where = f"In pods of {image}" if image else "On the hosts"
    return f"{where}: {perftest.general_command(node, benchmark, level)}; judged at {spell_size(benchmark.size)}"


def describe(rail_tests: Iterable[RailTest], nodes: Mapping[str, FabricNode], level: str) -> dict[str, str]:
    """Return the place, the command and the message size of each check that has run. Pools can differ in them."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for rail_test in rail_tests:
        if rail_test.samples:
            found[rail_test.check][_method(rail_test, nodes[rail_test.samples[0].client], level)] = None
    return {check: some(list(variants), _MOST_VARIANTS, separator=" | ") for check, variants in found.items()}
