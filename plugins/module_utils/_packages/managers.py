"""One interface to apt and to dnf."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

from .._system import platform
from .._system.job import Status
from .model import Database, Transaction


@dataclass(frozen=True)
class Manager:
    observe: Callable[[], Database]
    foreign_sources: Callable[[], list[list[str]]]  # those that must not be listed a second time
    automatic_updates: Callable[[], bool]
    kernels_on_offer: Callable[[], list[str]]
    wait_for_lock: Callable[..., None]
    prepare: Callable[..., Transaction]
    require_stored: Callable[..., None]
    start: Callable[..., Status]
    hold: Callable[..., None]
    prune: Callable[[], None]


def _apt() -> Manager:
    from . import apt_apply, apt_prepare, apt_sources, deb_store, dpkg

    return Manager(
        observe=dpkg.observe,
        foreign_sources=apt_sources.foreign,
        automatic_updates=apt_sources.automatic_updates,
        kernels_on_offer=apt_prepare.kernels_on_offer,
        wait_for_lock=dpkg.wait_for_lock,
        prepare=apt_prepare.prepare,
        require_stored=apt_apply.require_stored,
        start=apt_apply.start,
        hold=dpkg.hold,
        prune=deb_store.prune,
    )


def _dnf() -> Manager:
    from . import dnf_apply, dnf_prepare, dnf_sources, rpm, rpm_store, versionlock

    return Manager(
        observe=versionlock.observe,
        foreign_sources=list,
        automatic_updates=dnf_sources.automatic_updates,
        kernels_on_offer=dnf_prepare.kernels_on_offer,
        wait_for_lock=rpm.wait_for_lock,
        prepare=dnf_prepare.prepare,
        require_stored=dnf_apply.require_stored,
        start=dnf_apply.start,
        hold=versionlock.hold,
        prune=rpm_store.prune,
    )


def current() -> Manager:
    """Only the node's own is imported, since a node compiles what it imports on every call."""
    return _dnf() if platform.is_rpm() else _apt()
