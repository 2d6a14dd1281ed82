"""Port state from ibstat and ibv_devinfo.

Healthy nodes have unused ports that are down, and the output does not say which are meant to be up. A port that
is not active is a fault when it looks like part of the fabric, and otherwise a warning.

Formats and messages: linux-rdma/rdma-core@691953d8d infiniband-diags/ibstat.c and libibverbs/.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._core.model import Fault
from ._report import ToolReport, device_count, error_lines, gap, known, lines, measured, number, unknown_layout

# Both tools go on after a device that they cannot read, and leave it out of their list.
_ERROR = re.compile(
    r"ibpanic|stat of IB device .* failed|has no port number|No IB devices found|wasn't found|Invalid port requested"
    r"|Failed to (?:get IB devices|open device|close device|query)"
    r"|libibverbs: (?:Fatal|Warning: (?:no userspace device-specific driver|Driver \S+ does not support))"
)
_WARNING = re.compile(r"(?:ibwarn|libibverbs: Warning): ")
_INFINIBAND = "InfiniBand"
_LAYERS = (_INFINIBAND, "Ethernet", "Unspecified")
_AWAITS_MANAGER = ("initializing", "init", "armed")
_STATES = ("down", "initializing", "init", "armed", "active", "active_defer")

_HEADING = ":"  # no field has this name

_Fields = dict[str, str]


@dataclass(frozen=True)
class _Port:
    name: str
    part: str | None
    firmware: str | None
    state: str
    layer: str
    rate: float | None
    mtu: float | None = None
    gid_index: float | None = None


def parse_ibstat(text: str) -> ToolReport:
    text_lines = lines(text)
    devices = _adapters(text_lines, r"(?:CA|iWARP RNIC|Switch|Router):? '(\S+)'", r"Port (\d+):")
    adapters = [each for each in devices if not each[1].get(_HEADING, "").startswith(("Switch", "Router"))]
    ports = [
        _Port(
            name=f"{name}/{index}",
            part=adapter.get("CA type", "").removeprefix("MT"),
            firmware=adapter.get("Firmware version"),
            state=port.get("State", "").lower(),
            layer=port.get("Link layer", ""),
            rate=number(port.get("Rate", "").partition(" ")[0]),
        )
        for name, adapter, own in adapters
        for index, port in own.items()
    ]
    # Asked for one port, it puts a colon in the heading and says nothing of the adapter.
    is_whole = all(
        len(own) == (1 if ": '" in adapter.get(_HEADING, "") else number(adapter.get("Number of ports")))
        for _, adapter, own in adapters
    )
    return _report(text_lines, adapters, ports, is_whole and all(port.rate is not None for port in ports))


def parse_ibv_devinfo(text: str) -> ToolReport:
    text_lines = lines(text)
    adapters = _adapters(text_lines, r"hca_id: (\S+)", r"port: (\d+)")
    ports = [
        _Port(
            name=f"{name}/{index}",
            part=adapter.get("vendor_part_id"),
            firmware=adapter.get("fw_ver"),
            state=port.get("state", "").partition(" ")[0].removeprefix("PORT_").lower(),
            layer=port.get("link_layer", ""),  # `transport` says InfiniBand on RoCE too.
            rate=_rate(port),
            mtu=number(port.get("active_mtu", "").partition(" ")[0]),
            gid_index=next((number(key[4:-1]) for key, gid in port.items() if _is_roce_v2_ipv4(key, gid)), None),
        )
        for name, adapter, own in adapters
        for index, port in own.items()
    ]
    is_whole = all(number(adapter.get("phys_port_cnt")) == len(own) for _, adapter, own in adapters)
    return _report(text_lines, adapters, ports, is_whole)


def _rate(port: _Fields) -> float | None:
    lanes = number(port.get("active_width", "").partition("X")[0])
    speed = number(port.get("active_speed", "").partition(" ")[0])
    return lanes * speed if lanes and speed else None


def _is_roce_v2_ipv4(key: str, gid: str) -> bool:
    return key.startswith("GID[") and gid.startswith("::ffff:") and gid.endswith("RoCE v2")


def _adapters(
    text_lines: list[str], adapter_heading: str, port_heading: str
) -> list[tuple[str, _Fields, dict[str, _Fields]]]:
    """Return each adapter's name, its own fields and those of its ports."""
    adapters: list[tuple[str, _Fields, dict[str, _Fields]]] = []
    fields: _Fields = {}
    for line in text_lines:
        if heading := re.fullmatch(adapter_heading, line):
            fields = {_HEADING: line}
            adapters.append((heading[1], fields, {}))
        elif adapters and (heading := re.fullmatch(port_heading, line)):
            fields = adapters[-1][2][heading[1]] = {}
        else:
            key, _, value = line.partition(":")
            if key in fields and key in ("State", "state"):  # A heading was lost, so neither port can be trusted.
                fields.clear()
                fields = {}
            fields[key] = value.strip()
    return adapters


def _inactive_ports(ports: list[_Port], active: list[_Port]) -> tuple[list[Fault], list[Fault]]:
    """Return the faults for inactive ports that look like part of the fabric, and the warnings for the others."""
    fastest = max((port.rate or 0 for port in active), default=0)
    fabric_parts = {port.part for port in active if (port.rate or 0) == fastest}
    has_infiniband = any(port.layer == _INFINIBAND for port in ports)
    faults, warnings = [], []
    for port in ports:
        if port.state == "active":
            continue
        if port.layer == _INFINIBAND or (not has_infiniband and (not active or port.part in fabric_parts)):
            cause = "the subnet manager" if port.state in _AWAITS_MANAGER else "its cable and switch"
            faults.append(Fault("link", f"the port is {port.state}, expected active; check {cause}", port.name))
        else:
            warnings.append(Fault("link", f"the port is {port.state}, and seems to be outside the fabric", port.name))
    return faults, warnings


def _report(
    text_lines: list[str], adapters: list[tuple[str, _Fields, dict[str, _Fields]]], ports: list[_Port], is_whole: bool
) -> ToolReport:
    faults = error_lines("run", _ERROR, text_lines)
    warnings = error_lines("log", _WARNING, (line for line in text_lines if not _ERROR.search(line)))
    if not adapters and not faults:
        faults.append(unknown_layout("a heading for each adapter, followed by its ports"))
    elif not ports or not is_whole or not all(port.state in _STATES and port.layer in _LAYERS for port in ports):
        faults.append(gap("no complete list of ports", "the state and link layer of each port of each adapter"))
    ports = [port for port in ports if port.state in _STATES and port.layer in _LAYERS]
    active = [port for port in ports if port.state == "active"]
    failed, unused = _inactive_ports(ports, active)
    measurements = [device_count(adapters), *measured(None, [("active_ports", len(active), "count")])]
    for port in active:  # A port that is down still reports a rate.
        measurements += measured(port.name, [("link_rate", port.rate, "Gb/s")])
    devices = {
        port.name: known(
            state=port.state,
            link_layer=port.layer,
            firmware_version=port.firmware,
            device_id=f"{int(part):04x}" if (part := number(port.part)) else None,
            mtu=port.mtu,
            gid_index=port.gid_index,
        )
        for port in ports
    }
    return ToolReport(tuple(measurements) if ports else (), (*faults, *failed), (*warnings, *unused), devices=devices)
