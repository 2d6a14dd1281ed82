"""Whether a loaded driver is the one that its package holds. The file on disk may be as stale as the loaded one."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._boot.dkms import Build
from ...module_utils._observation import Observation
from ...module_utils._state.journal import Snapshot
from ...module_utils._system.commands import numbers
from .._core.model import Driver


def _running_builds(observed: Observation, name: str) -> list[Build]:
    return [build for build in observed["dkms"] if build["name"] == name and build["kernel"] == observed["kernel"]]


def stale(observed: Observation, name: str) -> str | None:
    """Say how the loaded module differs from what DKMS builds of the installed package, if it does.

    The comparison is of version and source checksum, since a module's version need not be its release.
    """
    module = observed["modules"][name]
    if not (loaded := module["loaded"]):
        return None
    if packaged := module.get("packaged"):
        source, identity = f"{packaged['name']} {packaged['version']}", packaged["identity"]
        if identity is None:
            return f"{name} {loaded} is loaded, and the installed {source} has no build for {observed['kernel']}"
        return None if identity == loaded else f"{name} {loaded} is loaded, and the installed {source} gives {identity}"
    for build in _running_builds(observed, name):  # a weak link has no build of its own, so only versions compare
        if numbers(build["version"])[:2] != numbers(loaded.partition("/")[0])[:2]:
            return f"{name} {loaded} is loaded, and DKMS has installed {build['version']}"
    return None


def reason_to_rebuild(observed: Observation, driver: Driver) -> str | None:
    """Say why the running kernel does not have this DKMS driver, if it does not."""
    if not driver.dkms_module:
        return None
    if not _running_builds(observed, driver.dkms_module):
        return f"{driver.dkms_module} is not built for {observed['kernel']}"
    module = observed["modules"][driver.kernel_modules[0]]
    if not (module["loaded"] or module["on_disk"]):
        return f"the build of {driver.dkms_module} for {observed['kernel']} has no module that can be read"
    return stale(observed, driver.kernel_modules[0])


def unlike_declared(observed: Observation, drivers: Iterable[Driver]) -> list[str]:
    """Say for each declared driver how the loaded one differs from it."""
    return list(filter(None, (reason_to_rebuild(observed, driver) for driver in drivers)))


def unlike_installed(observed: Observation) -> list[str]:
    """Say how the loaded modules differ from their packages. One that an operator's container brought is left out."""
    own = (name for name, module in observed["modules"].items() if module["loaded"] == module["on_disk"])
    return list(filter(None, (stale(observed, name) for name in own)))


def unlike_restored(observed: Observation, before: Snapshot) -> list[str]:
    """Say how the loaded modules differ after a rollback, which vouches only for the drivers that it puts back."""
    if not before["drivers"]:
        return unlike_installed(observed)
    return list(filter(None, (stale(observed, name) for name in observed["modules"])))
