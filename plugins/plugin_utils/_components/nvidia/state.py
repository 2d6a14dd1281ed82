"""What a node's observation says about its NVIDIA software and GPUs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, cast

from ....module_utils._observation import Observation
from ....module_utils._vendors.nvidia import NvidiaState
from ..._core.settings import Settings
from ..._tools import nvidia_smi
from ..._tools._report import ToolReport, clean, pci_address, unreadable

DRIVER, TOOLKIT = "nvidia", "nvidia-toolkit"  # keys of the stack
RUNTIME = "/usr/bin/nvidia-container-runtime"  # where its package puts it
MODULE_PACKAGES = r"nvidia-dkms(-.*)?|nvidia(-open|-tesla-\d+)?-kernel(-open)?-dkms|kmod-nvidia-.*"
_UUID = re.compile(r"\(UUID: (GPU-[\w-]+)\)")


@dataclass(frozen=True)
class NvidiaGpu:
    """A GPU that nvidia-smi reports. `instances` is None while MIG is off."""

    index: int
    address: str
    pci_id: str
    persistent: bool
    instances: tuple[str, ...] | None


def of(observed: Observation) -> NvidiaState:
    """Return NVIDIA's part of the observation, which is empty on a node without its GPUs."""
    return cast(NvidiaState, observed["vendors"].get("nvidia", {}))


def versions_of(observed: Observation, names: str) -> Iterator[str]:
    """Yield the versions, without epoch and revision, of the installed packages whose names match."""
    versions = observed["packages"]["versions"]
    for name in sorted(filter(re.compile(names).fullmatch, versions)):
        yield versions[name].rpartition(":")[2].partition("-")[0]


def module_version(observed: Observation, which: Literal["loaded", "on_disk"]) -> str:
    """Return the version of the nvidia module that is loaded or on disk, or an empty text."""
    module = observed["modules"].get("nvidia")
    return (module[which] or "").partition("/")[0] if module else ""


def has_fabric_manager(settings: Settings, observed: Observation) -> bool:
    """Tell whether the node is to run the fabric manager: as declared, or else if it has switches."""
    return bool(of(observed)["fabric"]) if settings.nvidia_fabric_manager is None else settings.nvidia_fabric_manager


@lru_cache(maxsize=16)
def _parsed(text: str) -> ToolReport:
    return nvidia_smi.parse(clean(text))


def answer(observed: Observation, name: str) -> ToolReport:
    """Return nvidia-smi's parsed answer to `query`, `listing` or `links`."""
    output = of(observed)["smi"].get(name)
    return _parsed(output["text"]) if output else unreadable("no answer from nvidia-smi", f"its {name}")


def uuids(observed: Observation) -> tuple[str, ...]:
    listing = of(observed)["smi"].get("listing")
    return tuple(_UUID.findall(listing["text"])) if listing else ()


def reported(observed: Observation, name: str) -> dict[str, str]:
    """Return one element of `nvidia-smi -q -x` by PCI address. A card that has none gives N/A there, or an error."""
    query = of(observed)["smi"].get("query")
    if not query:
        return {}
    found = {}
    for element in query["text"].split('<gpu id="')[1:]:
        address, text = pci_address(element.partition('"')[0]), re.search(rf"<{name}>([\w.-]+)</", element)
        if address and text:
            found[address] = text[1]
    return found


def gpus(observed: Observation) -> list[NvidiaGpu]:
    """List the GPUs that nvidia-smi reports, in its order."""
    listed = answer(observed, "listing").devices
    return [
        NvidiaGpu(
            index,
            address,
            f"10de:{facts.get('device_id')}",
            facts.get("persistence_mode") == "enabled",
            tuple(listed.get(str(index), {}).get("mig_devices", ())) if facts.get("mig_mode") == "enabled" else None,
        )
        for index, (address, facts) in enumerate(answer(observed, "query").devices.items())
    ]


def answers_for_all(observed: Observation) -> bool:
    """Tell whether nvidia-smi lists and describes every GPU on the bus."""
    return len(gpus(observed)) == len(uuids(observed)) == len(observed["accelerators"])
