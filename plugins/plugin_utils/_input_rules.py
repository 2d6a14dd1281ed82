"""What each variable may hold. Users' text reaches shells, udev rules and labels, so it is allow-listed."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import yaml

from ..module_utils._errors import Refusal
from . import _versions

if TYPE_CHECKING:
    from ._settings import Settings

Rule = Callable[[str, Any], Any]

_NAME = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_DNS = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"
_LABEL_KEY = rf"({_DNS}/)?{_NAME}"
_OWN_KEY = rf"(?!accel\.nodes/){_LABEL_KEY}"
_PROTECTED_ARGS = r"(root|rootflags|rootfstype|console|init|initrd|BOOT_IMAGE|accel_nodes\.\w+)(=|$)"


def structure(name: str, text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise Refusal(f"{name} is {text!r}", "a well-formed list or mapping", "Correct it") from error


def _text(pattern: str, expected: str) -> Rule:
    def rule(name: str, value: Any) -> str:
        if isinstance(value, bool) or not isinstance(value, (str, int)):
            found = f"{name} holds {value!r}, which YAML read as {type(value).__name__}"
            raise Refusal(found, expected, "Put the value in quotes")
        text = str(value).strip()
        if not re.fullmatch(pattern, text, re.ASCII):
            raise Refusal(
                f"{name} holds {re.sub(r'^(.*?//)?.*:.*@(?!sha256:)', '***@', text)!r}", expected, "Correct it"
            )
        return text

    return rule


def _each(rule: Rule) -> Rule:
    return lambda name, values: list(dict.fromkeys(rule(name, value) for value in values))


def _mapping(key_rule: Rule, value_rule: Rule) -> Rule:
    return lambda name, values: {key_rule(name, key): value_rule(name, value) for key, value in values.items()}


def _between(low: int, high: int) -> Rule:
    def rule(name: str, value: int) -> int:
        if isinstance(value, bool) or not low <= value <= high:
            raise Refusal(f"{name} is {value}", f"a number from {low} to {high}", "Correct it")
        return value

    return rule


def _kernel_args(name: str, value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    words = [word for item in items for word in (item.split() if isinstance(item, str) else [item])]
    expected = "arguments of letters, digits and _.,:=/+@- that leave root, console and init alone"
    return _each(_text(rf"(?!{_PROTECTED_ARGS})\w[\w.,:=/+@-]*", expected))(name, words)


def _fingerprint(name: str, value: str) -> Any:
    return _text("[0-9A-F]{40}", "a fingerprint of 40 hexadecimal digits")(name, value.replace(" ", "").upper())


_url = _text(
    r"(https?://[\w.:\[\]-]+|file://)(/[\w.~%+/=-]*)?",
    "an http, https or file URL with no password (put that in /etc/apt/auth.conf.d)",
)
_image = _text(
    r"[\w.:/-]+(:(?!(.*-)?latest$)[\w][\w.-]*|@sha256:[0-9a-f]{64})", "an image with a fixed tag or a digest"
)
_label_key = _text(_LABEL_KEY, "a Kubernetes label key")
_label_value = _text(f"({_NAME})?", "a label value: up to 63 letters, digits, dots, dashes and underscores")
_object_name = _text(_DNS, "a Kubernetes name: lower-case letters, digits, dots and dashes")
_budget = _text(r"[1-9]\d*|([1-9]\d?|100)%", "a number of nodes from 1, or a percentage")
_gid = _between(1, 2**31 - 1)
_path = _text(r"/[\w./+@-]+", "an absolute path")
_handler = _text(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "a handler name: lower-case letters, digits and dashes")

_RULES: dict[str, Rule] = {
    "accel_pool": _text(r"[a-z0-9]([a-z0-9-]{0,28}[a-z0-9])?", "up to 30 lower-case letters, digits and dashes"),
    "accel_device_count": _between(0, 1024),
    "accel_max_quarantined": _between(1, 10**6),
    "accel_node_name": _object_name,
    "accel_namespace": _object_name,
    "accel_proxy": _text(r"https?://\S+", "an http or https URL"),
    "accel_image_pull_secrets": _each(_object_name),
    "accel_max_unavailable": _budget,
    "accel_max_unavailable_per_zone": _budget,
    "accel_zone_labels": _each(_label_key),
    "accel_drain_wait_labels": _mapping(_label_key, _label_value),
    "accel_drain_pause_labels": _each(_label_key),
    "accel_verify_image": _image,
    "kernel_version": lambda name, value: _text(r"\d+\.\d+[\w.+~-]*", "a release such as 6.8.0-60-generic")(
        name, _versions.clean(value, name)
    ),
    "kernel_args": _kernel_args,
    "kernel_skip_modules": _each(_text(r"\w[\w.+-]*", "the name of a DKMS module")),
    "kernel_sysctls": _mapping(
        _text(r"\w+(\.[\w/-]+)+", "a key such as kernel.numa_balancing"),
        _text(r"[\w|/%][\w \t.,:|/%+-]*|-\d+", "a value of one line"),
    ),
    "rocm_version": lambda name, value: _versions.clean(value, name),
    "rocm_driver_version": lambda name, value: _versions.clean(value, name),
    "rocm_packages": _each(_text(r"[a-z0-9][a-z0-9.+-]*[a-z0-9]", "a package name without a version")),
    "rocm_repo_url": _url,
    "rocm_key_url": _url,
    "rocm_sdk_repo_url": _url,
    "rocm_sdk_key_url": _url,
    "rocm_key_fingerprints": _each(_fingerprint),
    "device_access_render_group": _text(r"(?!root$|video$)[a-z_][a-z0-9_-]{0,31}", "a group other than root and video"),
    "device_access_render_gid": _gid,
    "device_access_video_gid": _gid,
    "device_access_members": _each(_text(r"\w[\w.@-]*", "a user name")),
    "container_runtime_handlers": _mapping(_handler, _path),
    "container_runtime_default": _handler,
    "container_runtime_config_path": _path,
    "node_labels_extra": _mapping(_text(_OWN_KEY, "a label key outside accel.nodes/"), _label_value),
    "node_labels_taints": _each(
        _text(
            rf"{_OWN_KEY}(=({_NAME})?)?:(NoSchedule|PreferNoSchedule|NoExecute)",
            "key=value:Effect with a key outside accel.nodes/, and NoSchedule, PreferNoSchedule or NoExecute",
        )
    ),
    "device_plugins_amd_image": _image,
    "device_plugins_amd_labeller_image": _image,
    "device_plugins_priority_class": _text(f"({_DNS})?", "a PriorityClass name"),
    "device_plugins_priority": _between(-(2**31), 10**9),
}


def clean(name: str, value: Any) -> Any:
    rule = _between(1, 10**7) if name.endswith("_timeout") else _RULES.get(name)
    return rule(name, value) if rule and value is not None else value


def check_together(settings: Settings) -> None:
    if settings.kernel_args and not settings.kernel_version:
        raise Refusal("kernel_args is set without kernel_version", "both", "Set kernel_version, which owns the boot")
    if (settings.rocm_driver_version or settings.rocm_packages) and not settings.rocm_version:
        raise Refusal(
            "rocm_driver_version or rocm_packages is set without rocm_version", "a release", "Set rocm_version"
        )
    gid = settings.device_access_render_gid
    if gid is not None and gid == settings.device_access_video_gid:
        raise Refusal(f"device_access_render_gid and device_access_video_gid are both {gid}", "two gids", "Change one")
    name = settings.device_plugins_priority_class
    if settings.device_plugins_priority is not None and (not name or name.startswith("system-")):
        raise Refusal(
            f"device_plugins_priority is set for the class {name!r}",
            "a class of your own",
            "Name one in device_plugins_priority_class",
        )
