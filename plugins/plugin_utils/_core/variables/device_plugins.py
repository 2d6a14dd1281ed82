"""The variables of the device plugins."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ....module_utils._errors import Refusal
from . import rules

if TYPE_CHECKING:
    from ..settings import Settings


@dataclass(frozen=True)
class Variables:
    device_plugins_amd_enabled: bool
    device_plugins_amd_image: str | None
    device_plugins_amd_labeller_enabled: bool
    device_plugins_amd_labeller_image: str | None
    device_plugins_priority_class: str
    device_plugins_priority: int | None
    device_plugins_nvidia_enabled: bool
    device_plugins_nvidia_image: str | None
    device_plugins_nvidia_mig_strategy: str
    device_plugins_nvidia_compat_with_cpu_manager: bool
    device_plugins_nvidia_allow_unrequested: bool
    device_plugins_ascend_enabled: bool
    device_plugins_ascend_image: str | None
    device_plugins_hami_version: str | None
    device_plugins_hami_chart: str | None
    device_plugins_hami_helm: str
    device_plugins_hami_image_mirror: str | None
    device_plugins_hami_ascend_image: str | None
    device_plugins_hami_node_policy: str
    device_plugins_hami_device_policy: str
    device_plugins_hami_scheduler_resources: dict[str, Any]
    device_plugins_hami_memory_scaling: float | None
    device_plugins_hami_values: dict[str, Any]
    device_plugins_pull_registry: str | None
    device_plugins_pull_username: str | None
    device_plugins_pull_password: str | None = field(repr=False)
    device_plugins_rdma_enabled: bool | None
    device_plugins_rdma_image: str | None
    device_plugins_rdma_resource: str
    device_plugins_rdma_hca_max: int
    device_plugins_rdma_selectors: dict[str, Any]


def _scaling(name: str, value: float) -> float:
    if not 0 < value <= 100:
        raise Refusal(f"{name} is {value}", "a factor above 0 and up to 100", "Correct it")
    return value


def _resources(name: str, value: dict[str, Any]) -> Any:
    amounts = rules.mapping(
        rules.text("cpu|memory|ephemeral-storage", "cpu, memory or ephemeral-storage"),
        rules.text(r"\d+(\.\d+)?([mkMGT]|[KMGT]i)?", "a quantity such as 500m or 1Gi"),
    )
    if not all(key in ("requests", "limits") and isinstance(part, dict) for key, part in value.items()):
        raise Refusal(f"{name} is {value!r}", "mappings under requests and limits", "Correct it")
    return {key: amounts(name, part) for key, part in value.items()}


_REGISTRY = r"[a-z0-9][a-z0-9.-]*(:\d+)?"
_FILE = r"[\w~./][\w./+-]*"

RULES: dict[str, rules.Rule] = {
    "device_plugins_ascend_image": rules.image,
    "device_plugins_hami_version": rules.version,
    "device_plugins_hami_chart": rules.text(
        rf"https?://[\w.:\[\]-]+(/[\w.~%+/=-]*)?|{_FILE}\.(tgz|tar\.gz)",
        "the URL of a Helm repository, with no password, or the path of a .tgz",
    ),
    "device_plugins_hami_helm": rules.text(_FILE, "a program's name or path"),
    "device_plugins_hami_image_mirror": rules.text(rf"{_REGISTRY}(/[\w.-]+)*", "a registry with an optional path"),
    "device_plugins_hami_ascend_image": rules.image,
    "device_plugins_hami_scheduler_resources": _resources,
    "device_plugins_hami_memory_scaling": _scaling,
    "device_plugins_pull_registry": rules.text(_REGISTRY, "a registry as HOST or HOST:PORT"),
    "device_plugins_pull_username": rules.text(r"[!-9;-~]+", "a user name without spaces or colons"),
    "device_plugins_amd_image": rules.image,
    "device_plugins_amd_labeller_image": rules.image,
    "device_plugins_priority_class": rules.text(f"({rules.DNS})?", "a PriorityClass name"),
    "device_plugins_priority": rules.between(-(2**31), 10**9),
    "device_plugins_nvidia_image": rules.image,
    "device_plugins_rdma_image": rules.image,
    "device_plugins_rdma_resource": rules.text(
        rf"{rules.DNS}/[A-Za-z0-9](\w{{0,61}}[A-Za-z0-9])?", "a resource such as rdma/ib, with no dash after the slash"
    ),
    "device_plugins_rdma_hca_max": rules.between(1, 10**5),
}


def check(settings: Settings) -> None:
    login = [f"device_plugins_pull_{part}" for part in ("registry", "username", "password")]
    if 0 < len(unset := [name for name in login if getattr(settings, name) is None]) < len(login):
        raise Refusal(f"The pull secret lacks {' and '.join(unset)}", "all three of its variables", "Set them all")
    if settings.device_plugins_hami_memory_scaling is not None and not settings.device_plugins_hami_version:
        raise Refusal(
            "device_plugins_hami_memory_scaling is set in a pool without HAMi",
            "HAMi, since the vendors' plugins hand out whole devices",
            "Set device_plugins_hami_version, or remove it",
        )
    if settings.device_plugins_hami_version and settings.device_plugins_nvidia_mig_strategy != "none":
        found = "device_plugins_nvidia_mig_strategy is set in a pool with HAMi"
        raise Refusal(found, "none, since HAMi slices whole GPUs", "Remove it, or device_plugins_hami_version")
    name = settings.device_plugins_priority_class
    if settings.device_plugins_priority is not None and (not name or name.startswith("system-")):
        raise Refusal(
            f"device_plugins_priority is set for the class {name!r}",
            "a class of your own",
            "Name one in device_plugins_priority_class",
        )
