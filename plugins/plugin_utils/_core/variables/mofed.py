"""The variables of the mofed role."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ....module_utils._errors import Refusal
from . import rules

if TYPE_CHECKING:
    from ..settings import Settings

INBOX = "inbox"
MLNX_OFED = r"\d+\.\d+-\d+(?:\.\d+){3}"
DOCA = r"\d\.\d+\.\d+"
# What YAML makes of Mellanox's ids when they have 0x and no quotes. Any other number stands for its digits.
_CONVERTED_IDS = {0x15B3, *range(0x1000, 0x1100)}


def _pci_id(name: str, value: Any) -> Any:
    expected = "a quoted PCI id such as '15b3' or '0x1021'"
    if isinstance(value, int) and value in _CONVERTED_IDS:
        found = f"{name} holds the number {value}, which is how YAML reads {value:#x}"
        raise Refusal(found, expected, f"Write '{value:x}', in quotes")
    return rules.text("(0[xX])?[0-9a-fA-F]{4}", expected)(name, value)[-4:].lower()


_SELECTORS: dict[str, rules.Rule] = {
    "vendors": _pci_id,
    "deviceIDs": _pci_id,
    "drivers": rules.text(r"[\w-]+", "a driver such as mlx5_core"),
    "ifNames": rules.text(r"[\w.-]{1,15}", "an interface name such as ibs11"),
    "linkTypes": rules.text("ether|infiniband", "ether or infiniband"),
}


@dataclass(frozen=True)
class Variables:
    mofed_version: str | None
    mofed_tarball_url: str | None
    mofed_tarball_sha256: str | None
    mofed_repo_url: str | None
    mofed_key_url: str | None
    mofed_key_fingerprints: list[str]
    mofed_fabric_ports: list[str]
    mofed_fabric_port_count: int | None
    mofed_fabric_rate: int | None
    mofed_device_gid: int | None
    mofed_memlock: bool | None
    mofed_netns_mode: str | None
    mofed_disable_acs: bool | None


def _version(name: str, value: Any) -> str:
    """Also takes what `ofed_info -s` prints, and `doca-3.2.1`."""
    text = re.sub(r"^(mlnx_ofed(_linux)?|doca(-ofed)?)[- ]|:$", "", rules.version(name, value).lower())
    expected = "inbox, a full DOCA release such as 3.2.1, or a full MLNX_OFED release such as 24.10-4.1.4.0"
    return str(rules.text(f"{INBOX}|{MLNX_OFED}|{DOCA}", expected)(name, text))


def _source(name: str, value: str) -> Any:
    return (rules.path if value.startswith("/") else rules.url)(name, value)


def _selectors(name: str, given: dict[str, Any]) -> dict[str, list[str]]:
    if unknown := [str(key) for key in given if key not in _SELECTORS]:
        raise Refusal(f"{name} has the key {', '.join(unknown)}", f"some of {', '.join(_SELECTORS)}", "Correct it")
    lists = {key: values if isinstance(values, list) else [values] for key, values in given.items()}
    return {key: rules.each(_SELECTORS[key])(f"{name}.{key}", values) for key, values in lists.items() if values}


RULES: dict[str, rules.Rule] = {
    "mofed_version": _version,
    "mofed_tarball_url": _source,
    "mofed_tarball_sha256": rules.sha256,
    "mofed_repo_url": rules.url,
    "mofed_key_url": rules.url,
    "mofed_key_fingerprints": rules.each(rules.fingerprint),
    "mofed_fabric_ports": rules.each(rules.text(r"\w[\w.:-]{0,63}", "a port such as mlx5_0, mlx5_0:1 or ibs11")),
    "mofed_fabric_port_count": rules.between(1, 1024),
    "mofed_fabric_rate": rules.between(1, 10**5),
    "mofed_device_gid": rules.account_id,
    "device_plugins_rdma_selectors": _selectors,
}


def runs_plugin(settings: Settings) -> bool:
    enabled = settings.device_plugins_rdma_enabled
    return settings.mofed_version is not None if enabled is None else enabled


def check(settings: Settings) -> None:
    """Refuse values that contradict each other."""
    if settings.mofed_netns_mode == "exclusive" and runs_plugin(settings):
        raise Refusal(
            "mofed_netns_mode is exclusive, and the RDMA shared device plugin exits in that mode",
            "shared mode wherever the plugin runs",
            "Set mofed_netns_mode=shared, or device_plugins_rdma_enabled=false",
        )
