"""Each vendor's device reset, as the steps of a job. All devices are reset, since links tie them together."""

from __future__ import annotations

from typing import Any

from ...module_utils._hardware.kernel_events import RESET_BEGINS, RESET_ENDS
from ...module_utils._observation import Observation
from .._components.ascend.chips import Chip, chips

_PATIENCE = ("timeout", "--kill-after=10", "300")
# The Core SDK has /opt/rocm/bin only with the package amdrocm-core. The marks tell this reset from the driver's own.
_AMD = f"""
for directory in /opt/rocm/core-*/bin /opt/rocm-*/bin /opt/rocm/bin; do PATH="$directory:$PATH"; done
echo '{RESET_BEGINS}' >>/dev/kmsg
amd-smi reset -G -g all
echo '{RESET_ENDS}' >>/dev/kmsg
"""
# nvidia-smi refuses while any client has a GPU open.
_NVIDIA = """
running=
for unit in nvidia-dcgm nvidia-fabricmanager nvidia-persistenced; do
  systemctl is-active --quiet "$unit" && running="$unit $running"
done
[ -z "$running" ] || systemctl stop $running
timeout --kill-after=10 240 nvidia-smi --gpu-reset
[ -z "$running" ] || systemctl start $running
systemctl try-restart 'accel-nodes-nvidia-*.service'  # a reset undoes the MIG layout
"""
_ASCEND = 'PATH="$PATH:/usr/local/sbin:/usr/local/bin"; echo y | npu-smi set -t reset "$@"'


def _step(title: str, script: str, *arguments: object) -> dict[str, Any]:
    return {"title": title, "argv": [*_PATIENCE, "sh", "-c", script, "sh", *map(str, arguments)], "optional": True}


def _chip_options(chip: Chip) -> tuple[object, ...]:
    """The 950's npu-smi refuses a chip number (hicann/driver@ef377e9, npucli/src/npu_set.c)."""
    return ("-i", chip.card) if chip.name.startswith("Ascend950") else ("-i", chip.card, "-c", chip.chip)


def steps(observed: Observation) -> list[dict[str, Any]]:
    vendors = {device["vendor"] for device in observed["accelerators"] if device["driver"]}
    found = [
        _step("resetting the GPUs", script) for name, script in (("amd", _AMD), ("nvidia", _NVIDIA)) if name in vendors
    ]
    if "ascend" in vendors:
        found += [_step(f"resetting card {chip.card}", _ASCEND, *_chip_options(chip)) for chip in chips(observed)]
    return found
