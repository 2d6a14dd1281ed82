"""The audit's vendors."""

from __future__ import annotations

from ....module_utils._observation import Observation
from ..._components import registry
from ..._components.amd.audit import Amd
from ..._components.ascend.audit import Ascend
from ..._components.audit_support import Vendor
from ..._components.mellanox.audit import Rdma
from ..._components.nvidia.audit import Nvidia

ALL: tuple[Vendor, ...] = (Rdma(), Amd(), Nvidia(), Ascend())


def present(observed: Observation) -> list[Vendor]:
    roles = {provider.role for provider in registry.present(observed)}
    return [vendor for vendor in ALL if vendor.role in roles]
