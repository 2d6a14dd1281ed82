"""A host's variables, validated against the roles' argument specs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.yaml import yaml_load

from ..module_utils._errors import Refusal
from . import _input_rules

ROLES = ("kernel", "rocm", "device_access", "container_runtime", "node_labels", "device_plugins")


@dataclass(frozen=True)
class Settings:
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
    accel_image_pull_secrets: list[str]
    accel_max_unavailable: str
    accel_zone_labels: list[str]
    accel_max_unavailable_per_zone: str
    accel_max_quarantined: int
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
    device_plugins_amd_enabled: bool
    device_plugins_amd_image: str | None
    device_plugins_amd_labeller_enabled: bool
    device_plugins_amd_labeller_image: str | None
    device_plugins_priority_class: str
    device_plugins_priority: int | None


@cache
def options() -> dict[str, dict[str, Any]]:
    """Every variable's specification, by name."""
    roles = Path(__file__).parents[2] / "roles"
    specs = (yaml_load((roles / role / "meta/argument_specs.yml").read_text()) for role in ("accel", *ROLES))
    return {name: option for spec in specs for name, option in spec["argument_specs"]["main"]["options"].items()}


def _tidy(name: str, value: Any) -> Any:
    """Undo what `-e key=value` and hurried typing do to a value. None stands for unset."""
    if isinstance(value, str):
        value = value.strip()
        if value[:1] in ("[", "{") and options()[name]["type"] in ("list", "dict", "raw"):
            return _input_rules.structure(name, value)
        return value if value or name == "device_plugins_priority_class" else None
    return value


def load(variables: Mapping[str, Any]) -> Settings:
    given = {name: _tidy(name, variables[name]) for name in options() if name in variables}
    given = {name: value for name, value in given.items() if value is not None}
    result = ArgumentSpecValidator(options()).validate(given)
    if result.error_messages:
        raise Refusal(
            f"The inventory has a bad value: {'; '.join(result.error_messages)}",
            "the type that docs/variables.md gives",
            "Correct the variable",
        )
    values = {name: result.validated_parameters.get(name) for name in options()}
    settings = Settings(**{name: _input_rules.clean(name, value) for name, value in values.items()})
    _input_rules.check_together(settings)
    return settings
