"""What a failed node has for its vendor: the tools' logs, the kernel's lines about its devices, its adapters' ids."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterable, TypedDict

from .._hardware import kernel_events, machine, pci
from .._system import secrets, support
from .._system.commands import boot_id, read_bytes, read_value, run
from .._vendors import registry
from . import sensors
from .specification import Round, Spec

_MOST_LINES = 2000
_ARGUMENTS = "ommand line"  # the kernel's, which can name a driver among the site's servers
_NO_LINES = "[The log has no line about the devices or a fault, or cannot be read]\n"
_READ_ONLY = 0x90  # the tag of the section of a VPD that has these keywords: Linux, drivers/pci/vpd.c
_KEYWORDS = {b"SN": "serial number", b"PN": "part number"}


class Evidence(TypedDict):
    files: dict[str, str]  # by name, without credentials
    adapters: dict[str, dict[str, str]]  # what describes each RDMA device, by its name
    quotes: list[str]  # those that were sent, without the node's own credentials, which the controller does not know


def product_data(vpd: bytes) -> dict[str, str]:
    """Return the serial number and the part number in a card's vital product data."""
    found, start = {}, 0
    while start + 3 <= len(vpd) and vpd[start] & 0x80:
        end = min(len(vpd), start + 3 + int.from_bytes(vpd[start + 1 : start + 3], "little"))
        field = start + 3
        while vpd[start] == _READ_ONLY and field + 3 <= end:
            keyword, length = vpd[field : field + 2], vpd[field + 2]
            if keyword in _KEYWORDS:
                found[_KEYWORDS[keyword]] = vpd[field + 3 : field + 3 + length].decode("ascii", "replace").strip()
            field += 3 + length
        start = end
    return found


def _adapter(device: Path, sysfs: Path) -> dict[str, str]:
    function = (device / "device").resolve()
    if not pci.ADDRESS.fullmatch(function.name):
        return {}
    facts = {"address": function.name, "slot": machine.slots([function], sysfs).get(function.name, "")}
    facts.update({"model": read_value(device / "hca_type"), "firmware": read_value(device / "fw_ver")})
    try:
        facts.update(product_data(read_bytes(function / "vpd")))
    except OSError:  # a virtual function has none, and a broken adapter may not answer
        facts["GUID"] = read_value(device / "node_guid")
    return {name: text for name, text in facts.items() if text}


def adapters(sysfs: Path = pci.SYSFS) -> dict[str, dict[str, str]]:
    """Describe each RDMA device that is on the PCI bus."""
    described = {device.name: _adapter(device, sysfs) for device in pci.entries(sysfs / "class/infiniband")}
    return {name: facts for name, facts in described.items() if facts}


def about_devices(lines: Iterable[str], addresses: Iterable[str]) -> str:
    """Return the kernel's lines about these devices, their drivers or a fault. Others could tell of the site."""
    drivers = (subject for vendor in registry.VENDORS for subject in vendor.messages.subjects)
    places = re.compile("|".join(map(re.escape, [*drivers, *(address.rpartition(".")[0] for address in addresses)])))
    kept = [line for line in lines if (places.search(line) or sensors.is_notable(line)) and _ARGUMENTS not in line]
    return "".join(f"{line[: kernel_events.MAX_LINE]}\n" for line in kept[-_MOST_LINES:])


def _kernel_logs(addresses: list[str], *, has_restarted: bool) -> dict[str, str]:
    journal = ["journalctl", "-k", "--quiet", "--no-pager", "--output=short-iso", "--lines=50000", "--boot"]
    texts = {"kernel.log": run([*journal, "0"]).stdout or run(["dmesg"]).stdout}
    if has_restarted:
        texts["kernel-before-the-restart.log"] = run([*journal, "-1"]).stdout
    return {name: about_devices(text.splitlines(), addresses) or _NO_LINES for name, text in texts.items()}


def _of_the_load(rounds: list[Round]) -> dict[str, str]:
    """Name each tool's log after its check and its device. Those of the site's own checks are not for a vendor."""
    files = {}
    for number, one in enumerate(rounds):
        again = "-retry" if number else ""
        for task in (task for step in one["steps"] for task in step if task["tool"]):
            device = f"-{task['devices'][0]}" if task["near"] else ""
            files[f"{task['check']}{device}{again}.log"] = one["outputs"].get(task["id"], "")
        for when, counters in zip(("before", "after"), one["counters"]):
            read = [f"{at} {name}:\n{text}" for at, own in counters["files"].items() for name, text in own.items()]
            files[f"counters-{when}{again}.log"] = "\n".join([*read, *counters["reports"]])
        files[f"kernel-under-load{again}.log"] = "\n".join(one["status"]["kernel_log"] if one["status"] else ())
    return files


def gather(spec: Spec | None, rounds: list[Round], addresses: list[str], quotes: list[str]) -> Evidence:
    """Collect the evidence of a node with devices at these addresses. Without a `spec` it failed before any load."""
    bridges = [bridge for address in addresses for bridge in sensors.bridges(address)]
    files = _kernel_logs([*addresses, *bridges], has_restarted=spec is not None and spec["boot_id"] != boot_id())
    files.update(_of_the_load(rounds))
    known = support.known_secrets()
    clean = {name: secrets.scrub(text, known) for name, text in files.items() if text}
    return Evidence(files=clean, adapters=adapters(), quotes=[secrets.scrub(text, known) for text in quotes])
