"""The variables of burn-in's fabric tests, and the names that they add to burn-in's own."""

from __future__ import annotations

import ipaddress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ....module_utils._errors import Refusal
from . import rules

if TYPE_CHECKING:
    from ..settings import Settings

TOOL = "perftest"
BANDWIDTHS = ("ib_write_bw", "ib_read_bw")
PERFTESTS = (*BANDWIDTHS, "ib_write_lat", "ib_read_lat")
ALL_REDUCE = "all_reduce_nodes"
PORT_ERRORS = "port_errors"
CHECKS = (*PERFTESTS, ALL_REDUCE, PORT_ERRORS)

# Others choose the port or the rendezvous, add up two directions, or change what the table means.
_OPTIONS = (
    *("-s", "--size", "-n", "--iters", "-q", "--qp", "-t", "--tx-depth", "-m", "--mtu", "-S", "--sl", "-x"),
    *("--gid-index", "-o", "--outs", "-I", "--inline_size", "-u", "--qp-timeout", "--tclass", "--pkey_index"),
    *("--use_hugepages", "--use_cuda", "--use_cuda_dmabuf", "--use_rocm", "--perform_warm_up"),
)


@dataclass(frozen=True)
class Variables:
    burn_in_fabric: str
    burn_in_fabric_options: dict[str, list[str]]
    burn_in_fabric_address: str | None
    burn_in_fabric_all_reduce: str | None


def _options(name: str, value: Any) -> list[str]:
    typed = rules.text(r"(--?[A-Za-z][\w-]*((=| +)\d+)?( +|$))*", "options such as '-q 4 --tclass=106'")(name, value)
    words: list[str] = typed.split()
    if refused := [word for word in words if word.startswith("-") and word.partition("=")[0] not in _OPTIONS]:
        raise Refusal(f"{name} has {refused[0]}", f"some of {', '.join(_OPTIONS)}", "Remove it")
    return words


def _address(name: str, value: str) -> str:
    try:
        return str(ipaddress.IPv4Address(value))
    except ValueError as error:
        raise Refusal(f"{name} is {value!r}", "an IPv4 address of the node", "Correct it") from error


RULES: dict[str, rules.Rule] = {
    "burn_in_fabric_options": rules.mapping(rules.one_of(*PERFTESTS), _options),
    "burn_in_fabric_address": _address,
    "burn_in_fabric_all_reduce": rules.path,
}


def check(settings: Settings) -> None:
    for test in BANDWIDTHS:
        if (share := settings.burn_in_limits.get(test, 0)) > 100:
            raise Refusal(f"burn_in_limits.{test} is {share:g}", "a percentage of the port's rate", "Correct it")
