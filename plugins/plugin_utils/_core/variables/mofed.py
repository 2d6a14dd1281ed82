"""The variables of the mofed role."""

import re
from dataclasses import dataclass
from typing import Annotated, Protocol

from ....module_utils._errors import Refusal
from . import rules

INBOX = "inbox"
MLNX_OFED = r"\d+\.\d+-\d+(?:\.\d+){3}"
DOCA = r"\d\.\d+\.\d+"


def _version(name: str, value: object) -> str:
    """Return the bare release, also from what `ofed_info -s` prints and from `doca-3.2.1`."""
    text = re.sub(r"^(mlnx_ofed(_linux)?|doca(-ofed)?)[- ]|:$", "", rules.version(name, value).lower())
    expected = "inbox, a full DOCA release such as 3.2.1, or a full MLNX_OFED release such as 24.10-4.1.4.0"
    return rules.text(f"{INBOX}|{MLNX_OFED}|{DOCA}", expected)(name, text)


def _source(name: str, value: str) -> str:
    return rules.path(name, value) if value.startswith("/") else rules.url(name, value)


@dataclass(frozen=True)
class Variables:
    mofed_version: Annotated[str | None, _version]
    mofed_tarball_url: Annotated[str | None, _source]
    mofed_tarball_sha256: Annotated[str | None, rules.sha256]
    mofed_repo_url: Annotated[str | None, rules.url]
    mofed_key_url: Annotated[str | None, rules.url]
    mofed_key_fingerprints: Annotated[list[str], rules.each(rules.fingerprint)]
    mofed_fabric_ports: Annotated[
        list[str], rules.each(rules.text(r"\w[\w.:-]{0,63}", "a port such as mlx5_0, mlx5_0:1 or ibs11"))
    ]
    mofed_fabric_port_count: Annotated[int | None, rules.between(1, 1024)]
    mofed_fabric_rate: Annotated[int | None, rules.between(1, 10**5)]
    mofed_device_gid: Annotated[int | None, rules.account_id]
    mofed_memlock: bool | None
    mofed_netns_mode: str | None
    mofed_disable_acs: bool | None


class _Settings(Protocol):
    """What the functions below read, of this role and of device_plugins."""

    @property
    def mofed_version(self) -> str | None: ...

    @property
    def mofed_netns_mode(self) -> str | None: ...

    @property
    def device_plugins_rdma_enabled(self) -> bool | None: ...


def runs_plugin(settings: _Settings) -> bool:
    """Return whether the RDMA device plugin is wanted. Unless told, it runs wherever mofed_version is set."""
    enabled = settings.device_plugins_rdma_enabled
    return settings.mofed_version is not None if enabled is None else enabled


def check(settings: _Settings) -> None:
    """Refuse values that contradict each other."""
    if settings.mofed_netns_mode == "exclusive" and runs_plugin(settings):
        raise Refusal(
            "mofed_netns_mode is exclusive, and the RDMA shared device plugin exits in that mode",
            "shared mode wherever the plugin runs",
            "Set mofed_netns_mode=shared, or device_plugins_rdma_enabled=false",
        )
