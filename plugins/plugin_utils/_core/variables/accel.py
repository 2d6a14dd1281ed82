"""The variables that all roles share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from ....module_utils._errors import Refusal
from .. import windows
from . import rules

# The roles that set up a node. Each is also a tag.
ROLES = (
    "kernel",
    "mofed",
    "rocm",
    "nvidia",
    "cann",
    "device_access",
    "container_runtime",
    "kubelet",
    "node_labels",
    "device_plugins",
    "monitoring",
    "burn_in",
)
HOOKS = ("before_drain", "drained", "before_release", "on_failure", "finished")
_LONGEST_REASON = 500
_POOL = rules.text(r"[a-z0-9]([a-z0-9-]{0,28}[a-z0-9])?", "up to 30 lower-case letters, digits and dashes")
_BUDGET = rules.text(r"[1-9]\d*|([1-9]\d?|100)%", "a number of nodes from 1, or a percentage")
_BUNDLE = rules.text(
    r"https?://[\w.-]+(:\d{1,5})?(/[\w.~%+/-]*)?(#sha256=[0-9a-fA-F]{64})?",
    "the http or https URL at which the bundle's folder is served, with or without #sha256=...",
)


def _no_proxy(name: str, value: str) -> str:
    """Return the hosts with commas alone between them, since not every program that reads no_proxy skips spaces.

    A list arrives as its repr.
    """
    hosts = rules.structure(name, value) if value.startswith(("['", '["', "[]")) else [value]
    return ",".join(word for host in hosts for word in str(host).replace(",", " ").split())


def _process_names(name: str, values: list[str]) -> list[str]:
    return [value.strip() for value in values if value.strip()]


def _roles(name: str, values: list[str]) -> list[str]:
    """Return the roles by their short names. An empty list is refused, since no list at all means every role."""
    if not values:
        raise Refusal(f"{name} is empty", "at least one role", "List some, or leave it unset for all")
    return rules.each(rules.one_of(*ROLES))(name, (value.removeprefix("accel.nodes.") for value in values))


def _hooks(name: str, given: Mapping[object, object]) -> dict[str, str]:
    """Return the file of each hook that has one."""
    found = {}
    for hook, path in given.items():
        known = rules.one_of(*HOOKS)(name, hook)
        if not isinstance(path, str | None):
            found_type = f"{name}.{known} is a {type(path).__name__}"
            raise Refusal(found_type, "the path of one file", "Put the tasks in a file, which may include others")
        if path and path.strip():
            found[known] = path.strip()
    return found


def _one_line(name: str, value: str) -> str:
    if len(value) > _LONGEST_REASON:
        raise Refusal(f"{name} has {len(value)} characters", f"at most {_LONGEST_REASON}", "Shorten it")
    return " ".join(value.split())


def _bmc_url(name: str, value: str) -> str:
    """Return a BMC's address as a URL with no path."""
    host = r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?"
    rule = rules.text(rf"(https://)?{host}(/redfish(/v1)?)?/?", "a host or an https URL, with no login in it")
    return "https://" + rule(name, value).removeprefix("https://").partition("/")[0]


def _certificate_fingerprint(name: str, value: str) -> str:
    """Return a certificate's SHA-256 without the colons and the title that openssl prints."""
    return rules.sha256(name, value.rpartition("=")[2].replace(":", ""))


def _is_given(_name: str, _value: str) -> bool:
    """Stand for a secret that must not reach the store."""
    return True


@dataclass(frozen=True)
class Variables:
    accel_pool: Annotated[str, _POOL]
    accel_device_count: Annotated[int | None, rules.between(0, 1024)]
    accel_include_cpu_hosts: bool
    accel_catalogue: dict[str, Any]
    accel_allow_untested: bool
    accel_allow_drain: bool | None
    accel_allow_reboot: bool
    accel_allow_control_plane: bool
    accel_retry_failed: bool
    accel_os_updates: str
    accel_os_release: Annotated[str | None, rules.text(r"\d+(\.\d+)?", "a VERSION_ID such as 13, 9.6 or 24.04")]
    accel_os_release_command: str | None
    accel_allow_no_snapshot: bool
    accel_kubeconfig: str | None
    accel_kube_context: str | None
    accel_node_name: Annotated[str | None, rules.object_name]
    accel_namespace: Annotated[str, rules.object_name]
    accel_lock_takeover: str | None
    accel_proxy: Annotated[str | None, rules.text(r"https?://\S+", "an http or https URL")]
    accel_no_proxy: Annotated[str | None, _no_proxy]
    accel_artifact_cache: str
    accel_bundle: Annotated[str | None, _BUNDLE]
    accel_image_pull_secrets: Annotated[list[str], rules.each(rules.object_name)]
    accel_max_unavailable: Annotated[str, _BUDGET]
    accel_zone_labels: Annotated[list[str], rules.each(rules.label_key)]
    accel_max_unavailable_per_zone: Annotated[str, _BUDGET]
    accel_max_quarantined: Annotated[int, rules.between(1, 10**6)]
    accel_recover_attempts: Annotated[int, rules.between(1, 100)]
    accel_recover_days: Annotated[int, rules.between(1, 3650)]
    accel_drain_timeout: int
    accel_drain_force: bool
    accel_drain_delete_emptydir: bool
    accel_drain_wait_labels: Annotated[dict[str, str], rules.mapping(rules.label_key, rules.label_value)]
    accel_drain_wait_timeout: Annotated[int, rules.between(0, 10**7)]
    accel_drain_pause_labels: Annotated[list[str], rules.each(rules.label_key)]
    accel_drain_ignore_holders: Annotated[list[str], _process_names]
    accel_package_lock_timeout: int
    accel_reboot_timeout: int
    accel_verify_timeout: int
    accel_verify_image: Annotated[str, rules.image]
    accel_verify_waive: list[str]
    accel_defer_verification: bool
    accel_roles: Annotated[list[str] | None, _roles]
    accel_hooks: Annotated[dict[str, str], _hooks]
    accel_result_file: str | None
    accel_maintenance_window: Annotated[tuple[windows.Window, ...] | None, windows.parse]
    accel_maintenance: Annotated[str | None, rules.one_of("drained", "released")]
    accel_maintenance_reason: Annotated[str | None, _one_line]
    accel_bmc_address: Annotated[str | None, _bmc_url]
    accel_bmc_username: str | None
    accel_bmc_password: Annotated[bool | None, _is_given]
    accel_bmc_ca_file: str | None
    accel_bmc_fingerprint: Annotated[str | None, _certificate_fingerprint]


def check(settings: Variables) -> None:
    if settings.accel_bmc_address and not (settings.accel_bmc_username and settings.accel_bmc_password):
        raise Refusal("accel_bmc_address is set", "accel_bmc_username and accel_bmc_password with it", "Set both")
