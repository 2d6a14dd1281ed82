"""The firmware settings of RDMA adapters, and the QoS of their RoCE ports, as they are in effect.

The tools' outputs are parsed on the node, because the firmware's table is large and like adapters can share one.
"""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, Sequence, TypedDict

from .._hardware import pci, rdma_ports
from .._system import timeouts
from .._system.commands import TIMED_OUT, Output, read, read_value, run, tail, which

TRUST, DSCP_MAP, PFC = "trust", "DSCP map", "PFC"
ECN_SENDER, ECN_RECEIVER, TRAFFIC_CLASS = "ECN as a sender", "ECN as a receiver", "traffic class"

SECONDS = 40  # for each tool. With the grace, that stays below what counts as a hang
_GRACE = 5
_KILLED = (-9, 128 + 9)
_ROW = re.compile(r"^[ *](RO)? +(\w.*)$", re.MULTILINE)


class Firmware(TypedDict):
    """What one or more cards answered alike."""

    addresses: list[str]  # of each card's first function
    tool: str
    current: dict[str, str]
    changed: list[str]  # the settings that are not at their default
    pending: dict[str, str]  # the values of the next boot, where they differ
    problem: str  # why all or some of the settings could not be read


class Qos(TypedDict):
    """One active RoCE port."""

    device: str
    port: int
    pci_address: str
    netdev: str
    values: dict[str, str | None]  # None for one that is not readable here
    problem: str  # why no tool told the trust and PFC


class AdapterSettings(TypedDict):
    firmware: list[Firmware]
    qos: list[Qos]


class _Query(NamedTuple):
    """The commands that read one card or port, or the reason for which there are none."""

    commands: Sequence[Sequence[str]] = ()
    obstacle: str = ""


def _complaint(tool: str, output: Output) -> str:
    if output.rc in (TIMED_OUT, *_KILLED):
        return f"{tool} gave no answer in {SECONDS} s"
    errors = [line for line in output.stdout.splitlines() if line.startswith("-E-")]
    said = errors[0] if errors else tail(output.stderr or output.stdout, 1)
    return f"{tool} exited with {output.rc}: {said}" if output.rc else f"{tool} printed no settings"


def _columns(row: str, count: int) -> list[str]:
    """Return a row's name and values. A name or a value that fills its column has no space after it."""
    words = row.replace(")", ") ").split()
    if len(words) == count > 1:
        likely = "|".join(map(re.escape, words[1:]))  # the default is mostly one of the other values
        if default := re.search(rf"(?:{likely}|(?:True|False)\(\d\)|\d+)$", words[0]):
            words[:1] = [words[0][: default.start()], default[0]]
    return words


def parse_firmware(tool: str, output: Output) -> Firmware:
    """Parse `-e query`, as mlxconfig/mlxcfg_ui.cpp of Mellanox/mstflint prints it at d3544651 and at b9d9e844.

    Where some settings cannot be queried, the tool prints the others and then fails. Arrays are not printed.
    """
    found = Firmware(addresses=[], tool=tool, current={}, changed=[], pending={}, problem="")
    header = re.search(r"^Configurations:(.*)$", output.stdout, re.MULTILINE)
    titles = re.findall("Default|Current|Next Boot", header[1]) if header else []
    if titles and "Current" not in titles:
        found["problem"] = "the firmware does not tell its current settings"
        return found
    table = output.stdout[header.end() :].partition("\n-E-")[0] if header else ""
    for read_only, line in _ROW.findall(table) if output.rc not in (TIMED_OUT, *_KILLED) else ():
        name, *values = _columns(line, len(titles))
        row = dict(zip(titles, values))
        if len(values) != len(titles) or row["Current"].startswith(("Array", "N/A")):
            continue
        current = found["current"][name] = row["Current"]
        if row.get("Default", "N/A") not in (current, "N/A"):
            found["changed"].append(name)
        if not read_only and row.get("Next Boot", "N/A") not in (current, "N/A"):
            found["pending"][name] = row["Next Boot"]
    if output.rc or not found["current"]:
        found["problem"] = _complaint(tool, output)
    return found


