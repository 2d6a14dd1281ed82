"""The `key=value` files of an Ascend node: version.info, the install.info files and hccn.conf."""

from __future__ import annotations

import re

from ._report import ToolReport, device_count, gap, known, lines, unreadable

_PAIR = re.compile(r"([\w-]+) ?= ?(.*)")
_PORT_KEY = re.compile(r"(\w+)_(\d{1,2})")
_IPV4 = re.compile(r"\d{1,3}(\.\d{1,3}){3}")


def _pairs(text: str) -> dict[str, str]:
    return {pair[1]: pair[2] for line in lines(text) if (pair := _PAIR.fullmatch(line))}


def parse_version(text: str) -> ToolReport:
    """Read a version.info, or the toolkit's install.info.

    `package_version` is the HDK's, also in the firmware's file. `version_dir` is the CANN release of the kernels.
    """
    pairs = {key.lower(): value for key, value in _pairs(text).items()}
    if not re.fullmatch(r"v?\d[\w.-]{0,60}", pairs.get("version", ""), re.ASCII):
        return unreadable("no version", "a line such as Version=25.2.0")
    keys = ("version", "package_version", "version_dir", "innerversion", "arch", "path")
    spans = {key: re.findall(r"\[([^][]*)\]", value) for key, value in pairs.items() if key.startswith("compatible_")}
    return ToolReport(facts=known(**{key: pairs.get(key) for key in keys}) | spans)


def parse_install(text: str) -> ToolReport:
    """Read /etc/ascend_install.info."""
    pairs = _pairs(text)
    if not (pairs.get("UserName") and pairs.get("UserGroup")):
        return unreadable("no user and group", "the text of /etc/ascend_install.info")
    return ToolReport(
        facts=known(
            user=pairs["UserName"],
            group=pairs["UserGroup"],
            path=pairs.get("Driver_Install_Path_Param"),
            for_all=pairs.get("Driver_Install_For_All") == "yes",
        )
    )


def parse_hccn(text: str) -> ToolReport:
    """Read hccn.conf. A device is a port that has an address."""
    settings: dict[str, dict[str, str]] = {}
    for key, value in _pairs(text).items():
        if found := _PORT_KEY.fullmatch(key):
            settings.setdefault(found[2], {})[found[1]] = value
    ports = {port: own for port, own in settings.items() if {"address", "IPv6address"} & own.keys()}
    if not ports:
        return unreadable("no port", "lines such as address_0=10.20.0.11")
    faults = [
        gap("an incomplete address", "an IPv4 address and its netmask", port)
        for port, own in ports.items()
        if "address" in own and not all(_IPV4.fullmatch(own.get(key, "")) for key in ("address", "netmask"))
    ]
    return ToolReport((device_count(ports),), tuple(faults), devices=ports)
