"""What a node's variables ask of the fabric tests."""

from __future__ import annotations

from .....module_utils._observation import Observation
from ...._components.mellanox.ports import fabric_ports
from ...._core.settings import Settings
from ...._core.variables.burn_in_fabric import ALL_REDUCE, PERFTESTS, TOOL


def wanted(settings: Settings, check: str) -> bool:
    return not {"fabric", check} & set(settings.burn_in_skip)


def perftests(settings: Settings) -> list[str]:
    return [test for test in PERFTESTS if wanted(settings, test)]


def all_reduce(settings: Settings) -> str | None:
    between_nodes = settings.burn_in_fabric != "loopback" and wanted(settings, ALL_REDUCE)
    return settings.burn_in_fabric_all_reduce if between_nodes else None


def has_ports(settings: Settings, observed: Observation) -> bool:
    """Declared ports count unseen: the observation has only those of the adapters that the collection manages."""
    return bool(settings.mofed_fabric_ports or fabric_ports(settings, observed))


def takes_part(settings: Settings, observed: Observation) -> bool:
    return "fabric" not in settings.burn_in_skip and (has_ports(settings, observed) or bool(all_reduce(settings)))


def all_reduce_programs(settings: Settings) -> list[str]:
    return ["mpirun", program] if (program := all_reduce(settings)) else []


def _runs_perftest(settings: Settings, observed: Observation) -> bool:
    return bool(perftests(settings)) and has_ports(settings, observed)


def partner(settings: Settings, observed: Observation) -> bool:
    """Whether any of its tests runs between nodes."""
    return bool(all_reduce(settings)) or (settings.burn_in_fabric != "loopback" and _runs_perftest(settings, observed))


def needs_perftest(settings: Settings, observed: Observation) -> bool:
    """On the host, that is."""
    return _runs_perftest(settings, observed) and TOOL not in settings.burn_in_images


def pods(settings: Settings, observed: Observation) -> bool:
    return _runs_perftest(settings, observed) and TOOL in settings.burn_in_images