def _priorities(flags: Sequence[bool]) -> str:
    enabled = [str(priority) for priority, flag in enumerate(flags) if flag]
    if not enabled:
        return "disabled"
    return "on all priorities" if all(flags) else f"on priority {','.join(enabled)}"


def _dscp_map(priorities: dict[int, int]) -> str:
    """Describe the DSCP values that do not get the firmware's default priority, which is an eighth of each."""
    moved = [f"{dscp}:{priority}" for dscp, priority in sorted(priorities.items()) if priority != dscp // 8]
    return " ".join(moved) or "default"


def parse_mlnx_qos(text: str) -> dict[str, str]:
    """Parse `mlnx_qos -i INTERFACE`: `pretty_print` in python/mlnx_qos of Mellanox/mlnx-tools@8fbfd9c."""
    found = {}
    if trust := re.search(r"^Priority trust state: (pcp|dscp)$", text, re.MULTILINE):
        rows = re.findall(r"prio:(\d) dscp:([\d,]+)", text)
        found[TRUST] = trust[1]
        found[DSCP_MAP] = _dscp_map({int(dscp): int(own) for own, row in rows for dscp in re.findall(r"\d+", row)})
    if flags := re.search(r"^\s+enabled((?: +[01]){8})", text, re.MULTILINE):
        found[PFC] = _priorities([flag == "1" for flag in flags[1].split()])
    return found


def parse_dcb(pfc: str, app: str) -> dict[str, str]:
    """Parse dcb's `prio-pfc` and `dscp-prio`: dcb_pfc.c and dcb_app.c of iproute2/iproute2@83699d3d.

    A port trusts DSCP while it has a DSCP entry, which is how mlnx_qos tells it too.
    """
    flags = re.findall(r"\d:(on|off)", pfc)
    if not flags:
        return {}
    entries = {int(dscp): int(priority) for dscp, priority in re.findall(r"(\d+):(\d)", app)}
    trust = "dscp" if entries else "pcp"
    return {TRUST: trust, DSCP_MAP: _dscp_map(entries), PFC: _priorities([flag == "on" for flag in flags])}


def _ecn(directory: Path) -> str | None:
    """Name the priorities that have ECN. A file is empty when the firmware does not answer."""
    flags = [read_value(directory / "enable" / str(priority)) for priority in range(8)]
    return _priorities([flag == "1" for flag in flags]) if all(flags) else None


def _traffic_class(path: Path) -> str | None:
    """Return the class that is forced on all verbs. The file's other rules name addresses, which nodes do not share."""
    if (text := read(path)) is None:
        return None
    found = re.search(r"^Global tclass=(\d+)", text, re.MULTILINE)
    return found[1] if found else "unset"


def _interface(function: Path, port: rdma_ports.PortState) -> str:
    """Return the port's own interface. That of its GIDs may be a bond, which has no QoS."""
    own = [net.name for net in pci.entries(function / "net") if read_value(net / "dev_port") == str(port["port"] - 1)]
    return next((name for name in own if name == port["netdev"]), min(own, key=len, default=""))


def _port(port: rdma_ports.PortState, sysfs: Path) -> Qos:
    """Return a port with the settings that OFED's driver shows in sysfs. The distribution's shows none."""
    address = port["pci_address"] or ""
    function = pci.function_at(address, sysfs)
    netdev = _interface(function, port)
    values = {
        **dict.fromkeys((TRUST, DSCP_MAP, PFC)),
        ECN_SENDER: _ecn(function / "net" / netdev / "ecn/roce_rp"),
        ECN_RECEIVER: _ecn(function / "net" / netdev / "ecn/roce_np"),
        TRAFFIC_CLASS: _traffic_class(function / f"infiniband/{port['device']}/tc/{port['port']}/traffic_class"),
    }
    return Qos(device=port["device"], port=port["port"], pci_address=address, netdev=netdev, values=values, problem="")


def _firmware_query(address: str) -> _Query:
    """Address the card on the bus, which needs no `mst start`."""
    if tool := next(filter(which, ("mlxconfig", "mstconfig")), None):
        return _Query([[tool, "-d", address, "-e", "query"]])
    return _Query(obstacle="neither mlxconfig nor mstconfig is installed")


def _qos_query(netdev: str) -> _Query:
    if not netdev:
        return _Query(obstacle="the port has no interface in the host's network namespace")
    if which("mlnx_qos"):
        return _Query([["mlnx_qos", "-i", netdev]])
    if which("dcb"):
        parts = ("pfc", "prio-pfc"), ("app", "dscp-prio")
        return _Query([["dcb", "-N", part, "show", "dev", netdev, attribute] for part, attribute in parts])
    return _Query(obstacle="neither mlnx_qos nor dcb is installed")


def _ask(query: _Query) -> list[Output]:
    """Run a query. A slow tool gets SIGTERM first, since mlxconfig puts that off until it has freed the card's lock."""
    limit = ["timeout", "-k", str(_GRACE), str(SECONDS)]
    return [run([*limit, *command], timeout=SECONDS + 2 * _GRACE) for command in query.commands]


def _firmware(cards: Sequence[str], queries: Sequence[_Query], answers: Sequence[list[Output]]) -> list[Firmware]:
    """Parse each card's answer, and keep one of those that are alike."""
    distinct: dict[str, Firmware] = {}
    for address, query, outputs in zip(cards, queries, answers):
        found = Firmware(addresses=[], tool="", current={}, changed=[], pending={}, problem=query.obstacle)
        if outputs:
            found = parse_firmware(query.commands[0][0], outputs[0])
        distinct.setdefault(repr(found), found)["addresses"].append(address)
    return list(distinct.values())


def _add_answer(port: Qos, query: _Query, outputs: Sequence[Output]) -> None:
    if not outputs:
        port["problem"] = query.obstacle
        return
    tool, texts = query.commands[0][0], [output.stdout for output in outputs]
    failed = [output for output in outputs if output.rc]
    found = {} if failed else parse_dcb(*texts) if tool == "dcb" else parse_mlnx_qos(*texts)
    port["values"].update(found)
    if not found:
        port["problem"] = _complaint(tool, (failed or outputs)[0])


def observe(adapters: Sequence[pci.PciDevice], sysfs: Path = pci.SYSFS) -> AdapterSettings:
    """Read each card and each active RoCE port, all at once. A virtual function has no settings of its own."""
    ports = rdma_ports.ports(sysfs) if adapters else []
    for_switches = {port["pci_address"] for port in ports if port["management"]}
    functions = [each["pci_address"] for each in adapters if not each["virtual_function"]]
    functions = [address for address in functions if address not in for_switches]
    cards = sorted({address.rpartition(".")[0]: address for address in reversed(functions)}.values())
    roce = [
        _port(port, sysfs)
        for port in ports
        if port["pci_address"] in functions and port["link_layer"] == rdma_ports.ETHERNET and rdma_ports.is_active(port)
    ]
    queries = [*map(_firmware_query, cards), *(_qos_query(port["netdev"]) for port in roce)]
    if timeouts.current and timeouts.current.wary:
        queries = [_Query(obstacle="a device or a program of the node hangs")] * len(queries)
    with ThreadPoolExecutor(len(queries) or 1) as pool:
        answers = list(pool.map(_ask, queries))
    for port, query, outputs in zip(roce, queries[len(cards) :], answers[len(cards) :]):
        _add_answer(port, query, outputs)
    return AdapterSettings(firmware=_firmware(cards, queries, answers), qos=roce)
