"""One interface to apt and to dnf."""

from __future__ import annotations

from typing import Callable, NamedTuple

from .._system import platform
from .._system.job import JobStatus
from .model import Database, Transaction


class Reader(NamedTuple):
    """What an observation asks of a package manager."""

    observe: Callable[[], Database]
    foreign_sources: Callable[[], list[list[str]]]  # those that must not be listed a second time
    automatic_updates: Callable[[], bool]


class Manager(NamedTuple):
    """What a change asks of it."""

    kernels_on_offer: Callable[..., list[str]]
    wait_for_lock: Callable[..., None]
    prepare: Callable[..., Transaction]
    require_stored: Callable[..., None]
    start: Callable[..., JobStatus]
    hold: Callable[..., None]
    prune: Callable[[], None]


class Upgrader(NamedTuple):
    """What an upgrade to the next OS release asks of it."""

    offers: Callable[..., dict[str, str]]
    prepare: Callable[..., Transaction]
    switch: Callable[..., None]


def reader() -> Reader:
    """Return the node's reader. It imports no solver, since a node compiles what it imports on every call."""
    if platform.is_rpm():
        from . import dnf_sources, versionlock

        return Reader(versionlock.observe, list, dnf_sources.automatic_updates)
    from . import apt_sources, dpkg

    return Reader(dpkg.observe, apt_sources.foreign, apt_sources.automatic_updates)


def current() -> Manager:
    """Return the node's manager, and import no other."""
    if platform.is_rpm():
        from . import dnf_apply, dnf_prepare, rpm, rpm_store, versionlock

        return Manager(
            kernels_on_offer=dnf_prepare.kernels_on_offer,
            wait_for_lock=rpm.wait_for_lock,
            prepare=dnf_prepare.prepare,
            require_stored=dnf_apply.require_stored,
            start=dnf_apply.start,
            hold=versionlock.hold,
            prune=rpm_store.prune,
        )
    from . import apt_apply, apt_prepare, deb_store, dpkg

    return Manager(
        kernels_on_offer=apt_prepare.kernels_on_offer,
        wait_for_lock=dpkg.wait_for_lock,
        prepare=apt_prepare.prepare,
        require_stored=apt_apply.require_stored,
        start=apt_apply.start,
        hold=dpkg.hold,
        prune=deb_store.prune,
    )


def upgrader() -> Upgrader:
    if platform.is_rpm():
        from . import dnf_release

        return Upgrader(dnf_release.offers, dnf_release.prepare, dnf_release.switch)
    from . import apt_release

    return Upgrader(apt_release.offers, apt_release.prepare, apt_release.switch)
