"""Runs the playbooks against the guest, and takes the guest to the state from which a scenario starts."""

import json
import os
import shutil
import signal
from contextlib import contextmanager
from dataclasses import dataclass

from tests.console import unfolded
from tests.lab import Lab, amd_packages, cache, vm
from tests.lab.vm import gpus

# Debian's own udev rules give the devices to `render`, so only another group shows that the collection's rules work.
RENDER_GROUP, RENDER_GID = "gpu", 2100

_VARIABLES = {
    "accel_device_count": gpus.COUNT,
    "accel_allow_drain": True,
    "accel_reboot_timeout": 900,
    "accel_verify_timeout": 600,
    "kernel_trial_timeout": 600,
    "device_access_render_group": RENDER_GROUP,
    "device_access_render_gid": RENDER_GID,
}
_PLAYBOOK_TIMEOUT = "70m"
_TIMED_OUT = 124


@dataclass(frozen=True)
class Stack:
    kernel: str
    rocm: str

    @property
    def driver(self):
        """The DKMS version."""
        return amd_packages.find(self.rocm).dkms_version


@dataclass(frozen=True)
class Run:
    """One playbook run, with what the guest's console showed meanwhile."""

    status: int
    output: str
    console: str
    boots: list


class Bench:
    def __init__(self, lab, guest, logs):
        self.lab = lab
        self.guest = guest
        self.old = Stack(guest.debian.old.release, "6.4.1")
        self.new = Stack(guest.debian.new.release, "6.4.3")
        self._log = logs / "ansible.log"
        self._running = None  # the checkpoint whose state the running guest has

    def play(self, playbook, stack, **variables):
        variables = {**_VARIABLES, "kernel_version": stack.kernel, "rocm_version": stack.rocm, **variables}
        command = ["timeout", "--foreground", _PLAYBOOK_TIMEOUT, *self.lab.playbook_command(playbook, **variables)]
        console, boots = len(self.guest.serial()), len(self.guest.boots())
        with self._log.open("a+") as log:
            start = log.tell()
            status = self.lab.run(command, env={"PYTHONUNBUFFERED": "1"}, stdout=log, stderr=log).returncode
            log.seek(start)
            output = log.read()
        print(output)  # pytest shows it when the scenario fails
        assert status != _TIMED_OUT, f"{playbook} did not end within {_PLAYBOOK_TIMEOUT}"
        return Run(status, unfolded(output), self.guest.serial()[console:], self.guest.boots()[boots:])

    def set_up(self):
        """Run node_setup.yml on a new guest."""
        self._running = None
        self.guest.create()
        return self._keep("old", self.play("node_setup.yml", self.old))

    def start_with_secure_boot(self):
        """Boot a new guest through UEFI and shim. No key of its own is enrolled."""
        self._running = None
        self.guest.create(secure_boot=True)

    def upgrade(self):
        """Run rolling_upgrade.yml on a guest that has the old stack."""
        self.start_from_old()
        return self._keep("new", self.play("rolling_upgrade.yml", self.new))

    def start_from_old(self):
        self._start_from("old", self.set_up)

    def start_from_new(self):
        self._start_from("new", self.upgrade)

    def old_packages(self):
        return json.loads((self.lab.state / "packages-old.json").read_text())

    def _keep(self, checkpoint, run):
        assert run.status == 0, f"the guest did not reach the {checkpoint} stack"
        (self.lab.state / f"packages-{checkpoint}.json").write_text(json.dumps(self.guest.packages()))
        self.guest.save(checkpoint)
        self._running = checkpoint
        return run

    def _start_from(self, checkpoint, reach):
        if not self.guest.has_saved(checkpoint):
            reach()
        elif self._running != checkpoint:
            self.guest.restore(checkpoint)
            self.guest.wait_for_gpus()
        self._running = None  # the caller is about to change it


@contextmanager
def opened(name, *, on_lvm=False):
    """Give a lab with one guest. With ACCEL_LAB_KEEP=1 it outlives the run, and the next run uses its checkpoints."""
    keep, lab = os.environ.get("ACCEL_LAB_KEEP") == "1", Lab(name)
    logs = cache.home() / "logs" / lab.name
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the lab is taken down then too
    if not keep and not lab.nodes:
        lab.down()
    guest = vm.up(lab, on_lvm=on_lvm)
    try:
        yield Bench(lab, guest, logs)
    finally:
        if guest.machine.serial_log.exists():
            shutil.copy(guest.machine.serial_log, logs)
        if not keep:
            lab.down()
