"""What each level runs on each vendor's devices."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from ....module_utils._burn_in.specification import Device, Task
from ..._core import burn_in_levels as levels
from ..._core.settings import Settings
from . import floors, packaging, rvs_actions
from .packaging import ASCEND, Stack

_RETRY_SECONDS = 300
_SLACK = 1800  # seconds, beyond the time that a task is told to take


@dataclass(frozen=True)
class Command:
    """`line` is for sh. Only numbers and the project's own words are put into it."""

    line: str
    files: dict[str, str] = field(default_factory=dict)
    tests: tuple[str, ...] = ()  # that the tool has to report on


Builder = Callable[["Context", Sequence[Device]], Command]


@dataclass(frozen=True)
class Context:
    settings: Settings
    seconds: int
    free_mib: int
    stack: Stack


@dataclass(frozen=True)
class Load:
    check: str
    tool: str
    build: Builder
    spread: str  # together: one task; parallel or in turn: one for each device
    levels: tuple[str, ...] = levels.LEVELS
    figure: str = ""
    again: Builder | None = None  # a quicker way to the same figure
    lasts: Callable[[int], int] = lambda _: 0


def _rvs(keys: Callable[[str, int], rvs_actions.Action]) -> Builder:
    def build(context: Context, devices: Sequence[Device]) -> Command:
        (device,) = devices
        name = f"{keys.__name__}-{device['index']}.conf"
        action = {"name": keys.__name__, "device": int(device["handle"]), **keys(device["pci_id"], context.seconds)}
        return Command(f"rvs -c {name}", {name: yaml.safe_dump({"actions": [action]}, sort_keys=False)})

    return build


def _fixed(line: str) -> Builder:
    return lambda *_: Command(line)


def _dcgmi(arguments: str, *tests: str) -> Builder:
    """A host engine that is started here ends with the unit, or with the container."""
    engine = "dcgmi discovery -l >/dev/null 2>&1 || nv-hostengine >/dev/null"
    return lambda context, _: Command(f"{engine}\ndcgmi diag -j -r {arguments.format(context.seconds)}", tests=tests)


def _gpu_burn(context: Context, _: Sequence[Device]) -> Command:
    """It looks for its compare kernel in the working directory."""
    return Command(f'cd "$(dirname "$(command -v gpu_burn)")" && gpu_burn -tc {context.seconds}')


def _all_reduce(context: Context, devices: Sequence[Device]) -> Command:
    floor = floors.find(context.settings, "all_reduce", devices[0], devices)
    return Command(f"all_reduce_perf -b 1G -e {floor.gib if floor else 8}G -f 2 -g {len(devices)}")


def _with_cann(line: str) -> Command:
    profiles = f"{ASCEND}/ascend-toolkit/set_env.sh {ASCEND}/cann/set_env.sh {ASCEND}/toolbox/set_env.sh"
    script = f'own=$PATH; for f in {profiles}; do [ ! -r "$f" ] || . "$f"; done; PATH=$own:$PATH; {line}'
    return Command(f"bash -c {shlex.quote(script)}")


def _ascend_load(context: Context, _: Sequence[Device]) -> Command:
    """The power test has a duration of its own, but no known output that could be judged."""
    flops = "ascend-dmi -f -t fp16 --all --et 80 -q"
    return _with_cann(f"SECONDS=0; while [ $SECONDS -le {context.seconds} ]; do {flops} || exit; done")


def _ascend_flops(_: Context, devices: Sequence[Device]) -> Command:
    return _with_cann(f"ascend-dmi -f -t fp16 -d {int(devices[0]['handle'])} --et 60 -q")


def _hccl(_: Context, devices: Sequence[Device]) -> Command:
    as_root = "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"
    count = len(devices)
    return _with_cann(f"{as_root} mpirun -n {count} all_reduce_test -b 64M -e 1G -f 2 -d fp32 -o sum -p {count}")


