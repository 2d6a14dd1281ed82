"""Reaching a host's own BMC from a step, and keeping track of its event log."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from ...module_utils._system import secrets
from .._core.operations import NodeOperation, Note
from .._core.settings import Settings
from .._redfish import client, event_log, system
from .._redfish.client import Access, Client, Document
from .._redfish.system import Identity
from .calls import Ansible
from .state import HostState


def identity(observed: Observation) -> Identity:
    return Identity(observed["machine"]["uuid"], observed["machine"]["serial"])


@contextlib.contextmanager
def visit(ansible: Ansible, settings: Settings, host: Identity) -> Iterator[tuple[Client, Document]]:
    """Log in, prove that the BMC is this host's, and give the client and the host's system.

    The password is evaluated anew, since `Settings` and the store do not have it.
    """
    url, username = str(settings.accel_bmc_address), str(settings.accel_bmc_username)
    password = str(ansible.read_variables()["accel_bmc_password"]).strip()
    secrets.remember([password, f"{username}:{password}"])
    access = Access(url, username, password, settings.accel_bmc_ca_file, settings.accel_bmc_fingerprint)
    with client.visit(url, ansible.reach_bmc(access), ansible.clock) as logged_in:
        yield logged_in, system.find(logged_in, host)


def _read_log(ansible: Ansible, host: HostState) -> event_log.Reading:
    with visit(ansible, host.settings, identity(host.observed)) as (logged_in, _):
        return event_log.read(logged_in)


def mark_log(ansible: Ansible, host: HostState) -> list[NodeOperation]:
    """Return the operation that records what the event log has now, so that later entries count as new."""
    if not host.settings.accel_bmc_address:
        return []
    try:
        marks = event_log.marks(_read_log(ansible, host))
    except Refusal as refusal:
        host.notes.append(f"its event log was not read: {refusal.found}")
        return [Note(top={"bmc_log": None})]  # or entries from before a repair would stay new
    return [Note(top={"bmc_log": marks})]


def new_log_entries(ansible: Ansible, host: HostState) -> tuple[list[event_log.Entry], str] | None:
    """Return the warnings and faults since the last `mark_log` and any blind spot, or None if there was no mark."""
    reading, marks = _read_log(ansible, host), host.observed["journal"].get("bmc_log")
    return None if marks is None else (event_log.since(marks, reading), event_log.blind_spot(marks, reading))
