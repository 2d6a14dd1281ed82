"""The tasks of a level: the vendor's loads, the load on the host, and the user's own checks."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ....module_utils._burn_in.specification import Device, Task
from ....module_utils._observation import Observation
from ..._components import registry
from ..._components.burn_in_support import Command, Load, LoadContext, Stack
from ..._core import burn_in_levels
from ..._core.settings import Settings
from ..._core.variables.burn_in import PYTORCH
from . import devices, figures
from .devices import support
from .training import task as training

_RETRY_SECONDS = 300
_SLACK = 1800  # seconds, beyond the time that a task is told to take


def _host_seconds(seconds: int) -> int:
    return max(3, min(seconds // 7, 3600))


def _stress_ng(context: LoadContext) -> Command:
    seconds = _host_seconds(context.seconds)
    memory = max(16, min(context.free_mib // 2, 256 * (seconds - 5)))  # more would not be touched in that time
    return Command(f"stress-ng --cpu 0 --vm 2 --vm-bytes {memory}M --verify --metrics-brief --timeout {seconds}s")


HOST = Load("host", "stress-ng", _stress_ng, "together", lasts=_host_seconds)


def _chosen(settings: Settings, vendor: str, models: Sequence[str]) -> list[Load]:
    level, _ = burn_in_levels.asked(settings)
    if burn_in_levels.is_fabric_alone(settings):
        return []
    return [
        load
        for load in (*support(vendor).loads, *training.loads(settings, support(vendor), models), HOST)
        if level in load.levels and load.check not in settings.burn_in_skip
        if len(models) > 1 or load.check != "all_reduce"
    ]


def chosen(settings: Settings, observed: Observation) -> list[Load]:
    """List the node's loads, at the level that is asked for."""
    return _chosen(settings, devices.vendor(observed), devices.models(observed))


def own_checks(settings: Settings) -> list[dict[str, Any]]:
    """List those of burn_in_checks that the level includes."""
    level, _ = burn_in_levels.asked(settings)
    if burn_in_levels.is_fabric_alone(settings):
        return []
    return [check for check in settings.burn_in_checks if burn_in_levels.covers(level, check["level"])]


def _own_load(name: str, command: Sequence[str], *, per_device: bool) -> Load:
    return Load(name, "", lambda _: Command(shlex.join(command)), "in turn" if per_device else "together")


def paths(settings: Settings, stack: Stack) -> list[str]:
    """List the directories in which programs are looked for before PATH."""
    return [*settings.burn_in_paths, *(path for vendor in registry.VENDORS for path in vendor.burn_in.paths(stack))]


def script(settings: Settings, stack: Stack, line: str, selection: Mapping[str, object]) -> str:
    """Return a task's script. `selection` has the variables that limit it to one device."""
    of_vendors = [item for vendor in reversed(registry.VENDORS) for item in vendor.burn_in.environment(stack).items()]
    exports = [("LC_ALL", "C"), *of_vendors, *selection.items()]
    # A unit has no HOME, without which Open MPI stops.
    first = f'export HOME="${{HOME:-/root}}" PATH={shlex.quote(":".join(paths(settings, stack)))}:"$PATH"'
    return "\n".join([first, *(f"export {key}={shlex.quote(str(value))}" for key, value in exports), line, ""])


def _timeout(settings: Settings, load: Load, seconds: int) -> int:
    """Return how long a task may run that has to last `seconds`, or that has no set length."""
    if own := [check for check in settings.burn_in_checks if check["name"] == load.check]:
        return int(own[0]["timeout"])
    return seconds + seconds // 20 + _SLACK if seconds else 2 * _SLACK


def _task(settings: Settings, vendor: str, stack: Stack, load: Load, context: LoadContext) -> Task:
    command = load.build(context)
    seconds = load.lasts(context.seconds)
    one = None if load.spread == "together" else context.devices[0]
    image = settings.burn_in_images.get(load.tool, "")
    has_own_stack = bool(image) or load.tool == PYTORCH
    selection: dict[str, object] = {}
    if one and load.tool not in support(vendor).tools_with_device_argument:
        index = one["index"]
        selection = {support(vendor).visible_devices: index, "DEVICE_INDEX": index, "DEVICE_ADDRESS": one["address"]}
    return Task(
        id=f"{load.check}.{one['index']}" if one else load.check,
        check=load.check,
        tool=load.tool,
        devices=[device["name"] for device in context.devices] if one or load.tool not in ("", HOST.tool) else [],
        near=one["address"] if one else "",
        script=script(settings, {} if has_own_stack else stack, command.line, selection),
        files=dict(command.files),
        seconds=seconds,
        timeout=_timeout(settings, load, seconds),
        image=image,
        figure="" if load.figure in settings.burn_in_skip else load.figure,
        tests=list(command.tests),
    )


def steps(
    settings: Settings, vendor: str, every: Sequence[Device], free_mib: int, stack: Stack, *, again: bool
) -> list[list[Task]]:
    """Return the tasks, grouped into steps. With `again`, they are the shorter ones from which a retry picks."""
    _, seconds = burn_in_levels.asked(settings)
    loads = _chosen(settings, vendor, [device["model"] for device in every])
    if again:
        seconds = min(seconds, _RETRY_SECONDS)
        loads = [load._replace(build=load.again or load.build) for load in loads]
    loads += [_own_load(each["name"], each["command"], per_device=each["per_device"]) for each in own_checks(settings)]
    floor = figures.find_floor(settings, "all_reduce", every[0], every) if every else None
    context = LoadContext(settings, every, seconds, free_mib, floor.gib if floor else figures.Floor.gib)
    found = []
    for load in loads:
        groups = [every] if load.spread == "together" else [[device] for device in every]
        tasks = [_task(settings, vendor, stack, load, context._replace(devices=group)) for group in groups]
        found += [[task] for task in tasks] if load.spread == "in turn" else [tasks]
    return found
