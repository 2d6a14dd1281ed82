"""Burn-in of NVIDIA's GPUs, with DCGM and gpu-burn."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from ....module_utils._burn_in.specification import Device, Task
from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._core import manual
from ..._core.burn_in_record import Ids
from ..._core.model import Fault, Package
from ..._core.ownership import Part
from ..._core.plans import Plan, Situation
from ..._tools import dcgmi
from ..._tools._report import ToolReport
from ..burn_in_support import (
    LOCAL_ALL_REDUCE,
    LONG_LEVELS,
    BurnInSupport,
    Command,
    DeviceHandle,
    Load,
    LoadContext,
    PyTorch,
    Stack,
)
from . import state
from .kubernetes import new_layout

_DCGM = "datacenter-gpu-manager-4"
_DESCRIBING = {"module": "(?:gpu_)?module_id", "part number": "board_part_number", "firmware": "vbios_version"}


def _dcgmi(arguments: str, *tests: str) -> Callable[[LoadContext], Command]:
    """Return the builder of a diagnostic's command. A host engine that it starts ends with the unit or the pod."""
    engine = "dcgmi discovery -l >/dev/null 2>&1 || nv-hostengine >/dev/null"
    return lambda context: Command(f"{engine}\ndcgmi diag -j -r {arguments.format(context.seconds)}", tests=tests)


def _gpu_burn(context: LoadContext) -> Command:
    """Run gpu-burn in its own directory, where it looks for its compare kernel."""
    return Command(f'cd "$(dirname "$(command -v gpu_burn)")" && gpu_burn -tc {context.seconds}')


_DIAGNOSTIC = _dcgmi("diagnostic -p diagnostic.test_duration={}", "diagnostic")
_PCIE = _dcgmi("pcie", "pcie")
# NVIDIA/DCGM@72fa3fe nvvs/src/NvidiaValidationSuite.cpp, without the tests that need a further package or set-up.
_LEVEL_2 = _dcgmi("2", "memory", "pcie")
_LEVEL_3 = _dcgmi("3", "memory", "pcie", "diagnostic", "memory_bandwidth", "targeted_stress", "targeted_power")


def _cuda(observed: Observation, stack: Stack) -> str:
    """Name the CUDA whose build of DCGM suits the node. CUDA 13 needs driver 580, and has dropped Volta."""
    module = observed["modules"].get("nvidia")
    loaded = module["loaded"] if module else None
    branch = re.match(r"\d+", stack.get("nvidia") or loaded or "")
    volta = any("V100" in device["model"] for device in observed["accelerators"])
    return "cuda13" if branch and int(branch[0]) >= 580 and not volta else "cuda12"


class NvidiaBurnIn(BurnInSupport):
    visible_devices = "CUDA_VISIBLE_DEVICES"
    monitor = "nvidia-smi"
    slowdowns: ClassVar = {
        0x8: "hardware slowdown",
        0x20: "software thermal",
        0x40: "hardware thermal",
        0x80: "power brake",
    }
    verdict_lines = r"Tested \d+ GPUs:|\s*GPU \d+: OK"  # gpu-burn's
    id_name = "UUID"  # which is not the number on the board
    package_patterns: ClassVar = {"dcgmi": f"{_DCGM}-core"}
    loads = (
        Load("load", "dcgmi", _DIAGNOSTIC, "together", ("quick",), "compute", lasts=int),
        Load("load", "gpu_burn", _gpu_burn, "parallel", LONG_LEVELS, "compute", lasts=int),
        Load("diagnostics", "dcgmi", _LEVEL_2, "together", ("quick",), "host_bandwidth", _PCIE),
        Load("diagnostics", "dcgmi", _LEVEL_3, "together", LONG_LEVELS, "host_bandwidth", _PCIE),
        LOCAL_ALL_REDUCE,
    )

    def handles(self, observed: Observation, inspection: Mapping[str, object]) -> list[DeviceHandle]:
        return [
            DeviceHandle(device["pci_address"], index, str(index), device["pci_address"])
            for index, device in enumerate(observed["accelerators"])
        ]

    def pytorch(self, models: Sequence[str]) -> PyTorch:
        """Follow NVIDIA/Megatron-LM@d98e8a64dd megatron/training/determinism.py, and let no image force TF32 on."""
        return PyTorch("cuda", {"CUBLAS_WORKSPACE_CONFIG": ":4096:8", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "0"})

    def has_host_libraries(self, situation: Situation) -> bool:
        is_operators = Part.DRIVER in situation.settings.operated.owners
        in_container = is_operators or state.of(situation.observed)["other_owner"] == "operator"
        return not in_container or state.DRIVER in situation.target.versions

    def require_loadable(self, situation: Situation, plan: Plan) -> None:
        """Refuse MIG. DCGM's diagnostic rejects a divided GPU, and a CUDA program would load one instance of it."""
        if (layout := new_layout(situation, plan)) is None:
            divided = [gpu.index for gpu in state.gpus(situation.observed) if gpu.instances is not None]
        else:
            divided = [index for index, instances in layout.items() if instances]
        if divided:
            raise Refusal(
                f"MIG {'is' if layout is None else 'would be'} on for GPU {', '.join(map(str, divided))}",
                "whole GPUs, which burn-in's tools need",
                "Burn the node in with `nvidia_mig_layout: {all: {}}`, and then declare its layout again "
                f"({manual.page('burn-in.md')}). --skip-tags burn_in leaves burn-in out of a set-up or an upgrade",
            )

    def missing_results(self, task: Task, report: ToolReport, devices: Sequence[Device]) -> list[Fault]:
        return dcgmi.absent(report, task.get("tests", []), [device["handle"] for device in devices])

    def device_ids(self, observed: Observation) -> list[tuple[str, Ids]]:
        uuids = state.uuids(observed)
        addresses = [device["pci_address"] for device in observed["accelerators"]]
        names = addresses if len(addresses) == len(uuids) else [f"GPU {index}" for index in range(len(uuids))]
        return [(name, (uuid,)) for name, uuid in zip(names, uuids, strict=True)]

    def identities(self, observed: Observation) -> dict[str, dict[str, str]]:
        """Return each GPU's UUID, after the serial number on its board if it has one."""
        found = super().identities(observed)
        for address, serial in state.reported(observed, "serial").items():
            found[address] = {"serial number": serial, **found.get(address, {})}
        return found

    def descriptions(self, observed: Observation) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for name, element in _DESCRIBING.items():
            for address, text in state.reported(observed, element).items():
                found.setdefault(address, {})[name] = text
        return found

    def environment(self, stack: Stack) -> dict[str, str]:
        return {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}

    def packages(self, program: str, observed: Observation, stack: Stack, level: str) -> list[Package]:
        """List DCGM's packages, all of one version.

        The memory bandwidth test is in the closed ones, on which nothing depends.
        """
        if program != "dcgmi":
            return []
        cuda = _cuda(observed, stack)
        parts = [cuda] if level == "quick" else [cuda, "proprietary", f"proprietary-{cuda}"]
        return [
            Package(f"{_DCGM}-{part}", observed["packages"]["versions"].get(f"{_DCGM}-core", "*")) for part in parts
        ]
