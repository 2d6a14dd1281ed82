"""The vendors and the host settings that the collection manages."""

from __future__ import annotations

from ...module_utils._observation import Observation
from .._core.settings import Settings
from .._kube.pods import Accelerators
from .amd.host import DeviceAccess
from .amd.vendor import Amd
from .ascend.vendor import Ascend
from .audit_support import AuditSupport
from .base import Component, Vendor
from .host.runtime import ContainerRuntime
from .host.sysctls import Sysctls
from .host.updates import AutomaticUpdates
from .kubelet.component import NumaAlignment
from .mellanox.vendor import Mellanox
from .nvidia.cpu_manager import require_compatible_plugin
from .nvidia.vendor import Nvidia

# In the order of their changes: the RDMA stack comes before the GPU driver.
VENDORS: tuple[Vendor, ...] = (Mellanox(), Amd(), Nvidia(), Ascend())


def accelerators() -> Accelerators:
    """Return the names by which pods hold the accelerators of any vendor."""
    return Accelerators(
        resource_prefixes=tuple(prefix for each in VENDORS for prefix in each.kubernetes.resource_prefixes),
        claim_drivers=tuple(driver for each in VENDORS for driver in each.kubernetes.claim_drivers),
    )


def components() -> list[Component]:
    """List every component, in the order in which the changes of one stage are made."""
    kubelet = NumaAlignment(plugin_checks=[require_compatible_plugin])
    return [*VENDORS, DeviceAccess(), AutomaticUpdates(VENDORS), Sysctls(), ContainerRuntime(VENDORS), kubelet]


def present(observed: Observation) -> list[Component]:
    """List the components that concern a host."""
    return [component for component in components() if component.present(observed)]


def vendors_of(observed: Observation) -> list[Vendor]:
    """List the vendors that concern a host."""
    return [vendor for vendor in VENDORS if vendor.present(observed)]


def audits_of(observed: Observation) -> list[AuditSupport]:
    """List their support for the audit and the diagnosis."""
    return [vendor.audit for vendor in vendors_of(observed)]


def vendor(name: str) -> Vendor:
    return next(each for each in VENDORS if each.name == name)


def validate(settings: Settings) -> None:
    """Refuse variables that any component finds wrong."""
    for component in components():
        component.validate(settings)


def observation_arguments(settings: Settings) -> dict[str, object]:
    """Collect what the components want to know of a node."""
    arguments: dict[str, object] = {"os_release": settings.accel_os_release} if settings.accel_os_release else {}
    if settings.accel_bundle or settings.audit_kinds:
        arguments["images"] = True
    for component in components():
        arguments |= component.observation_arguments(settings)
    arguments["vendors"] = {each.name: own for each in VENDORS if (own := each.reader_arguments(settings))}
    return arguments


def observed_stack(observed: Observation) -> dict[str, str]:
    """Return the running kernel, and the installed version of each vendor's software."""
    stack = {"kernel": observed["kernel"]}
    for each in VENDORS:
        stack |= each.installed(observed)
    return stack
