"""The module `_burn_in`: the product's own operations, with a simulated runner in place of the systemd unit."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator, Mapping

from ansible_collections.accel.nodes.plugins.module_utils._burn_in.specification import HOME, UNIT

from . import burn_in_outputs, library, sandbox
from .jobs import Process
from .paths import current

PYTHON = "/opt/pytorch/bin/python"
_KFD_ID = 45412
_LINK = {"speed": 16.0, "max_speed": 16.0, "width": 16, "max_width": 16}
# A file that shows that a program is installed.
_PROGRAMS = {
    "rvs": "/opt/rocm-*/bin/rvs",
    "dcgmi": "/usr/bin/dcgmi",
    "stress-ng": "/usr/bin/stress-ng",
    "gpu_burn": "/etc/os-release",  # the site's own, which every node has
    PYTHON: "/etc/os-release",
    "ascend-dmi": "/usr/local/Ascend/toolbox/latest/ascend_toolbox_install.info",
}


def _launch(spec: Mapping, steps: list) -> None:
    current.machine.burn_in.launch(spec, steps)


@functools.cache
def _real():
    """Return the private copy of _burn_in/control.py, which reaches its unit through the current machine."""
    module = sandbox.load("_burn_in.control")
    unit = library.Module("detached", copy_code=lambda *_: None, is_active=lambda _: current.machine.burn_in.is_active)
    replacements = {"detached": unit, "_launch": _launch}
    for name, replacement in replacements.items():
        getattr(module, name)  # one that was renamed would otherwise run unreplaced
        setattr(module, name, replacement)
    return module


class BurnIn:
    def __init__(self, machine) -> None:
        self.machine = machine
        self.runner: Process | None = None
        self.ends = 0.0
        self.quirks: dict[int, str] = {}  # how the training goes wrong on each device: erratic, wrong or slow

    @property
    def is_active(self) -> bool:
        return bool(self.runner and self.runner.work)

    def module(self) -> None:
        """Run the module, as its `main` does."""
        operations = _real().OPERATIONS | {"look": self._inspection, "follow": self._follow}
        operations |= {"rehearse": lambda *, script: "", "evidence": self._evidence}
        changing = ("undo_with_the_stack", "start", "retry")
        sandbox.load("_dispatch").serve(operations.__getitem__, never_in_check_mode=changing)

    def went_down(self) -> None:
        """The machine's processes are gone."""
        self.runner = None

    def runs(self, pod: dict) -> bool:
        """Tell whether this is a burn-in pod."""
        return pod["metadata"].get("labels", {}).get("accel.nodes/component") == "burn-in"

    def execute(self, pod: dict) -> tuple[int, str] | None:
        raise NotImplementedError("burn_in_images on a simulated node")

    def _npu_smi(self, *arguments: str) -> str:
        output = self.machine.shell.run(["npu-smi", "info", *arguments])
        return output.stdout + output.stderr

    def _inspection(self, *, vendor: str, programs: list[str], paths: list[str]) -> dict:
        machine = self.machine
        own: dict = {}
        if vendor == "amd":
            nodes = (each["node"] for each in machine.devices.kfd_nodes())
            own["kfd_ids"] = {str(node): str(_KFD_ID + node - 1) for node in nodes}
        if vendor == "ascend":
            own["npu_smi"] = [self._npu_smi(), self._npu_smi("-m")]
        paths_of = {name: next(iter(machine.files.glob(_PROGRAMS[name])), None) for name in programs}
        return {"programs": paths_of, "free_mib": 500_000, "vendor": own}

    def _evidence(self, *, run_id: str, addresses: list[str], quotes: list[str]) -> dict:
        log = "".join(f"pci {each}: enabled\n" for each in addresses)
        return {"files": {"kernel.log": log}, "adapters": {}, "quotes": quotes}

    def _follow(self, *, seconds: float) -> dict:
        if self.is_active and seconds:
            self.machine.wait(min(seconds, self.ends - self.machine.timeline.now + 0.1))
        return _real().follow(seconds=0)

    def launch(self, spec: Mapping, steps: list) -> None:
        """Start a round. It goes on without the controller, and a boot ends it."""
        machine = self.machine
        directory = f"{HOME}/round-{len(machine.files.glob(f'{HOME}/round-*')) + 1}"
        machine.files.write(f"{directory}/steps.json", json.dumps(steps), 0o600)
        machine.record("load", machine.name)
        self.ends = machine.timeline.now + sum(map(_length, steps))
        self.runner = Process(machine, self._run(spec, steps, directory))

    def _run(self, spec: Mapping, steps: list, directory: str) -> Iterator[float]:
        """Leave the files that the real runner does. A device that is lost stops the load, as its sensor would."""
        machine, began = self.machine, self.machine.timeline.now
        watched = {"peak": 60.0, "limit": 90.0, "events": 0, "link": _LINK, "bridges": []}
        status = {"finished": False, "step": "", "elapsed": 0, "stop": None, "endings": {}}
        status |= {"devices": {each["name"]: watched for each in spec["devices"]}}
        status |= {"kernel_log": [], "kernel_log_error": ""}
        machine.systemd.running.append(UNIT)
        try:
            self._save(f"{directory}/counters-before.json", self._counters(spec))
            for step in steps:
                status |= {"step": step[0]["check"], "elapsed": machine.timeline.now - began}
                self._save(f"{directory}/status.json", status)
                yield _length(step)
                if lost := [each["name"] for each in spec["devices"] if each not in self._working(spec)]:
                    status["stop"] = {"check": "temperature", "device": lost[0], "why": "its sensor does not answer"}
                    break
                for task in step:
                    devices = [each for each in spec["devices"] if each["name"] in task["devices"]]
                    devices = [{**each, "quirk": self.quirks.get(each["index"], "")} for each in devices]
                    machine.files.write(f"{directory}/{task['id']}.log", burn_in_outputs.of_task(task, devices))
                    status["endings"][task["id"]] = {"rc": 0, "seconds": _length(step), "why": "", "cpus": 0}
            self._save(f"{directory}/counters-after.json", self._counters(spec))
            self._save(f"{directory}/status.json", status | {"finished": True})
        except OSError:  # the runner dies of a full or read-only disk
            pass
        machine.systemd.running.remove(UNIT)

    def _working(self, spec: Mapping) -> list[Mapping]:
        devices = self.machine.devices
        addresses = [devices.address(index) for index in devices.present if devices.usable]
        return [each for each in spec["devices"] if each["address"] in addresses]

    def _counters(self, spec: Mapping) -> dict:
        working = self._working(spec)
        found = burn_in_outputs.counters(spec["vendor"], working)
        if spec["vendor"] == "ascend":
            found["reports"] = [self._npu_smi("-t", "ecc", "-i", each["sensor"].split("/")[0]) for each in working]
        return found

    def _save(self, path: str, content: object) -> None:
        self.machine.files.write(path, json.dumps(content))


def _length(step: list) -> int:
    return max(1, *(task["seconds"] for task in step))
