"""The kinds of light node: an operating system and a set of devices."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .host import LabError
from .os_packages import DEBIAN, UBUNTU, System


@dataclass(frozen=True)
class Profile:
    system: System
    gpu: str = ""
    gpu_count: int = 0
    variables: Mapping[str, object] = field(default_factory=dict)  # where it differs from the lab's group_vars


DEFAULT = "ubuntu2204-mi210"
PROFILES = {
    DEFAULT: Profile(UBUNTU, "mi210", 2),
    "debian12-mi300x": Profile(DEBIAN, "mi300x", 8, {"accel_device_count": 8, "kernel_version": "6.1.0-37-amd64"}),
    "ubuntu2204-cpu": Profile(UBUNTU, variables={"accel_device_count": 0}),
}


def find(name: str) -> Profile:
    if name not in PROFILES:
        raise LabError(f"there is no profile {name}; choose from {', '.join(PROFILES)}")
    return PROFILES[name]