def _host_seconds(seconds: int) -> int:
    return max(3, min(seconds // 7, 3600))


def _stress_ng(context: Context, _: Sequence[Device]) -> Command:
    seconds = _host_seconds(context.seconds)
    memory = max(16, min(context.free_mib // 2, 256 * (seconds - 5)))  # more would not be touched in that time
    return Command(f"stress-ng --cpu 0 --vm 2 --vm-bytes {memory}M --verify --metrics-brief --timeout {seconds}s")


_LONG = levels.LEVELS[1:]
_ALL_REDUCE = Load("all_reduce", "all_reduce_perf", _all_reduce, "together", _LONG, "all_reduce")
_HOST = Load("host", "stress-ng", _stress_ng, "together", lasts=_host_seconds)
_DIAGNOSTIC = _dcgmi("diagnostic -p diagnostic.test_duration={}", "diagnostic")
_PCIE = _dcgmi("pcie", "pcie")
# NVIDIA/DCGM@72fa3fe nvvs/src/NvidiaValidationSuite.cpp, without the tests that need a further package or set-up.
_LEVEL_2 = _dcgmi("2", "memory", "pcie")
_LEVEL_3 = _dcgmi("3", "memory", "pcie", "diagnostic", "memory_bandwidth", "targeted_stress", "targeted_power")
_LOADS = {
    "amd": (
        Load("load", "rvs", _rvs(rvs_actions.load), "parallel", figure="compute", lasts=int),
        Load("self_check", "rvs", _rvs(rvs_actions.self_check), "parallel", lasts=rvs_actions.self_check_seconds),
        Load("gemm", "rvs", _rvs(rvs_actions.gemm), "parallel", _LONG, "gemm"),
        Load("memory", "rvs", _rvs(rvs_actions.memory), "parallel", _LONG, "memory_bandwidth"),
        # In turn, since it keeps a copy of its arrays in the host's memory.
        Load("hbm_bandwidth", "rvs", _rvs(rvs_actions.hbm_bandwidth), "in turn", _LONG, "hbm_bandwidth"),
        Load("host_bandwidth", "rvs", _rvs(rvs_actions.host_bandwidth), "in turn", _LONG, "host_bandwidth"),
        _ALL_REDUCE,
    ),
    "nvidia": (
        Load("load", "dcgmi", _DIAGNOSTIC, "together", ("quick",), "compute", lasts=int),
        Load("load", "gpu_burn", _gpu_burn, "parallel", _LONG, "compute", lasts=int),
        Load("diagnostics", "dcgmi", _LEVEL_2, "together", ("quick",), "host_bandwidth", _PCIE),
        Load("diagnostics", "dcgmi", _LEVEL_3, "together", _LONG, "host_bandwidth", _PCIE),
        _ALL_REDUCE,
    ),
    "ascend": (
        Load("load", "ascend-dmi", _ascend_load, "together", lasts=int),
        Load("compute", "ascend-dmi", _ascend_flops, "in turn", figure="compute"),
        Load("diagnostics", "ascend-dmi", lambda *_: _with_cann("ascend-dmi --dg --se healthCheck -q"), "together"),
        Load("all_reduce", "all_reduce_test", _hccl, "together", _LONG, "all_reduce"),
    ),
}
_VISIBLE = {"amd": "ROCR_VISIBLE_DEVICES", "nvidia": "CUDA_VISIBLE_DEVICES", "ascend": "ASCEND_RT_VISIBLE_DEVICES"}


def chosen(settings: Settings, vendor: str, count: int) -> list[Load]:
    level, _ = levels.asked(settings)
    return [
        load
        for load in (*_LOADS.get(vendor, ()), _HOST)
        if level in load.levels and load.check not in settings.burn_in_skip
        if count > 1 or load.check != "all_reduce"
    ]


def own_checks(settings: Settings) -> list[dict[str, Any]]:
    return [check for check in settings.burn_in_checks if levels.covers(levels.asked(settings)[0], check["level"])]


def _script(paths: Sequence[str], line: str, environment: Mapping[str, object]) -> str:
    exports = {"LC_ALL": "C", "CUDA_DEVICE_ORDER": "PCI_BUS_ID", **environment}
    # A unit has no HOME, without which Open MPI stops.
    lines = [f'export HOME="${{HOME:-/root}}" PATH={shlex.quote(":".join(paths))}:"$PATH"']
    return "\n".join([*lines, *(f"export {key}={shlex.quote(str(value))}" for key, value in exports.items()), line, ""])


def _task(load: Load, context: Context, vendor: str, devices: Sequence[Device], build: Builder) -> Task:
    command, seconds = build(context, devices), load.lasts(context.seconds)
    one = None if load.spread == "together" else devices[0]
    image = context.settings.burn_in_images.get(load.tool, "")
    stack = {} if image else context.stack  # an image has a ROCm of its own
    environment: dict[str, object] = {**packaging.environment(stack)}
    if one and load.tool not in ("rvs", "ascend-dmi"):  # those two take the device as an argument
        environment |= {_VISIBLE[vendor]: one["index"], "DEVICE_INDEX": one["index"], "DEVICE_ADDRESS": one["address"]}
    own = [check for check in context.settings.burn_in_checks if check["name"] == load.check]
    return Task(
        id=f"{load.check}.{one['index']}" if one else load.check,
        check=load.check,
        tool=load.tool,
        devices=[device["name"] for device in devices] if one or (load.tool and load is not _HOST) else [],
        near=one["address"] if one else "",
        script=_script(packaging.paths(context.settings, stack), command.line, environment),
        files=command.files,
        seconds=seconds,
        timeout=own[0]["timeout"] if own else seconds + seconds // 20 + _SLACK * (2 - bool(seconds)),
        image=image,
        figure="" if load.figure in context.settings.burn_in_skip else load.figure,
        tests=list(command.tests),
    )


def steps(
    settings: Settings, vendor: str, devices: Sequence[Device], free_mib: int, stack: Stack, *, again: bool
) -> list[list[Task]]:
    """With `again`, the shorter tasks from which a retry picks."""
    _, seconds = levels.asked(settings)
    context = Context(settings, min(seconds, _RETRY_SECONDS) if again else seconds, free_mib, stack)
    own = [
        Load(each["name"], "", _fixed(shlex.join(each["command"])), "in turn" if each["per_device"] else "together")
        for each in own_checks(settings)
    ]
    found = []
    for load in (*chosen(settings, vendor, len(devices)), *own):
        build = (again and load.again) or load.build
        groups = [devices] if load.spread == "together" else [[device] for device in devices]
        tasks = [_task(load, context, vendor, group, build) for group in groups]
        found += [[task] for task in tasks] if load.spread == "in turn" else [tasks]
    return found
