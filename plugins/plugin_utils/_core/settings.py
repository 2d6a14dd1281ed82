"""A host's variables, validated against the roles' argument specs."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.yaml import yaml_load
from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._errors import Refusal
from . import manual
from .ownership import Operated
from .variables import (
    accel,
    audit,
    bundle,
    burn_in,
    cann,
    container_runtime,
    device_access,
    device_plugins,
    diagnose,
    kernel,
    kubelet,
    mofed,
    monitoring,
    node_labels,
    numbers,
    nvidia,
    rocm,
    rules,
    spelling,
)

if TYPE_CHECKING:
    from ansible.parsing.dataloader import DataLoader

ROLES = accel.ROLES
KUBESPRAY_NVIDIA = "nvidia_accelerator_enabled"
FOREIGN_VARIABLES = (KUBESPRAY_NVIDIA,)  # those of other tools that are read
_TIMEOUT = rules.between(1, 10**7)


@dataclass(frozen=True)
class Settings(
    accel.Variables,
    kernel.Variables,
    rocm.Variables,
    device_access.Variables,
    container_runtime.Variables,
    kubelet.Variables,
    node_labels.Variables,
    device_plugins.Variables,
    nvidia.Variables,
    mofed.Variables,
    cann.Variables,
    burn_in.Variables,
    audit.Variables,
    monitoring.Variables,
    diagnose.Variables,
    bundle.Variables,
):
    """A host's variables, each in a field of the same name.

    The bases are the registry of the roles' variables: their modules' checks run in this order.
    """

    kubespray_manages_nvidia: bool = False
    operated: Operated = field(default_factory=Operated)  # known once the host has been found in its cluster


_RULES = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Settings, include_extras=True).items()
    if hasattr(hint, "__metadata__")
}
_ROLE_MODULES = [sys.modules[base.__module__] for base in Settings.__bases__]
_CHECKS = [module.check for module in _ROLE_MODULES if hasattr(module, "check")]


@cache
def options() -> dict[str, dict[str, Any]]:
    """Return every variable's specification, by name."""
    roles = Path(__file__).parents[3] / "roles"
    specs = (yaml_load(path.read_text()) for path in sorted(roles.glob("*/meta/argument_specs.yml")))
    return {name: option for spec in specs for name, option in spec["argument_specs"]["main"]["options"].items()}


def _tidy(name: str, value: object) -> object:
    """Undo what `-e key=value` and hurried typing do to a value. None stands for unset."""
    if isinstance(value, str):
        value = value.strip()
        if value[:1] in ("[", "{") and options()[name]["type"] in ("list", "dict", "raw"):
            return rules.structure(name, value)
        if value and options()[name].get("elements") == "str":
            return [item.strip() for item in value.split(",") if item.strip()]
        return value if value or name == "device_plugins_priority_class" else None
    return value


def _is_text(name: str) -> bool:
    option = options()[name]
    return option.get("elements", option["type"]) in ("str", "path")


def check_numbers(name: str, value: object, loader: DataLoader) -> None:
    """Refuse a number that YAML has misread. The value must be Ansible's own object, which knows its source."""
    if name in options() and not options()[name].get("no_log"):
        numbers.check(name, value, loader, is_text=_is_text(name))


def _require_text(name: str, value: object) -> None:
    """Refuse what the validator would turn into other text than was typed, such as `no` into False."""
    option = options()[name]
    if option.get("no_log") and not isinstance(value, str):
        raise Refusal(f"{name} was read as {type(value).__name__}", "text", "Put the value in quotes")
    items = rules.as_list(value) if option["type"] == "list" or name == "accel_no_proxy" else [value]
    for item in items:
        if type(item) not in (str, int):
            shown = "a value" if isinstance(item, list | dict) else repr(item)  # it may have an address with a login
            found = f"{name} holds {shown}, which YAML read as {type(item).__name__}"
            raise Refusal(found, "text", "Put the value in quotes")


def _validated(given: Mapping[str, object], specs: Mapping[str, Mapping[str, object]]) -> dict[str, Any]:
    """Return the value of each variable of `specs`, converted to its type and passed through its rule."""
    for name in filter(_is_text, given):
        if "choices" not in specs[name]:
            _require_text(name, given[name])
    result = ArgumentSpecValidator(specs).validate(given)
    if result.error_messages:
        raise Refusal(
            f"The inventory has a bad value: {'; '.join(result.error_messages)}",
            f"the type that {manual.page('variables.md')} gives",
            "Correct the variable",
        )
    values = {name: result.validated_parameters.get(name) for name in specs}
    for name, value in values.items():
        rule = _RULES.get(name, _TIMEOUT if name.endswith("_timeout") else None)
        if rule and value is not None:
            values[name] = rule(name, value)
    return values


@cache
def defaults() -> dict[str, Any]:
    """Return the value that each variable has when it is not set."""
    return _validated({}, options())


def _is_default(name: str, value: object) -> bool:
    default = options()[name].get("default")
    return type(value) is type(default) and value == default


def check_spelling(variables: Mapping[str, object]) -> list[str]:
    """Refuse a misspelt name among a host's variables, and return a remark on each that might be one."""
    given = [name for name, option in options().items() if variables.get(name) not in (None, option.get("default"))]
    return spelling.check(variables, options(), given)


def load(variables: Mapping[str, object]) -> Settings:
    """Return the settings in a host's variables. Refuse a bad value, and values that contradict each other."""
    given = {name: _tidy(name, variables[name]) for name in options() if name in variables}
    given = {name: value for name, value in given.items() if value is not None and not _is_default(name, value)}
    values = defaults() | _validated(given, {name: options()[name] for name in given})
    kubespray = boolean(str(variables.get(KUBESPRAY_NVIDIA)).strip(), strict=False)
    settings = Settings(**values, kubespray_manages_nvidia=kubespray)
    for check in _CHECKS:
        check(settings)
    return settings
