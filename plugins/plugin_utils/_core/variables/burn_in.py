"""The variables of the burn_in role."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Annotated, Any

from ....module_utils._errors import Refusal
from . import burn_in_fabric, rules

LEVELS = ("quick", "standard", "soak")
# No level runs rocblas-bench any more. An inventory may still name an image for it.
TOOLS = ("rvs", "rocblas-bench", "dcgmi", "gpu_burn", "all_reduce_perf", "ascend-dmi", "all_reduce_test", "stress-ng")
PYTORCH, CORRUPTION, TRAINING_SPEED = "pytorch", "silent_corruption", "training_speed"  # a tool, and its two checks
FIGURES = ("compute", "gemm", "host_bandwidth", "memory_bandwidth", "hbm_bandwidth", "all_reduce", TRAINING_SPEED)
COUNTERS = ("ecc_uncorrectable", "ecc_correctable", "pcie_replay", "pcie_errors", "link_errors")
LIMITED = (*FIGURES, *COUNTERS, "pcie_speed", "pcie_width", "temperature_spread")
OPTIONAL = (*LIMITED, "diagnostics", "self_check", "memory", "host", "kernel_log", "throttling", CORRUPTION)
_ALWAYS_JUDGED = ("load", "run", "health", "temperature", "fabric", "release", "rdma_users")
_RESERVED = (*OPTIONAL, *burn_in_fabric.CHECKS, *_ALWAYS_JUDGED)
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_CHECK_KEYS = ("name", "command", "pattern", "min", "max", "unit", "per_device", "level", "timeout")


def _seconds(name: str, value: object) -> int:
    typed = rules.text(r"[1-9]\d{0,7}[smhd]?", "a time such as 90s, 30m, 72h or 7d")(name, value)
    digits = typed.rstrip("smhd")
    return rules.between(1, 365 * 86400)(f"{name}, in seconds,", int(digits) * _UNITS[typed[len(digits) :]])


def _age(name: str, value: object) -> int:
    """Return an age in seconds. It needs a unit, since whoever writes 30 means days."""
    return _seconds(name, rules.text(r"[1-9]\d{0,7}[smhd]", "a time with its unit, such as 30d or 12h")(name, value))


def _number(name: str, value: object) -> float:
    if isinstance(value, bool) or not re.fullmatch(r"\d{1,18}(\.\d+)?(e-?\d\d?)?", str(value)):
        raise Refusal(f"{name} holds {value!r}", "a number that is not negative", "Correct it")
    return float(str(value))


def _command(where: str, value: object) -> list[str]:
    """Return a command as its arguments. A line of text is run by sh."""
    argv = ["sh", "-c", value] if isinstance(value, str) and value.strip() else value
    if not (isinstance(argv, list) and argv and all(isinstance(a, (str, int)) and "\0" not in str(a) for a in argv)):
        raise Refusal(f"{where} is {value!r}", "a line for sh, or a list of arguments", "Correct it")
    return [str(argument) for argument in argv]


def _pattern(where: str, value: Any, *, needs_group: bool) -> str:
    """Return a regular expression that can fail to match, with one group if that is needed."""
    try:
        groups = re.compile(value).groups
    except (re.error, TypeError) as error:
        raise Refusal(f"{where} is {value!r} ({error})", "a regular expression", "Correct it") from error
    if re.search(value, ""):
        raise Refusal(f"{where} is {value!r}, which matches no output at all", "", "Correct it")
    if needs_group and groups != 1:
        raise Refusal(f"{where} has {groups} groups", "one, around the number that min and max judge", "Correct it")
    return str(value)


def _own_check(where: str, given: dict[str, object]) -> dict[str, object]:
    """Return one of burn_in_checks with every key filled in.

    The argument spec cannot do this: it would convert values that are refused here, and not say which check is wrong.
    """
    for key in given:
        rules.one_of(*_CHECK_KEYS)(where, key)
    if missing := [key for key in _CHECK_KEYS[:3] if key not in given]:
        raise Refusal(f"{where} lacks {', '.join(missing)}", "a name, a command and a pattern", "Add it")
    low = None if given.get("min") is None else _number(f"{where}.min", given["min"])
    high = None if given.get("max") is None else _number(f"{where}.max", given["max"])
    if low is not None and high is not None and low > high:
        raise Refusal(f"{where} has min {low:g} and max {high:g}", "", "Swap them")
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


def _own_checks(name: str, values: list[dict[str, object]]) -> list[dict[str, object]]:
    checks = [_own_check(f"{name}[{index}]", given) for index, given in enumerate(values)]
    taken: list[object] = list(_RESERVED)
    for each in checks:
        if each["name"] in taken:
            raise Refusal(f"{name} has a second check called {each['name']}", "", "Rename it")
        taken.append(each["name"])
    return checks


def _address(name: str, value: str) -> str:
    try:
        return str(ipaddress.IPv4Address(value))
    except ValueError as error:
        raise Refusal(f"{name} is {value!r}", "an IPv4 address of the node", "Correct it") from error


@dataclass(frozen=True)
class Variables:
    burn_in_level: str | None
    burn_in_duration: Annotated[int | None, _seconds]
    burn_in_skip: Annotated[list[str], rules.each(rules.one_of(*OPTIONAL, "load", "fabric", *burn_in_fabric.CHECKS))]
    burn_in_checks: Annotated[list[dict[str, Any]], _own_checks]
    burn_in_limits: Annotated[dict[str, float], rules.mapping(rules.one_of(*LIMITED, *burn_in_fabric.CHECKS), _number)]
    burn_in_peer_gap: Annotated[int, rules.between(1, 99)]
    burn_in_max_temperature: Annotated[int | None, rules.between(30, 125)]
    burn_in_packages: Annotated[list[str], rules.each(rules.text(r"[a-z0-9][a-z0-9+._-]*[a-z0-9]", "a package name"))]
    burn_in_paths: Annotated[list[str], rules.each(rules.path)]
    burn_in_images: Annotated[
        dict[str, str], rules.mapping(rules.one_of(*TOOLS, PYTORCH, burn_in_fabric.TOOL), rules.image)
    ]
    burn_in_pytorch: Annotated[str | None, rules.path]
    burn_in_max_age: Annotated[int | None, _age]
    burn_in_only_expired: bool
    burn_in_report_dir: str
    burn_in_fabric: str
    burn_in_fabric_options: Annotated[
        dict[str, list[str]], rules.mapping(rules.one_of(*burn_in_fabric.PERFTESTS), burn_in_fabric.options)
    ]
    burn_in_fabric_address: Annotated[str | None, _address]
    burn_in_fabric_all_reduce: Annotated[str | None, rules.path]


def check(settings: Variables) -> None:
    """Refuse values that contradict each other."""
    for test in burn_in_fabric.BANDWIDTHS:
        if (share := settings.burn_in_limits.get(test, 0)) > 100:
            raise Refusal(f"burn_in_limits.{test} is {share:g}", "a percentage of the port's rate", "Correct it")
    if {"load", "fabric"} <= set(settings.burn_in_skip):
        raise Refusal("burn_in_skip has both load and fabric, which leaves nothing to test", "", "Remove one")
    if settings.burn_in_only_expired and "load" in settings.burn_in_skip:
        found = "burn_in_only_expired is set, and with load in burn_in_skip no pass would be renewed"
        raise Refusal(found, "", "Remove one")
    if both := sorted(settings.burn_in_limits.keys() & set(settings.burn_in_skip)):
        raise Refusal(f"burn_in_skip has {both[0]}, which has a limit too", "", "Remove one")
