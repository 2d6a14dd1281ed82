"""Burn-in of Ascend NPUs, with ascend-dmi and HCCL's test program."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import ClassVar

from ....module_utils._burn_in.specification import CUT, Device, Ending, Task
from ....module_utils._observation import Observation
from ..._core.burn_in_record import Ids
from ..._tools._report import ToolReport, sequence
from ..burn_in_support import (
    LONG_LEVELS,
    AllReduceLibrary,
    BurnInSupport,
    Command,
    DeviceHandle,
    Load,
    LoadContext,
    PyTorch,
    Stack,
    parse,
)
from . import state

_HOME = "/usr/local/Ascend"


def _with_cann(line: str) -> Command:
    """Run a line with CANN's variables, and with the task's own PATH first."""
    profiles = f"{_HOME}/ascend-toolkit/set_env.sh {_HOME}/cann/set_env.sh {_HOME}/toolbox/set_env.sh"
    script = f'own=$PATH; for f in {profiles}; do [ ! -r "$f" ] || . "$f"; done; PATH=$own:$PATH; {line}'
    return Command(f"bash -c {shlex.quote(script)}")


def _sustained(context: LoadContext) -> Command:
    """Repeat the compute test. The power test has a duration of its own, but no known output that could be judged."""
    flops = "ascend-dmi -f -t fp16 --all --et 80 -q"
    return _with_cann(f"SECONDS=0; while [ $SECONDS -le {context.seconds} ]; do {flops} || exit; done")


def _flops(context: LoadContext) -> Command:
    return _with_cann(f"ascend-dmi -f -t fp16 -d {int(context.devices[0]['handle'])} --et 60 -q")


def _all_reduce(context: LoadContext) -> Command:
    as_root = "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"
    count = len(context.devices)
    return _with_cann(f"{as_root} mpirun -n {count} all_reduce_test -b 64M -e 1G -f 2 -d fp32 -o sum -p {count}")


def _of_the_cards(observed: Observation, keys: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Return by the address of each chip these facts of its card, under new names."""
    cards = {name: facts for board in state.boards(observed) for name, facts in board.devices.items()}
    found = {}
    for chip in state.chips(observed):
        facts = cards.get(str(chip.card), {})
        if own := {name: facts[key] for name, key in keys.items() if facts.get(key)}:
            found[chip.pci_address] = own
    return found


class _Hccl(AllReduceLibrary):
    tool = "all_reduce_test"
    figure = "algorithm_bandwidth"
    counts_ranks = False
    uses_fabric_ports = False  # the NPUs have ports of their own

    def options(self, interface: str, ports: Sequence[str], accelerators: int) -> tuple[dict[str, str], list[str]]:
        return {"HCCL_SOCKET_IFNAME": f"={interface}"}, ["-d", "fp32", "-o", "sum", "-p", str(accelerators)]


class AscendBurnIn(BurnInSupport):
    visible_devices = "ASCEND_RT_VISIBLE_DEVICES"
    tools_with_device_argument = ("ascend-dmi",)
    monitor = "npu-smi"
    all_reduce = _Hccl()
    stack_keys: ClassVar = {"ascend-dmi": "ascend-toolbox"}
    tools_hint = " (ascend-dmi is the toolbox of cann_components)"
    loads = (
        Load("load", "ascend-dmi", _sustained, "together", lasts=int),
        Load("compute", "ascend-dmi", _flops, "in turn", figure="compute"),
        Load("diagnostics", "ascend-dmi", lambda _: _with_cann("ascend-dmi --dg --se healthCheck -q"), "together"),
        Load("all_reduce", _Hccl.tool, _all_reduce, "together", LONG_LEVELS, "all_reduce", helpers=("mpirun",)),
    )

    def handles(self, observed: Observation, inspection: Mapping[str, object]) -> list[DeviceHandle]:
        table, mapping = (parse(text, self.monitor).devices for text in sequence(inspection["npu_smi"]))
        ids = {chip: int(facts["logic_id"]) for chip, facts in mapping.items() if "logic_id" in facts}
        return [
            DeviceHandle(
                facts.get("pci_address", ""), ids.get(chip, 0), str(ids.get(chip, "")), chip, facts.get("model", "")
            )
            for chip, facts in table.items()
        ]

    def pytorch(self, models: Sequence[str]) -> PyTorch | None:
        """Leave out the 310 series, which is for inference. PyTorch's own switch makes CANN deterministic too.

        Ascend/pytorch@9e73e708ab torch_npu/csrc/framework/OpParamMaker.cpp.
        """
        if any("310" in model for model in models):
            return None
        return PyTorch("npu", {}, ("fp32", "bf16", "fp16"), "torch_npu", _with_cann)

    def read(self, task: Task, ending: Ending | None, output: str, devices: Sequence[Device]) -> ToolReport:
        """Leave out the last table before the cut in a long output, since the cut may fall inside it."""
        head, cut, tail = output.partition(CUT)
        if cut and task["tool"] == "ascend-dmi":
            head = head.rpartition("Device ")[0]
        return parse(head + cut + tail, task["tool"])

    def device_ids(self, observed: Observation) -> list[tuple[str, Ids]]:
        cards = [card for board in state.boards(observed) for card in board.devices.items()]
        addresses = {str(chip.card): chip.pci_address for chip in reversed(state.chips(observed))}
        return [
            (addresses.get(name) or f"NPU {name}", (facts["serial"],))
            for name, facts in sorted(cards, key=lambda card: card[0])
            if "serial" in facts
        ]

    def identities(self, observed: Observation) -> dict[str, dict[str, str]]:
        """Return for each chip the serial number of its card, which several chips can share."""
        return _of_the_cards(observed, {self.id_name: "serial"})

    def descriptions(self, observed: Observation) -> dict[str, dict[str, str]]:
        return _of_the_cards(observed, {"module": "slot", "part number": "product", "firmware": "firmware_version"})

    def paths(self, stack: Stack) -> list[str]:
        return [f"{_HOME}/toolbox/latest/Ascend-DMI/bin", f"{_HOME}/ascend-toolkit/latest/tools/hccl_test/bin"]
