"""What the BMCs tell: firmware versions and BIOS settings, against the declared ones and against like servers."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._errors import Refusal
from ..._core.errors import anything_is_a_refusal
from ..._core.settings import Settings
from ..._core.text import counted, some
from ..._flow import bmc
from ..._flow.calls import Ansible
from ..._flow.state import HostState
from ..._redfish import inventory
from ..._redfish.client import NoAnswer
from ..._redfish.inventory import Inventory
from ..._reports.model import Result, Status
from . import findings, siblings
from .case import Case, Finding, refused

# BIOS attributes that name one server, its disks or its adapters
_OWN = re.compile(
    r"serialnumber|servicetag|assettag$|servername|uuid|mac(addr|\d)|ip(v\d)?addr|bootoption|bootorder|bootseqdev|__slot",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Subject:
    """Firmware or BIOS settings."""

    check: str
    variable: str
    noun: str
    next_step: str

    def declared(self, settings: Settings) -> Mapping[str, str]:
        return settings.audit_bios if self is _BIOS else settings.audit_firmware

    def values(self, found: Inventory) -> Mapping[str, str]:
        return found.bios if self is _BIOS else found.firmware


_FIRMWARE = _Subject("server firmware", "audit_firmware", "part", "Flash it with the tool of the server's maker")
_BIOS = _Subject("BIOS", "audit_bios", "setting", "Set it with the tool of the server's maker")


def read(ansible: Ansible, host: HostState) -> Inventory | Finding | None:
    """Return what a host's BMC tells, or why it does not. A host with no BMC and nothing declared has neither."""
    settings = host.settings
    is_declared = bool(settings.audit_firmware or settings.audit_bios)
    if not settings.accel_bmc_address:
        unchecked = "Firmware or BIOS settings are declared, and the host has no accel_bmc_address"
        return Finding(unchecked, "Set it", Status.UNKNOWN) if is_declared else None
    try:
        with anything_is_a_refusal(), bmc.visit(ansible, settings, bmc.identity(host.observed)) as (client, system):
            return inventory.read(client, system)
    except NoAnswer as refusal:
        return Finding(refusal.found, "Check its network", Status.UNKNOWN if is_declared else Status.WARN)
    except Refusal as refusal:
        return refused(refusal, Status.FAIL)


def _against_declared(subject: _Subject, settings: Settings, values: Mapping[str, str]) -> Iterator[Finding]:
    for name, wanted in subject.declared(settings).items():
        if name not in values:
            step, names = f"Correct {subject.variable}", " ".join(sorted(values))
            yield Finding(f"The BMC shows no {subject.noun} {name}", step, Status.UNKNOWN, evidence=names)
        elif values[name].lower() != wanted.lower():
            is_misread = wanted in ("True", "False") and values[name] not in ("True", "False")
            step = f"Put the value in {subject.variable} in quotes" if is_misread else subject.next_step
            yield Finding(f"{name} is {values[name]}, and {wanted} is declared", step)


def _against_siblings(subject: _Subject, name: str, value: str, counts: Counter[str]) -> Iterator[Finding]:
    """Warn of a value that most like servers do not have. It is no fault, since disks and spare parts differ."""
    usual, count = next((each for each in counts.most_common() if each[0] != value), ("", 0))
    if count >= counts[value]:
        summary = f"{name} is {value}, where {count} of {counts.total()} like servers have {usual}"
        yield Finding(summary, f"{subject.next_step}, or declare it in {subject.variable}", Status.WARN)


def _compared(subject: _Subject, group: Sequence[tuple[Case, Inventory]]) -> Iterator[Result]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for _, found in group:
        for name, value in subject.values(found).items():
            counts[name][value] += 1
    for case, found in group:
        values, declared = subject.values(found), subject.declared(case.settings)
        own = list(_against_declared(subject, case.settings, values))
        for name, value in values.items():
            if name not in declared and not (subject is _BIOS and _OWN.search(name)):
                own += _against_siblings(subject, name, value, counts[name])
        if not values:
            own.append(Finding(f"The BMC shows no {subject.noun}s", status=Status.WARN))
        for each in own or [Finding(counted(len(values), subject.noun), status=Status.PASS)]:
            yield findings.result(case.host, subject.check, each)


def _of_one(found: Inventory | Finding) -> Finding:
    if isinstance(found, Finding):
        return found
    if not found.pending:
        return Finding(found.model, status=Status.PASS)
    changes = [f"{name} to {value}" for name, value in sorted(found.pending.items())]
    step = "Reboot it in a maintenance, or withdraw them in the BMC"
    return Finding(f"The next boot changes BIOS settings: {some(changes, 4)}", step, Status.WARN)


def results(cases: Sequence[Case], readings: Mapping[str, Inventory | Finding | None]) -> Iterator[Result]:
    """Judge each BMC's answer by itself, and beside those of the same model in the same pool."""
    alike = defaultdict(list)
    for case in cases:
        if found := readings[case.host]:
            yield findings.result(case.host, "BMC", _of_one(found))
        if isinstance(found, Inventory):
            alike[siblings.kind(case), found.model].append((case, found))
    for group in alike.values():
        yield from _compared(_FIRMWARE, group)
        yield from _compared(_BIOS, group)
