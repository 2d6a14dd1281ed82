"""A declared MIG layout: whether it fits, and the units that make it at each boot."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._core.model import Fault
from ..._core.settings import Settings
from ..._tools import nvidia_smi
from . import catalogue, state
from .units import FABRIC_MANAGER, PERSISTENCED, SMI, BootUnit

_MEMORY_SLICES = 8
_MODE, _INSTANCES = BootUnit("mig-mode", "MIG mode of the GPUs"), BootUnit("mig", "MIG instances")


def _size(profile: str) -> tuple[int, int]:
    """Return a profile's compute slices and gigabytes."""
    slices, gigabytes = re.findall(r"\d+", profile)[:2]
    return int(slices), int(gigabytes)


def _ordered(instances: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(instances, key=lambda profile: (_size(profile), profile), reverse=True))


def _require_consent(settings: Settings, device: Mapping[str, object], gpu: str) -> None:
    """Refuse a GPU that has no row of profiles, unless it may have MIG and the inventory consents.

    Without a row, only the boot shows whether the profiles exist and fit.
    """
    possible = all(model.mig for model in catalogue.load(settings).models_of([device]))
    if not (possible and settings.accel_allow_untested):
        raise Refusal(
            f"The catalogue has no MIG profiles for {gpu}",
            "a GPU that has MIG",
            "Take it out of nvidia_mig_layout, or add a row to accel_catalogue.nvidia.mig"
            + (", or set accel_allow_untested=true" if possible else ""),
        )


def _require_fit(instances: Sequence[str], gpu: str, row: catalogue.Mig) -> None:
    """Refuse a profile that the GPU lacks, and instances that need more than it has."""
    if unknown := [name for name in instances if _size(name) not in map(_size, row.profiles)]:
        raise Refusal(
            f"{gpu} has no profile {unknown[0]}", f"one of {', '.join(row.profiles)}", "Correct nvidia_mig_layout"
        )
    slices, gigabytes = max(map(_size, row.profiles))
    sizes = [_size(name) for name in instances]
    memory = sum(round(_MEMORY_SLICES * size / gigabytes) for _, size in sizes)  # the names round the memory
    if sum(size for size, _ in sizes) > slices or memory > _MEMORY_SLICES:
        raise Refusal(
            f"{', '.join(instances)} do not fit on {gpu}",
            f"at most {slices} compute slices and {gigabytes} GB",
            "Correct nvidia_mig_layout",
        )


def _require_one_profile(settings: Settings, layout: dict[int, tuple[str, ...]], count: int) -> None:
    """Refuse GPUs that differ, where the device plugin is to offer all as one resource."""
    kinds = {profile for index in range(count) for profile in layout.get(index) or ("a whole GPU",)}
    if settings.device_plugins_nvidia_mig_strategy == "single" and len(kinds) > 1:
        raise Refusal(
            f"nvidia_mig_layout mixes {' and '.join(sorted(kinds))}",
            "one profile on every GPU, as the MIG strategy single needs",
            "Set device_plugins_nvidia_mig_strategy=mixed",
        )


def wanted(settings: Settings, observed: Observation) -> dict[int, tuple[str, ...]]:
    """Return the instances of each GPU that has MIG, by index, the largest first so that they fit.

    Empty means MIG off.
    """
    declared, devices = settings.nvidia_mig_layout or {}, observed["accelerators"]
    if beyond := [key for key in declared if key != "all" and int(key) >= len(devices)]:
        raise Refusal(f"nvidia_mig_layout names GPU {beyond[0]}", f"an index below {len(devices)}", "Correct it")
    rows, layout = catalogue.load(settings).mig, {}
    for index, device in enumerate(devices):
        counts = declared.get(str(index), declared.get("all", {}))
        instances = _ordered([profile for profile, count in counts.items() for _ in range(count)])
        row = catalogue.last(row for row in rows if device["pci_id"] in row.pci_ids)
        gpu = f"GPU {index} ({device['model']}, {device['pci_id']})"
        if instances and row:
            _require_fit(instances, gpu, row)
        elif instances:
            _require_consent(settings, device, gpu)
        if row or instances or index in in_the_units(observed):
            layout[index] = instances
    _require_one_profile(settings, layout, len(devices))
    return layout


