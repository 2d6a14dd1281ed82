"""What a node's observation says about its NVIDIA software and GPUs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ....module_utils._observation import Observation
from ..._core.settings import Settings
from ..._tools import nvidia_smi
from ..._tools._report import Report, clean, unreadable

DRIVER, TOOLKIT = "nvidia", "nvidia-toolkit"  # keys of the stack
RUNTIME = "/usr/bin/nvidia-container-runtime"  # where its package puts it
MODULE_PACKAGES = r"nvidia-dkms(-.*)?|nvidia(-open|-tesla-\d+)?-kernel(-open)?-dkms|kmod-nvidia-.*"
_UUID = re.compile(r"\(UUID: (GPU-[\w-]+)\)")


@dataclass(frozen=True)
class Gpu:
    """One that nvidia-smi reports. `instances` is None while MIG is off."""

    index: int
    address: str
    pci_id: str
    persistent: bool
    instances: tuple[str, ...] | None


def own(observed: Observation) -> dict[str, Any]:
    return observed["vendors"]["nvidia"]


def versions_of(observed: Observation, names: str) -> Iterator[str]:
    """Without epoch and revision."""
    versions = observed["packages"]["versions"]
    for name in sorted(filter(re.compile(names).fullmatch, versions)):
        yield versions[name].rpartition(":")[2].partition("-")[0]


def module_version(observed: Observation, tense: str) -> str:
    """`tense` is loaded or on_disk."""
    return str(dict(observed["modules"].get("nvidia", {})).get(tense) or "").partition("/")[0]


def installed(observed: Observation) -> dict[str, str]:
    found = {
        DRIVER: next(versions_of(observed, MODULE_PACKAGES), module_version(observed, "on_disk")),
        TOOLKIT: next(versions_of(observed, "nvidia-container-toolkit"), ""),
    }
    return {key: version for key, version in found.items() if version}


def has_fabric_manager(settings: Settings, observed: Observation) -> bool:
    return bool(own(observed)["fabric"]) if settings.nvidia_fabric_manager is None else settings.nvidia_fabric_manager


@lru_cache(maxsize=16)
def _parsed(text: str) -> Report:
    return nvidia_smi.parse(clean(text))


def answer(observed: Observation, name: str) -> Report:
    """nvidia-smi's query, listing or links."""
    output = own(observed)["smi"].get(name)
    return _parsed(output["text"]) if output else unreadable("no answer from nvidia-smi", f"its {name}")


def uuids(observed: Observation) -> tuple[str, ...]:
    return tuple(_UUID.findall(own(observed)["smi"].get("listing", {}).get("text", "")))


def gpus(observed: Observation) -> list[Gpu]:
    listed = answer(observed, "listing").devices
    return [
        Gpu(
            index,
            address,
            f"10de:{facts.get('device_id')}",
            facts.get("persistence_mode") == "enabled",
            tuple(listed.get(str(index), {}).get("mig_devices", ())) if facts.get("mig_mode") == "enabled" else None,
        )
        for index, (address, facts) in enumerate(answer(observed, "query").devices.items())
    ]


def answers_for_all(observed: Observation) -> bool:
    return len(gpus(observed)) == len(uuids(observed)) == len(observed["accelerators"])
