"""What a node's observation says about each of its AMD GPUs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._core.catalogue import Model


@dataclass(frozen=True)
class Gpu:
    """One PCI function: its discovery entry, its sysfs state, its KFD nodes and its catalogue row."""

    address: str
    model: str
    driver: str | None
    is_virtual: bool
    state: Mapping[str, Any]
    nodes: tuple[Mapping[str, Any], ...]
    expected: Model | None

    @property
    def is_documented(self) -> bool:
        """Whether it is known what a healthy one shows."""
        return self.expected is not None and not self.expected.preliminary

    @property
    def topology(self) -> str:
        return self.expected.topology if self.expected else ""

    @property
    def mode(self) -> str | None:
        return self.state.get("compute_partition")

    @property
    def hive(self) -> str | None:
        return self.nodes[0]["hive_id"] if self.nodes else None

    @property
    def render_nodes(self) -> list[str]:
        return [f"/dev/dri/renderD{node['render_minor']}" for node in self.nodes]

    @property
    def serial(self) -> str | None:
        candidates = [self.state.get("serial"), self.state.get("unique_id"), *(n["unique_id"] for n in self.nodes)]
        return next((str(value) for value in candidates if value and value.strip("0")), None)


def join(entry: Mapping[str, Any], observed: Mapping[str, Any], models: Mapping[str, Model]) -> Gpu:
    address = entry["pci_address"]
    return Gpu(
        address=address,
        model=models[address].name if address in models else entry["model"],
        driver=entry["driver"],
        is_virtual=entry.get("virtual_function", False),
        state=observed.get("gpus", {}).get(address, {}),
        nodes=tuple(node for node in observed.get("kfd", ()) if node["pci_address"] == address),
        expected=models.get(address),
    )
