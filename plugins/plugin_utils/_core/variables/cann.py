"""The variables of the cann role."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from ....module_utils._errors import Refusal
from . import rules

INSTALLER = (r"\w[\w.-]*\.(run|zip)", "the name of a .run or .zip file")
_PORT_KEYS = ("address", "gateway", "netdetect")


def release(text: str) -> str:
    """Return a release as CANN and MindCluster write it: with RC, and without a leading v."""
    return re.sub("rc", "RC", text.strip().removeprefix("v"), flags=re.IGNORECASE)


def _version(name: str, value: object) -> str:
    return release(rules.version(name, value))


def _driver_version(name: str, value: object) -> str:
    """Return the version in lower case, since the driver writes rc."""
    return rules.version(name, value).lower()


def _port(name: str, value: object) -> dict[str, str]:
    """Return a port's settings as hccn.conf has them, with the netmask apart from the address."""
    expected = "an IPv4 address such as 10.20.0.11/24, and at most a gateway in that network and a netdetect address"
    refusal = Refusal(f"{name} holds {value!r}", expected, "Correct it")
    if not isinstance(value, Mapping) or not set(value) <= set(_PORT_KEYS) or "/" not in str(value.get("address")):
        raise refusal
    try:
        interface = ipaddress.IPv4Interface(str(value["address"]))
        others = {key: ipaddress.IPv4Address(str(value[key])) for key in _PORT_KEYS[1:] if key in value}
    except ValueError as error:
        raise refusal from error
    if others.get("gateway", interface.ip) not in interface.network:
        raise refusal
    return {"address": str(interface.ip), "netmask": str(interface.netmask)} | {k: str(v) for k, v in others.items()}


@dataclass(frozen=True)
class Variables:
    cann_version: Annotated[str | None, _version]
    cann_driver_version: Annotated[str | None, _driver_version]
    cann_components: list[str]
    cann_allow_firmware: bool
    cann_allow_no_rollback: bool
    cann_repo_url: Annotated[str | None, rules.url]
    cann_installer_dir: Annotated[str | None, rules.path]
    cann_checksums: Annotated[dict[str, str], rules.mapping(rules.text(*INSTALLER), rules.sha256)]
    cann_uid: Annotated[int, rules.account_id]
    cann_gid: Annotated[int, rules.account_id]
    cann_install_for_all: bool | None
    # By port, with the keys of hccn.conf.
    cann_hccn_ports: Annotated[
        dict[str, dict[str, str]], rules.mapping(rules.text(r"[1-5]?\d", "a port's number"), _port)
    ]


def check(settings: Variables) -> None:
    """Refuse values that contradict each other."""
    if settings.cann_driver_version and not settings.cann_version:
        raise Refusal("cann_driver_version is set alone", "", "Set cann_version too, or unset it")
    if settings.cann_repo_url and settings.cann_installer_dir:
        raise Refusal("cann_repo_url and cann_installer_dir are both set", "", "Unset one of them")
    if "kernels" in settings.cann_components and "toolkit" not in settings.cann_components:
        raise Refusal("cann_components has kernels without toolkit", "", "Add toolkit")
    addresses = [port["address"] for port in settings.cann_hccn_ports.values()]
    if twice := sorted({address for address in addresses if addresses.count(address) > 1}):
        raise Refusal(f"cann_hccn_ports has {twice[0]} twice", "", "Correct it")
