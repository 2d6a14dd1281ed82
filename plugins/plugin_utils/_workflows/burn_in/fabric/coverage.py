"""How much of a node's fabric a burn-in has tested, for its report and its evidence."""

from __future__ import annotations

from collections.abc import Sequence

from .....module_utils._observation import Observation
from ...._core.burn_in_record import LOOPBACK, TESTED, UNTESTED
from ...._core.settings import Settings
from ...._core.variables.burn_in_fabric import ALL_REDUCE, PERFTESTS
from ...._reports.model import Result, Status
from . import needs


def extent(results: Sequence[Result]) -> str:
    """Say how much of the fabric was tested. `tested` takes a pass between nodes, and no test without a partner."""
    passed = {result.check for result in results if result.status.good}
    if passed & {*PERFTESTS, ALL_REDUCE} and "fabric" not in {result.check for result in results}:
        return TESTED
    return LOOPBACK if passed & {f"{test}_loopback" for test in PERFTESTS} else UNTESTED


def omissions(host: str, settings: Settings, observed: Observation, results: Sequence[Result]) -> list[Result]:
    """Say why no link of a node with adapters was tested, unless one of its results does."""
    checks = {result.check for result in results}
    if not observed["rdma_adapters"] or checks & {"fabric", ALL_REDUCE, *PERFTESTS}:
        return []
    if not needs.fabric_ports(settings, observed):
        why = "none of its fabric ports is active"
    elif not needs.perftests(settings):
        why = "burn_in_skip leaves the tests out"
    elif settings.burn_in_fabric == "loopback":
        why = "burn_in_fabric is loopback"
    else:
        why = "its own load did not end well"
    return [Result(host, "fabric", Status.WARN, f"Not tested between nodes: {why}")]
