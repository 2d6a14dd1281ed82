"""Which packages go, stay and must survive in an upgrade to another OS release."""

from __future__ import annotations

import re

from ...module_utils._observation import Observation
from ...module_utils._packages.model import Selector, Want, select
from ...module_utils._packages.release import Release, ReleaseRequest
from .._components import registry
from .._core.plans import Situation
from . import os_family, packages

# Without one of these that it has now, a node does not boot, cannot be reached, or runs no pod.
_VITAL = (
    r"kube(let|adm)|containerd(\.io)?|openssh-server|sudo|python3|systemd(-sysv)?|lvm2|mdadm"
    r"|grub2?-(pc|efi-[a-z]+64)|shim-(signed|[a-z]+64)|ifupdown2?|netplan\.io|[Nn]etwork-?[Mm]anager"
)


def vital(observed: Observation) -> list[str]:
    return sorted(filter(re.compile(_VITAL).fullmatch, observed["packages"]["versions"]))


def _of_any_vendor(observed: Observation) -> set[str]:
    selectors = packages.members_of(family for vendor in registry.VENDORS for family in vendor.families)
    selectors += [
        Selector(names=each.other_packages, versions=".*") for each in registry.VENDORS if each.other_packages
    ]
    return select(observed["packages"]["versions"], selectors)


def _is_minor(situation: Situation, release: Release) -> bool:
    return situation.target.platform.family == "rpm" and not release["by_command"]


def leaving(situation: Situation, release: Release) -> list[str]:
    """List the declared drivers' packages, since the same version is another build in the next release.

    Those stay that a repository's version decides, such as RDMA's libraries, which other programs link.
    """
    if _is_minor(situation, release):
        return []
    families = [family for driver in situation.target.drivers for family in driver.families if not family.anchor]
    return sorted(select(situation.observed["packages"]["versions"], packages.members_of(families)))


def _wants(situation: Situation, release: Release) -> list[Want]:
    """List what has to be on offer. Before a site's command, only the vendors' repositories can be asked."""
    wants = packages.all_wants(situation)
    if not release["by_command"]:
        return wants
    drivers = (driver for driver in situation.target.drivers if driver.repositories)
    versioned = {package.name for driver in drivers for package in driver.packages if package.version != "*"}
    return [want for want in wants if want["name"] in versioned]


def request(situation: Situation, release: Release) -> ReleaseRequest:
    """Return what the node's package manager is asked to solve. The kernel moves afterwards, with a trial boot."""
    observed, target = situation.observed, situation.target
    installed, going = observed["packages"]["versions"], leaving(situation, release)
    followers = [*observed["packages"]["kernel_metapackages"], *os_family.of(target).followers(target.kernel, observed)]
    staying = {*followers, *filter(re.compile(packages.CLUSTER_PACKAGES).fullmatch, installed)}
    declared = select(installed, packages.members_of(each for driver in target.drivers for each in driver.families))
    if _is_minor(situation, release):
        staying |= _of_any_vendor(observed) | declared
    # Debian 13 has split the unlocking of disks off systemd.
    state = observed["os_progress"] if "os_progress" in observed else observed["os_readiness"]
    unlocks = release["suites"][1] == "trixie" and state["has_crypttab"]
    running = os_family.of(target).images(observed["kernel"], observed)
    return ReleaseRequest(
        release=release,
        sources=[source for driver in target.drivers for source in packages.sources(situation, driver)],
        wants=_wants(situation, release),
        additions=["systemd-cryptsetup"] if unlocks and not release["by_command"] else [],
        leaving=going,
        staying=sorted(staying),
        protected=sorted({*vital(observed), *running, *(() if target.drivers else _of_any_vendor(observed))}),
    )
