"""Burn-in of AMD's GPUs, with ROCm Validation Suite (RVS)."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import yaml

from ....module_utils._burn_in.specification import Device, Ending, Task
from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ....module_utils._packages.model import Family, Selector
from ..._core import manual
from ..._core.burn_in_record import Ids
from ..._core.model import Driver, Fault, Package
from ..._core.plans import Member, Plan, Situation
from ..._core.settings import Settings
from ..._core.versions import within
from ..._tools._report import UNREADABLE, ToolReport, mapping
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
from . import catalogue, packaging, partition_units, partitions, rvs_actions, state
from .stack import request, resolve

_FAMILIES = packaging.families(driver="*", user_space="*", graphics="*")
_RVS_PACKAGES = r"rocm-validation-suite|amdrocm\d+-rvs"
# From the repository of a Core SDK to that of its RVS, which has the same host and key. ROCm 7:
# ROCm/ROCmValidationSuite@21584e1 docs/install/installation.rst. Later: ROCm/TheRock@89553ce docs/rfcs/RFC0012.
_RVS_URLS = (
    (r"/rocm/packages-multi-arch/\w+/x86_64/?$", "/rocm/rvs/packages/rpm/x86_64"),
    (r"/rocm/packages-multi-arch/\w+/?$", "/rocm/rvs/packages/deb"),
    (r"/rocm/core/packages/", "/rocm/extras/rvs/packages/"),
)
_MEMORY_TESTS = (*range(1, 10), 11)  # all but the bit fade test, which AMD's own mem.conf leaves off its list


def _rvs(keys: Callable[[catalogue.RvsProblems, int], rvs_actions.Action]) -> Callable[[LoadContext], Command]:
    """Return the builder of the command that gives one action to one GPU."""

    def build(context: LoadContext) -> Command:
        (device,) = context.devices
        name = f"{keys.__name__}-{device['index']}.conf"
        problems = catalogue.load(context.settings).rvs_problems(device["pci_id"])
        action = {"name": keys.__name__, "device": int(device["handle"]), **keys(problems, context.seconds)}
        return Command(f"rvs -c {name}", {name: yaml.safe_dump({"actions": [action]}, sort_keys=False)})

    return build


def _memory_errors(output: str, status: int | None) -> list[Fault]:
    """Return the memory tests that failed. RVS logs no error at its default level (mem.so/src/rvs_memtest.cpp).

    Up to 1.5 it exits with 255 in the test that found one. Later it only leaves out that test's PASS line.
    """
    lost = [str(test) for test in _MEMORY_TESTS if not re.search(rf"mem Test ?{test} ?: ?PASS", output)]
    started = re.findall(r"mem +Test ?(\d+)", output)
    if status == 255 and started:
        return [Fault("data", f"memory test {started[-1]} found errors")]
    if status == 0 and started and lost:
        return [Fault("data", f"memory test {', '.join(lost)} did not pass")]
    return []


def _id_forms(devices: Sequence[Ids]) -> set[bool]:
    """Tell which of the two forms occur. A driver that cannot read the board's serial number gives 16 hex digits."""
    return {bool(re.fullmatch(r"[0-9a-f]{16}", each)) for ids in devices for each in ids}


def _sdk_series(stack: Stack) -> list[str]:
    """Return the major and the minor version of ROCm if it is the Core SDK, and else nothing."""
    return stack["rocm"].split(".")[:2] if "rocm" in stack and within(stack["rocm"], "7.9..") else []


def _sdk_roots(stack: Stack) -> list[str]:
    series = _sdk_series(stack)
    return [f"/opt/rocm/extras-{series[0]}", f"/opt/rocm/core-{'.'.join(series)}"] if series else []


def _packaging_of(situation: Situation, rocm: str) -> Driver:
    """Return the packaging of that ROCm. burn_in.yml has no target, and tests what is installed even if yellow."""
    if declared := [each for each in situation.target.drivers if each.versions.get("rocm") == rocm]:
        return declared[0]
    settings, observed = situation.settings, situation.observed
    installed = request(Member(settings, situation.scope, observed), observed["kernel"], rocm, None)
    return resolve(catalogue.load(settings), replace(installed, allow_yellow=True)).driver


