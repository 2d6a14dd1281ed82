"""The variables of burn-in."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ....module_utils._errors import Refusal
from . import burn_in_fabric, rules

if TYPE_CHECKING:
    from ..settings import Settings

LEVELS = ("quick", "standard", "soak")
# No level runs rocblas-bench any more. An inventory may still name an image for it.
TOOLS = ("rvs", "rocblas-bench", "dcgmi", "gpu_burn", "all_reduce_perf", "ascend-dmi", "all_reduce_test", "stress-ng")
FIGURES = ("compute", "gemm", "host_bandwidth", "memory_bandwidth", "hbm_bandwidth", "all_reduce")
COUNTERS = ("ecc_uncorrectable", "ecc_correctable", "pcie_replay", "pcie_errors", "link_errors")
LIMITED = (*FIGURES, *COUNTERS, "pcie_speed", "pcie_width", "temperature_spread")
OPTIONAL = (*LIMITED, "diagnostics", "self_check", "memory", "host", "kernel_log", "throttling")
_RESERVED = (*OPTIONAL, *burn_in_fabric.CHECKS, "load", "run", "health", "temperature", "fabric", "release")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_CHECK_KEYS = ("name", "command", "pattern", "min", "max", "unit", "per_device", "level", "timeout")


@dataclass(frozen=True)
class Variables(burn_in_fabric.Variables):
    burn_in_level: str | None
    burn_in_duration: int | None
    burn_in_skip: list[str]
    burn_in_checks: list[dict[str, Any]]
    burn_in_limits: dict[str, float]
    burn_in_peer_gap: int
    burn_in_max_temperature: int | None
    burn_in_packages: list[str]
    burn_in_paths: list[str]
    burn_in_images: dict[str, str]
    burn_in_report_dir: str


def _seconds(name: str, value: Any) -> int:
    typed = rules.text(r"[1-9]\d{0,7}[smhd]?", "a time such as 90s, 30m, 72h or 7d")(name, value)
    digits = typed.rstrip("smhd")
    seconds: int = rules.between(1, 365 * 86400)(f"{name}, in seconds,", int(digits) * _UNITS[typed[len(digits) :]])
    return seconds


def _number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not re.fullmatch(r"\d{1,18}(\.\d+)?(e-?\d\d?)?", str(value)):
        raise Refusal(f"{name} holds {value!r}", "a number that is not negative", "Correct it")
    return float(value)


def _command(where: str, value: Any) -> list[str]:
    argv = ["sh", "-c", value] if isinstance(value, str) and value.strip() else value
    if not (isinstance(argv, list) and argv and all(isinstance(a, (str, int)) and "\0" not in str(a) for a in argv)):
        raise Refusal(f"{where} is {value!r}", "a line for sh, or a list of arguments", "Correct it")
    return [str(argument) for argument in argv]


def _pattern(where: str, value: Any, *, needs_group: bool) -> str:
    try:
        groups = re.compile(value).groups
    except (re.error, TypeError) as error:
        raise Refusal(f"{where} is {value!r} ({error})", "a regular expression", "Correct it") from error
    if re.search(value, ""):
        raise Refusal(f"{where} is {value!r}, which matches no output at all", "one that can fail", "Correct it")
    if needs_group and groups != 1:
        raise Refusal(f"{where} has {groups} groups", "one, around the number that min and max judge", "Correct it")
    return str(value)


def _own_check(where: str, given: dict[str, Any]) -> dict[str, Any]:
    for key in given:
        rules.one_of(*_CHECK_KEYS)(where, key)
    if missing := [key for key in _CHECK_KEYS[:3] if key not in given]:
        raise Refusal(f"{where} lacks {', '.join(missing)}", "a name, a command and a pattern", "Add it")
    low, high = (None if given.get(key) is None else _number(f"{where}.{key}", given[key]) for key in ("min", "max"))
    if low is not None and high is not None and low > high:
        raise Refusal(f"{where} has min {low:g} and max {high:g}", "a range that a value can meet", "Swap them")
    if not isinstance(given.get("per_device", False), bool):
        raise Refusal(f"{where}.per_device is {given['per_device']!r}", "true or false", "Correct it")
    return {
        "name": rules.text(r"[a-z][\w-]{0,39}", "a short name in lower case")(f"{where}.name", given["name"]),
        "command": _command(f"{where}.command", given["command"]),
        "pattern": _pattern(f"{where}.pattern", given["pattern"], needs_group=(low, high) != (None, None)),
        "min": low,
        "max": high,
        "unit": rules.text(r"[\w/% .-]{0,16}", "a unit such as GB/s")(f"{where}.unit", given.get("unit", "")),
        "per_device": given.get("per_device", False),
        "level": rules.one_of(*LEVELS)(f"{where}.level", given.get("level", LEVELS[0])),
        "timeout": _seconds(f"{where}.timeout", given.get("timeout", 600)),
    }


def _own_checks(name: str, values: list[dict[str, Any]]) -> list[dict[str, Any]]:
    checks = [_own_check(f"{name}[{index}]", given) for index, given in enumerate(values)]
    taken = list(_RESERVED)
    for each in checks:
        if each["name"] in taken:
            raise Refusal(f"{name} has a second check called {each['name']}", "a name of its own", "Rename it")
        taken.append(each["name"])
    return checks


RULES: dict[str, rules.Rule] = {
    "burn_in_duration": _seconds,
    "burn_in_skip": rules.each(rules.one_of(*OPTIONAL, "fabric", *burn_in_fabric.CHECKS)),
    "burn_in_checks": _own_checks,
    "burn_in_limits": rules.mapping(rules.one_of(*LIMITED, *burn_in_fabric.CHECKS), _number),
    "burn_in_peer_gap": rules.between(1, 99),
    "burn_in_max_temperature": rules.between(30, 125),
    "burn_in_packages": rules.each(rules.text(r"[a-z0-9][a-z0-9+._-]*[a-z0-9]", "a package name")),
    "burn_in_paths": rules.each(rules.path),
    "burn_in_images": rules.mapping(rules.one_of(*TOOLS, burn_in_fabric.TOOL), rules.image),
    **burn_in_fabric.RULES,
}


def check(settings: Settings) -> None:
    """Refuse values that contradict each other."""
    burn_in_fabric.check(settings)
    if both := sorted(settings.burn_in_limits.keys() & set(settings.burn_in_skip)):
        raise Refusal(f"burn_in_skip has {both[0]}, which has a limit too", "one or the other", "Remove one")
