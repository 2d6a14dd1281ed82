"""What a node's variables ask of the fabric tests."""

from __future__ import annotations

from collections.abc import Sequence

from .....module_utils._hardware.rdma_ports import PortState
from .....module_utils._observation import Observation
from ...._components import registry
from ...._components.burn_in_support import FabricPort
from ...._core import burn_in_levels
from ...._core.settings import Settings
from ...._core.variables.burn_in_fabric import ALL_REDUCE, PERFTESTS, SIZE, SWEEP, TOOL, given


def wanted(settings: Settings, check: str) -> bool:
    """Tell whether burn_in_skip leaves this check in."""
    return not {"fabric", check} & set(settings.burn_in_skip)


def perftests(settings: Settings) -> list[str]:
    return [test for test in PERFTESTS if wanted(settings, test)]


def perftest_options(settings: Settings, test: str) -> tuple[str, ...]:
    """Return a program's further options. The fabric alone is swept, unless they pick a message size."""
    words = tuple(settings.burn_in_fabric_options.get(test, ()))
    if burn_in_levels.is_fabric_alone(settings) and not given(words, (*SWEEP, *SIZE)):
        return (SWEEP[0], *words)
    return words


def all_reduce(settings: Settings) -> str | None:
    """Return the program of the all-reduce between nodes, if one is to run."""
    between_nodes = settings.burn_in_fabric != "loopback" and wanted(settings, ALL_REDUCE)
    return settings.burn_in_fabric_all_reduce if between_nodes else None


def links(settings: Settings) -> bool:
    """Tell whether the variables ask for any test between nodes, whatever ports the node has now."""
    return settings.burn_in_fabric != "loopback" and bool(perftests(settings) or all_reduce(settings))


def fabric_ports(settings: Settings, observed: Observation, now: Sequence[PortState] | None = None) -> list[FabricPort]:
    """List the fabric's ports in rail order: as observed, or as they are `now`, refusing a missing one."""
    return [port for vendor in registry.VENDORS for port in vendor.burn_in.fabric_ports(settings, observed, now)]


def takes_part(settings: Settings, observed: Observation) -> bool:
    """Tell whether the node has any fabric test."""
    return "fabric" not in settings.burn_in_skip and bool(fabric_ports(settings, observed) or all_reduce(settings))


def all_reduce_programs(settings: Settings) -> list[str]:
    """List the programs that the all-reduce needs on the host."""
    return ["mpirun", program] if (program := all_reduce(settings)) else []


def _runs_perftest(settings: Settings, observed: Observation) -> bool:
    return bool(perftests(settings) and fabric_ports(settings, observed))


def partner(settings: Settings, observed: Observation) -> bool:
    """Tell whether any of the node's tests runs between nodes."""
    return bool(all_reduce(settings)) or (settings.burn_in_fabric != "loopback" and _runs_perftest(settings, observed))


def perftest_on_the_host(settings: Settings, observed: Observation) -> bool:
    """Tell whether perftest has to be installed on the host."""
    return _runs_perftest(settings, observed) and TOOL not in settings.burn_in_images


def pods(settings: Settings, observed: Observation) -> bool:
    """Tell whether perftest runs in pods."""
    return _runs_perftest(settings, observed) and TOOL in settings.burn_in_images