def with_rvs_repository(driver: Driver) -> Driver:
    """Add RVS's own repository to a driver that has AMD's for the Core SDK."""
    added = [
        replace(repository, name="rvs", url=re.sub(pattern, path, repository.url))
        for repository in driver.repositories
        for pattern, path in _RVS_URLS
        if re.search(pattern, repository.url)
    ]
    return replace(driver, repositories=(*driver.repositories, *added))


class AmdBurnIn(BurnInSupport):
    visible_devices = "ROCR_VISIBLE_DEVICES"
    tools_with_device_argument = ("rvs",)
    ecc_file = "umc_err_count"
    optional_files: ClassVar = {"pcie_replay_count": "pcie_replay", "xgmi_wafl_err_count": "link_errors"}
    package_patterns: ClassVar = {"rvs": _RVS_PACKAGES}
    loads = (
        Load("load", "rvs", _rvs(rvs_actions.load), "parallel", figure="compute", lasts=int),
        Load("self_check", "rvs", _rvs(rvs_actions.self_check), "parallel", lasts=rvs_actions.self_check_seconds),
        Load("gemm", "rvs", _rvs(rvs_actions.gemm), "parallel", LONG_LEVELS, "gemm"),
        Load("memory", "rvs", _rvs(rvs_actions.memory), "parallel", LONG_LEVELS, "memory_bandwidth"),
        # In turn, since it keeps a copy of its arrays in the host's memory.
        Load("hbm_bandwidth", "rvs", _rvs(rvs_actions.hbm_bandwidth), "in turn", LONG_LEVELS, "hbm_bandwidth"),
        Load("host_bandwidth", "rvs", _rvs(rvs_actions.host_bandwidth), "in turn", LONG_LEVELS, "host_bandwidth"),
        LOCAL_ALL_REDUCE,
    )

    def handles(self, observed: Observation, inspection: Mapping[str, object]) -> list[DeviceHandle]:
        ids = mapping(inspection["kfd_ids"])
        return [
            DeviceHandle(node["pci_address"], index, str(ids.get(str(node["node"]), "")), node["pci_address"])
            for index, node in enumerate(state.of(observed).get("kfd", []))
        ]

    def pytorch(self, models: Sequence[str]) -> PyTorch:
        """Follow AMD-AGI/Primus@a324c38875 runner/helpers/hooks/05_deterministic.sh, and choose no kernel by timing."""
        return PyTorch("cuda", {"ROCBLAS_DEFAULT_ATOMICS_MODE": "0", "PYTORCH_TUNABLEOP_ENABLED": "0"})

    def require_loadable(self, situation: Situation, plan: Plan) -> None:
        """Refuse declared partitions. AMD publishes its figures for whole GPUs, so a slow one would pass."""
        if modes := partitions.dividing(situation, plan):
            raise Refusal(
                f"The GPUs would be burnt in as partitions ({modes})",
                "whole GPUs, for which burn-in has its floors",
                "Run node_setup.yml with `-e rocm_compute_partition=SPX -e rocm_memory_partition=NPS1` and a "
                f"burn_in_level, and then with the node's own modes ({manual.page('amd.md')}). "
                "--skip-tags burn_in leaves burn-in out of a set-up or an upgrade",
            )

    def further_partitions(self, observed: Observation) -> int:
        if not any(partition_units.in_the_unit(observed)):
            return 0
        addresses = [node["pci_address"] for node in state.of(observed).get("kfd", [])]
        return len(addresses) - len(set(addresses))

    def read(self, task: Task, ending: Ending | None, output: str, devices: Sequence[Device]) -> ToolReport:
        """Leave out what RVS misses of other GPUs: its summary lists all, with no verdict for those not asked."""
        report = super().read(task, ending, output, devices)
        if task["tool"] != "rvs":
            return report
        others = [device for device in devices if device["address"] != task["near"]]
        labels = {label for device in others for label in (device["handle"], device["address"])}
        faults = [fault for fault in report.faults if fault.check != UNREADABLE or fault.device not in labels]
        if task["check"] == "memory" and ending and all(fault.check == UNREADABLE for fault in faults):
            faults += _memory_errors(output, ending["rc"])
        return replace(report, faults=tuple(faults))

    def unchecked(self, task: Task, output: str) -> str:
        is_old = task["check"] == "self_check" and " Target stress :" in output  # ROCm 6.2 words that line anew
        return "RVS has no self-check before ROCm 6.2" if is_old else ""

    def file_counters(self, name: str) -> dict[str, str]:
        if name.startswith("xgmi"):
            return {"ue": "link_errors", "de": "ecc_uncorrectable", "ce": "link_errors"}
        return {"ue": "ecc_uncorrectable", "de": "ecc_uncorrectable", "ce": "ecc_correctable"}

    def device_ids(self, observed: Observation) -> list[tuple[str, Ids]]:
        found = []
        for entry in observed["accelerators"]:
            gpu = state.join(entry, state.of(observed), {})
            ids = (gpu.serial, gpu.state.get("unique_id"), *(node["unique_id"] for node in gpu.nodes[:1]))
            found.append((gpu.address, tuple(dict.fromkeys(each for each in ids if each and each.strip("0")))))
        return found

    def descriptions(self, observed: Observation) -> dict[str, dict[str, str]]:
        gpus = (state.join(entry, state.of(observed), {}) for entry in observed["accelerators"])
        facts = {
            gpu.address: {"part number": gpu.state.get("part"), "firmware": gpu.state.get("vbios")} for gpu in gpus
        }
        return {address: {name: text for name, text in own.items() if text} for address, own in facts.items()}

    def are_comparable(self, stored: Sequence[Ids], present: Sequence[Ids]) -> bool:
        return not _id_forms(stored).isdisjoint(_id_forms(present))

    def paths(self, stack: Stack) -> list[str]:
        """List ROCm's directories. The Core SDK has no /opt/rocm/bin unless all of it is installed."""
        return [f"{root}/bin" for root in (*_sdk_roots(stack), "/opt/rocm", "/opt/rocm/core")]

    def environment(self, stack: Stack) -> dict[str, str]:
        """Return the variables with which RVS finds the Core SDK's libraries, as its installation guide sets them."""
        if not (roots := _sdk_roots(stack)):
            return {}
        extras, core = roots
        return {"ROCM_PATH": core, "LD_LIBRARY_PATH": f"{extras}/lib:{core}/lib:{core}/lib/llvm/lib"}

    def packages(self, program: str, observed: Observation, stack: Stack, level: str) -> list[Package]:
        series = _sdk_series(stack)
        name = f"amdrocm{series[0]}-rvs" if series else "rocm-validation-suite"
        return [Package(name)] if program == "rvs" else []

    def repositories(self, situation: Situation, stack: Stack, wanted: Sequence[Package]) -> Driver | None:
        """Return the Core SDK's repositories, with that of its RVS. Whoever else installed ROCm provides those too."""
        wants_rvs = any(re.fullmatch(_RVS_PACKAGES, package.name) for package in wanted)
        if wants_rvs and _sdk_series(stack) and situation.settings.rocm_version:
            return with_rvs_repository(_packaging_of(situation, stack["rocm"]))
        return None

    def kept_families(self, observed: Observation, stack: Stack) -> list[Family]:
        """Keep the solver to the installed Core SDK. RVS depends on names that every release of it has."""
        series, versions = _sdk_series(stack), observed["packages"]["versions"]
        if not series or (base := f"amdrocm-base{'.'.join(series)}") not in versions:
            return []
        return [
            Family(names=family.names, versions=family.versions, wanted=versions[base], anchor="")
            for family in _FAMILIES
            if re.fullmatch(family.names, base)
        ]

    def may_bring_tools(self, settings: Settings) -> bool:
        return bool(settings.rocm_packages)

    def tied_packages(self, previous: Stack, stack: Stack) -> list[Selector]:
        if previous.get("rocm") == stack.get("rocm"):
            return []
        of_rocm = [Selector(names=family.names, versions=family.versions) for family in _FAMILIES]
        return [*of_rocm, Selector(names=_RVS_PACKAGES, versions=".+")]
