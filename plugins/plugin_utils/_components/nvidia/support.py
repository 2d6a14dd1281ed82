"""What the catalogue says of a node's system, driver and GPUs, also where they are newer than it is."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._hardware.pci_ids import UNKNOWN
from ....module_utils._observation import Observation
from ..._core import versions
from ..._core.plans import platform
from .catalogue import Catalogue, System, last


def system_names(observed: Observation) -> set[str]:
    """The ways in which a row can name the node's system."""
    node = platform(observed)
    return {f"{node.distribution} {version}" for version in (node.version, node.version.partition(".")[0])}


def _listed(catalogue: Catalogue, observed: Observation) -> System | None:
    return last(row for row in catalogue.platforms if system_names(observed).intersection(row.os))


def _predecessor(catalogue: Catalogue, observed: Observation) -> tuple[str, System] | None:
    """The newest earlier release of the node's distribution, with its row."""
    node = platform(observed)
    earlier = {
        version: row
        for row in catalogue.platforms
        for distribution, version in map(str.split, row.os)
        if distribution == node.distribution and versions.key(version) < versions.key(node.version)
    }
    return max(earlier.items(), key=lambda pair: versions.key(pair[0]), default=None)


def system(catalogue: Catalogue, observed: Observation) -> System | None:
    """Finds the node's row. A later release gets that of its predecessor, unconfirmed and in its own directory."""
    if (row := _listed(catalogue, observed)) or not (found := _predecessor(catalogue, observed)):
        return row
    (version, row), node = found, platform(observed)
    number = "".join(node.version.split(".")[: version.count(".") + 1])  # 2604 on Ubuntu, and 10 on EL
    return replace(row, directory=row.directory.rstrip("0123456789") + number, unconfirmed=True)


def system_doubts(catalogue: Catalogue, observed: Observation) -> Iterator[str]:
    if not _listed(catalogue, observed) and (found := _predecessor(catalogue, observed)):
        yield (
            f"the catalogue has no {platform(observed)}, so NVIDIA's package names and key are those of release "
            f"{found[0]}; if its repository has a new key, set nvidia_key_url and nvidia_key_fingerprints"
        )


def driver_doubts(catalogue: Catalogue, observed: Observation, version: str) -> Iterator[str]:
    """Says why this driver on these GPUs is yellow."""
    if not (row := catalogue.branch(version)):
        yield f"the catalogue has no driver branch {version.partition('.')[0]}"
    elif ended := row.end_of_life():
        yield f"NVIDIA's {ended}"
    unknown = {device["pci_id"] for device in observed["accelerators"] if device["model"] == UNKNOWN}
    unknown |= {model.name for model in catalogue.models_of(observed["accelerators"]) if model.unconfirmed}
    for name in sorted(unknown):
        yield f"the catalogue does not know which drivers the GPU {name} needs"


def toolkit_doubts(catalogue: Catalogue, version: str) -> Iterator[str]:
    if all(versions.key(version)[:2] > versions.key(row.version)[:2] for row in catalogue.toolkits):
        yield f"NVIDIA's container toolkit {version} is newer than the catalogue"