def in_the_units(observed: Observation) -> dict[int, tuple[str, ...]]:
    """Read back the layout that the node's units make."""
    text = "".join(observed["files"].get(unit.path, "") for unit in (_MODE, _INSTANCES))
    return {
        int(index): tuple(filter(None, profiles.split(",")))
        for indexes, profiles in re.findall(r" -i ([\d,]+) (?:-mig \d|-cgi (\S+))", text)
        for index in indexes.split(",")
    }


def require_capable(layout: dict[int, tuple[str, ...]], observed: Observation) -> None:
    """Refuse instances on a GPU to which the running driver gives no MIG, as in some guests and display modes."""
    if not state.answers_for_all(observed):
        return
    for index, facts in enumerate(state.answer(observed, "query").devices.values()):
        if layout.get(index) and "mig_mode" not in facts:
            raise Refusal(
                f"nvidia-smi reports no MIG mode for GPU {index}",
                "Enabled or Disabled, as on a GPU that has MIG",
                "Take it out of nvidia_mig_layout, or see why with `nvidia-smi -q`",
            )


def _described(instances: Sequence[str] | None) -> str:
    return "MIG off" if instances is None else ", ".join(sorted(instances)) or "no instance"


def differences(layout: dict[int, tuple[str, ...]], observed: Observation) -> list[str]:
    """Name each GPU that is not as the layout has it."""
    if not state.answers_for_all(observed):
        return []
    return [
        f"GPU {gpu.index} has {found}, expected {expected}"
        for gpu in state.gpus(observed)
        if gpu.index in layout
        if (found := _described(gpu.instances)) != (expected := _described(layout[gpu.index] or None))
    ]


def faults(settings: Settings, observed: Observation) -> Iterator[Fault]:
    """Hold the GPUs to what the units were to make in this boot. Their success proves nothing, as nvidia-smi exits 0.

    A layout that is no longer declared may have been changed by hand, which is no fault.
    """
    own, names = state.of(observed), (_MODE.name, _INSTANCES.name)
    have_run = all(own["units"].get(name) in ("active", "failed") for name in names)
    if not have_run or not (found := differences(in_the_units(observed), observed)):
        return
    logs = own.get("unit_logs", {})
    reasons = [f"{name} said: {each.message}" for name in names for each in nvidia_smi.complaints(logs.get(name, ()))]
    if reasons or settings.nvidia_mig_layout is not None:
        others = f" ({len(found)} GPUs differ)" if len(found) > 1 else ""
        why = reasons[0] if reasons else f"see `journalctl -b -u {' -u '.join(names)}`"
        yield Fault("mig_layout", f"{found[0]}{others}; {why}")


def units(layout: dict[int, tuple[str, ...]]) -> list[BootUnit]:
    """Return the units that set the mode and make the instances.

    An A100 resets to change its mode, so the mode is set before the daemons open it. No instance outlives a boot.
    """
    modes: dict[int, list[str]] = defaultdict(list)
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for index, instances in layout.items():
        modes[bool(instances)].append(str(index))
        alike[instances].append(str(index))
    daemons = (PERSISTENCED, FABRIC_MANAGER, "nvidia-dcgm.service")
    switch = [f"{SMI} -i {','.join(indexes)} -mig {mode:d}" for mode, indexes in modes.items()]
    mode = replace(_MODE, commands=switch, before=daemons)
    create = [f"{SMI} mig -i {','.join(indexes)} -cgi {','.join(each)} -C" for each, indexes in alike.items() if each]
    after = (mode.name, PERSISTENCED, FABRIC_MANAGER, "accel-nodes-nvidia-persistence.service")
    made = replace(_INSTANCES, commands=[*create, f"{SMI} -L"], after=after, before=("nvidia-cdi-refresh.service",))
    return [mode, made] if layout else []
