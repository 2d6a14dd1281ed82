"""The variables of the flow, the kernel, ROCm, device access, containerd and labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ....module_utils._errors import Refusal
from .. import versions
from . import rules

if TYPE_CHECKING:
    from ..settings import Settings

_OWN_KEY = rf"(?!accel\.nodes/){rules.LABEL_KEY}"
_PROTECTED_ARGS = r"(root|rootflags|rootfstype|console|init|initrd|BOOT_IMAGE|accel_nodes\.\w+)(=|$)"


def _kernel_args(name: str, value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    words = [word for item in items for word in (item.split() if isinstance(item, str) else [item])]
    expected = "arguments of letters, digits and _.,:;=/+@- that leave root, console and init alone"
    rule = rules.text(rf"(?!{_PROTECTED_ARGS})\w[\w.,:;=/+@-]*", expected)
    return [rule(name, word) for word in words]  # with their repeats


def _no_proxy(name: str, value: str) -> str:
    """A list arrives as its repr. Not every program that reads no_proxy skips spaces."""
    hosts = rules.structure(name, value) if value.startswith(("['", '["', "[]")) else [value]
    return ",".join(word for host in hosts for word in str(host).replace(",", " ").split())


def _process_names(name: str, values: list[str]) -> list[str]:
    return [value.strip() for value in values if value.strip()]


_budget = rules.text(r"[1-9]\d*|([1-9]\d?|100)%", "a number of nodes from 1, or a percentage")
_handler = rules.text(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "a handler name: lower-case letters, digits and dashes")


@dataclass(frozen=True)
class Variables:
    accel_pool: str
    accel_device_count: int | None
    accel_include_cpu_hosts: bool
    accel_catalogue: dict[str, Any]
    accel_allow_untested: bool
    accel_allow_drain: bool | None
    accel_allow_reboot: bool
    accel_allow_control_plane: bool
    accel_retry_failed: bool
    accel_os_updates: str
    accel_kubeconfig: str | None
    accel_kube_context: str | None
    accel_node_name: str | None
    accel_namespace: str
    accel_lock_takeover: str | None
    accel_proxy: str | None
    accel_no_proxy: str | None
    accel_artifact_cache: str
    accel_image_pull_secrets: list[str]
    accel_max_unavailable: str
    accel_zone_labels: list[str]
    accel_max_unavailable_per_zone: str
    accel_max_quarantined: int
    accel_recover_attempts: int
    accel_recover_days: int
    accel_drain_timeout: int
    accel_drain_force: bool
    accel_drain_delete_emptydir: bool
    accel_drain_wait_labels: dict[str, str]
    accel_drain_wait_timeout: int
    accel_drain_pause_labels: list[str]
    accel_drain_ignore_holders: list[str]
    accel_package_lock_timeout: int
    accel_reboot_timeout: int
    accel_verify_timeout: int
    accel_verify_image: str
    accel_verify_waive: list[str]
    accel_defer_verification: bool
    kernel_version: str | None
    kernel_args: list[str]
    kernel_vendor_args: bool
    kernel_extra_modules: bool
    kernel_skip_modules: list[str]
    kernel_sysctls: dict[str, str]
    kernel_disable_auto_updates: bool | None
    kernel_trial_timeout: int
    kernel_allow_no_fallback: bool
    rocm_version: str | None
    rocm_driver_version: str | None
    rocm_packages: list[str]
    rocm_repo_url: str | None
    rocm_key_url: str | None
    rocm_sdk_repo_url: str | None
    rocm_sdk_key_url: str | None
    rocm_key_fingerprints: list[str]
    device_access_render_group: str
    device_access_render_gid: int | None
    device_access_video_gid: int | None
    device_access_renumber: bool
    device_access_members: list[str]
    container_runtime_handlers: dict[str, str]
    container_runtime_default: str | None
    container_runtime_cdi: bool | None
    container_runtime_config_path: str | None
    container_runtime_take_over: bool
    node_labels_extra: dict[str, str]
    node_labels_taints: list[str]


RULES: dict[str, rules.Rule] = {
    "accel_pool": rules.text(r"[a-z0-9]([a-z0-9-]{0,28}[a-z0-9])?", "up to 30 lower-case letters, digits and dashes"),
    "accel_device_count": rules.between(0, 1024),
    "accel_max_quarantined": rules.between(1, 10**6),
    "accel_recover_attempts": rules.between(1, 100),
    "accel_recover_days": rules.between(1, 3650),
    "accel_node_name": rules.object_name,
    "accel_namespace": rules.object_name,
    "accel_proxy": rules.text(r"https?://\S+", "an http or https URL"),
    "accel_no_proxy": _no_proxy,
    "accel_image_pull_secrets": rules.each(rules.object_name),
    "accel_max_unavailable": _budget,
    "accel_max_unavailable_per_zone": _budget,
    "accel_zone_labels": rules.each(rules.label_key),
    "accel_drain_wait_labels": rules.mapping(rules.label_key, rules.label_value),
    "accel_drain_wait_timeout": rules.between(0, 10**7),
    "accel_drain_pause_labels": rules.each(rules.label_key),
    "accel_drain_ignore_holders": _process_names,
    "accel_verify_image": rules.image,
    "kernel_version": lambda name, value: rules.text(r"\d+\.\d+[\w.+~-]*", "a release such as 6.8.0-60-generic")(
        name, versions.clean(value, name)
    ),
    "kernel_args": _kernel_args,
    "kernel_skip_modules": rules.each(rules.text(r"\w[\w.+-]*", "the name of a DKMS module")),
    "kernel_sysctls": rules.mapping(
        rules.text(r"\w+(\.[\w/-]+)+", "a key such as kernel.numa_balancing"),
        rules.text(r"[\w|/%][\w \t.,:|/%+-]*|-\d+", "a value of one line"),
    ),
    "rocm_version": rules.version,
    "rocm_driver_version": rules.version,
    "rocm_packages": rules.each(rules.text(r"[a-z0-9][a-z0-9.+-]*[a-z0-9]", "a package name without a version")),
    "rocm_repo_url": rules.url,
    "rocm_key_url": rules.url,
    "rocm_sdk_repo_url": rules.url,
    "rocm_sdk_key_url": rules.url,
    "rocm_key_fingerprints": rules.each(rules.fingerprint),
    "device_access_render_group": rules.text(
        r"(?!root$|video$)[a-z_][a-z0-9_-]{0,31}", "a group other than root and video"
    ),
    "device_access_render_gid": rules.account_id,
    "device_access_video_gid": rules.account_id,
    "device_access_members": rules.each(rules.text(r"\w[\w.@-]*", "a user name")),
    "container_runtime_handlers": rules.mapping(_handler, rules.path),
    "container_runtime_default": _handler,
    "container_runtime_config_path": rules.path,
    "node_labels_extra": rules.mapping(rules.text(_OWN_KEY, "a label key outside accel.nodes/"), rules.label_value),
    "node_labels_taints": rules.each(
        rules.text(
            rf"{_OWN_KEY}(=({rules.NAME})?)?:(NoSchedule|PreferNoSchedule|NoExecute)",
            "key=value:Effect with a key outside accel.nodes/, and NoSchedule, PreferNoSchedule or NoExecute",
        )
    ),
}


def check(settings: Settings) -> None:
    if settings.kernel_args and not settings.kernel_version:
        raise Refusal("kernel_args is set without kernel_version", "both", "Set kernel_version, which owns the boot")
    if (settings.rocm_driver_version or settings.rocm_packages) and not settings.rocm_version:
        raise Refusal(
            "rocm_driver_version or rocm_packages is set without rocm_version", "a release", "Set rocm_version"
        )
    gid = settings.device_access_render_gid
    if gid is not None and gid == settings.device_access_video_gid:
        raise Refusal(f"device_access_render_gid and device_access_video_gid are both {gid}", "two gids", "Change one")
