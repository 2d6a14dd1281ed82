"""The vendors, in the order in which their changes are made: the RDMA stack comes before the GPU driver."""

from __future__ import annotations

from ...module_utils._observation import Observation
from .._core.settings import Settings
from .._schedulers.kubernetes.hami.provider import Hami
from .._schedulers.kubernetes.pull_secret import PullSecret
from .amd.vendor import Amd
from .ascend.kubernetes import AscendPlugins
from .ascend.vendor import Ascend
from .base import Provider
from .mellanox.vendor import Rdma
from .nvidia.vendor import Nvidia

ALL: tuple[Provider, ...] = (Rdma(), Amd(), Nvidia(), Ascend(), AscendPlugins(), PullSecret(), Hami())


def validate(settings: Settings) -> None:
    for provider in ALL:
        provider.validate(settings)


def present(observed: Observation) -> list[Provider]:
    return [provider for provider in ALL if provider.present(observed)]


def of_vendor(vendor: str) -> Provider:
    return next(provider for provider in ALL if provider.vendor == vendor)
