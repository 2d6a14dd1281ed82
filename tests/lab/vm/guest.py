"""A QEMU guest that is a node of the lab's cluster."""

from __future__ import annotations

import enum
import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import host, join
from ..bmc import Endpoint, Service, serve
from ..cluster import Cluster
from ..network import GATEWAY, address
from ..remote import Remote, private_key
from . import downloads, gpus, image, next_release
from .machine import Machine

REQUIRED = {
    **host.REQUIRED,
    "qemu-system-x86_64": "qemu-system-x86",
    "qemu-img": "qemu-utils",
    "sfdisk": "fdisk",
    "mke2fs": "e2fsprogs",
}
BOOT_TIMEOUT = 600

_FAULTS = "/etc/lab/faults"
_MOK_PASSWORD = "lab"
# What shim's MokManager shows, and the keys that answer it.
_MOK_DIALOGUE = (
    ("Enroll MOK", ("down", "ret")),
    ("View key 0", ("down", "ret")),
    ("Enroll the key(s)?", ("down", "ret")),
    ("Password", (*_MOK_PASSWORD, "ret")),
    ("Reboot", ("ret",)),
)
# An idle kubelet is most of an emulated guest's load.
_KUBELET_CONFIG = {**join.KUBELET_CONFIG, "nodeStatusUpdateFrequency": "5s", "nodeLeaseDurationSeconds": 40}


class Fault(enum.Enum):
    """What goes wrong with one kernel. Its packages, initramfs and boot entry stay sound."""

    PANIC = "panic"
    HANG = "hang"
    NO_NETWORK = "no-network"
    BUILD = "build"


@dataclass(frozen=True)
class _Power:
    """A guest as its BMC sees it."""

    machine: Machine
    power_on: Callable[[], None]

    @property
    def is_on(self) -> bool:
        return self.machine.is_running

    def power_off(self) -> None:
        self.machine.switch_off()


class Guest:
    def __init__(self, state: Path, cluster: Cluster, number: int = 1, *, on_lvm: bool = False) -> None:
        host.install_missing(REQUIRED)
        self.name = f"vm{number}"
        self.debian = downloads.debian()
        self.next_release = next_release.fetch(self.debian) if on_lvm else None
        self.remote = Remote(cluster.network, address(200 + number), connect_timeout=30)
        self._cluster = cluster
        self._directory = state / self.name
        self.machine = Machine(self._directory, cluster.network, number)
        self.uuid = self.machine.uuid
        self.serial_number = self.machine.serial_number
        self._bare = False

    def create(self, *, secure_boot: bool = False) -> None:
        """Boot a new disk and join the cluster, in place of any earlier guest of this name."""
        disk = image.disk_image(self.debian, self.next_release)
        self.machine.create_disk(disk, self.debian.uefi if secure_boot else None)
        for checkpoint in self._directory.glob("*.json"):
            checkpoint.unlink()
        self._forget_pods()
        self._cluster.kubectl("delete", "node", self.name, "--ignore-not-found")
        self.power_on()
        join.join(self._cluster, self.remote, self.name, kubelet=image.KUBELET, kubelet_config=_KUBELET_CONFIG)
        self.wait_until_ready()

    def create_bare(self) -> None:
        """Boot a new disk without GPUs and outside the cluster, with the Soft-RoCE device rxe0."""
        self.machine.create_disk(image.disk_image(self.debian))
        self.power_on(bare=True)
        self.run("modprobe -a crc32_generic rdma_rxe && rdma link add rxe0 type rxe netdev eth0")

    def power_on(self, *, bare: bool = False) -> None:
        self._bare = bare
        self._start()
        self.wait_for_boot()

    @contextmanager
    def bmc(self, shape: str = "supermicro", *, self_signed: bool = False) -> Iterator[Endpoint]:
        """Serve a BMC that stops and starts this guest, at an address in the lab's network.

        It cannot ask the guest to shut down, so a graceful reset is accepted and does nothing, as when a kernel hangs.
        """
        service = Service(
            _Power(self.machine, self._start), time.time, shape, uuid=self.uuid, serial=self.serial_number
        )
        service.power.ignores_graceful = True
        directory, network = self._directory / "bmc", self._cluster.network
        with serve(service, directory, GATEWAY, self_signed=self_signed, network=network) as endpoint:
            yield endpoint

    def _start(self) -> None:
        self.machine.power_on(
            {
                "lab.hostname": self.name,
                "lab.address": f"{self.remote.address}/24",
                "lab.gateway": GATEWAY,
                "ssh.authorized_keys.root": private_key().with_suffix(".pub").read_text(),
            },
            bare=self._bare,
        )

    def reboot(self) -> None:
        before = self.boot_id()
        self.run("systemctl --no-block reboot", check=False)  # the connection may end first
        self.wait_for_boot(after=before)

    def request_enrolment(self, certificate: str) -> None:
        """Ask shim to trust a key. It does so only once someone has confirmed that at the console."""
        self.run(
            f"openssl passwd -6 {_MOK_PASSWORD} > /run/hash && mokutil --import {certificate} --hash-file /run/hash"
        )

    def confirm_enrolment(self) -> None:
        """Reboot, and confirm the requested key in MokManager as an operator at the console would."""
        before, read = self.boot_id(), len(self.serial())
        self.run("mokutil --timeout -1")  # or else MokManager waits only ten seconds
        self.run("systemctl --no-block reboot", check=False)
        for prompt, keys in _MOK_DIALOGUE:
            read = self._wait_for_console(prompt, read)
            for key in keys:
                self.machine.press(key)
        self.wait_for_boot(after=before)
        self.wait_until_ready()

    def _wait_for_console(self, text: str, start: int) -> int:
        """Wait until the console shows `text` after the offset `start`, and return where that ends."""
        what = f"{text!r} in {self.machine.serial_log}"
        host.wait_for(lambda: text in self.serial()[start:], what, timeout=BOOT_TIMEOUT, interval=1)
        return self.serial().index(text, start) + len(text)

    def wait_for_boot(self, *, after: str = "") -> None:
        """Wait for SSH in any boot but the one with the id `after`."""

        def booted() -> bool:
            self.machine.require_running()
            return self.run("cat /proc/sys/kernel/random/boot_id", check=False) not in ("", after)

        host.wait_for(booted, f"{self.name} to boot; see {self.machine.serial_log}", timeout=BOOT_TIMEOUT, interval=1)

    def wait_until_ready(self) -> None:
        """Wait until the Node is Ready in this boot, and not just still marked so from the last one."""
        boot_id = self.boot_id()

        def reported() -> bool:
            path = "--output=jsonpath={.status.nodeInfo.bootID}"
            return self._cluster.kubectl("get", "node", self.name, path, check=False).stdout == boot_id

        host.wait_for(reported, f"the kubelet of {self.name}", timeout=BOOT_TIMEOUT, interval=2)
        join.wait_until_ready(self._cluster, [self.name], timeout=BOOT_TIMEOUT)

    def wait_for_gpus(self) -> None:
        """Wait until the device plugin has offered every GPU in this boot."""
        self.wait_until_ready()
        host.wait_for(
            lambda: self.node()["status"]["allocatable"].get("amd.com/gpu") == str(gpus.COUNT),
            f"the GPUs of {self.name} to be allocatable",
            timeout=BOOT_TIMEOUT,
            interval=2,
        )

    def save(self, checkpoint: str) -> None:
        """Keep the disk, and the labels, annotations, taints and cordon of the Node."""
        self.run("sync")
        self.machine.save_disk(self._directory / f"{checkpoint}.qcow2")
        host.write(self._directory / f"{checkpoint}.json", json.dumps(self.node()))

    def has_saved(self, checkpoint: str) -> bool:
        return (self._directory / f"{checkpoint}.json").exists()

    def restore(self, checkpoint: str) -> None:
        """Cut the power and boot from what `save` kept."""
        self.machine.restore_disk(self._directory / f"{checkpoint}.qcow2")
        self._forget_pods()
        saved = json.loads((self._directory / f"{checkpoint}.json").read_text())
        values = {f"/metadata/{key}": saved["metadata"].get(key, {}) for key in ("labels", "annotations")}
        patch = [
            {"op": "add", "path": path, "value": value} for path, value in {**values, "/spec": saved["spec"]}.items()
        ]
        self._cluster.kubectl("patch", "node", self.name, "--type=json", f"--patch={json.dumps(patch)}")
        self.power_on()
        self.wait_until_ready()

    def inject(self, fault: Fault, kernel: str) -> None:
        self.run(f"install -D /dev/null {_FAULTS}/{fault.value}/{kernel} && sync")

    def clear_faults(self) -> None:
        self.run(f"rm -rf {_FAULTS} && sync")

    def run(self, command: str, *, check: bool = True) -> str:
        """Run a shell line as root, and return what it printed."""
        return self.remote.run(command, check=check).stdout.strip()

    def node(self) -> dict[str, Any]:
        return dict(json.loads(self._cluster.kubectl("get", f"--raw=/api/v1/nodes/{self.name}").stdout))

    def serial(self) -> str:
        """The console's output in every boot so far."""
        return self.machine.serial_log.read_text(errors="replace")

    def boots(self) -> list[str]:
        """The kernel of every boot so far, whether or not it came up."""
        return re.findall(r"\] Linux version (\S+)", self.serial())

    def boot_id(self) -> str:
        return self.run("cat /proc/sys/kernel/random/boot_id")

    def kernel(self) -> str:
        return self.run("uname -r")

    def grub_environment(self) -> dict[str, str]:
        return dict(line.split("=", 1) for line in self.run("grub-editenv list").splitlines())

    def built_drivers(self) -> set[tuple[str, str]]:
        """The DKMS version and the kernel of each installed amdgpu module."""
        return set(re.findall(r"^amdgpu/(\S+), (\S+), \S+: installed", self.run("dkms status"), re.MULTILINE))

    def loaded_driver(self) -> str | None:
        """The DKMS version of the running amdgpu module."""
        return self.run("cat /sys/module/amdgpu/parameters/lab_build 2> /dev/null || true") or None

    def holds(self) -> set[str]:
        return set(self.run("apt-mark showhold").split())

    def packages(self) -> dict[str, str]:
        """The version of each package that is on the disk, followed by its state unless that is `installed`."""
        listing = self.run("dpkg-query --show --showformat='${Package} ${Version} ${db:Status-Status}\\n'")
        return {
            name: version if status == "installed" else f"{version} ({status})"
            for name, version, status in (line.split(" ") for line in listing.splitlines())
            if status not in ("not-installed", "config-files")
        }

    def _forget_pods(self) -> None:
        on_node = f"--field-selector=spec.nodeName={self.name}"
        self._cluster.kubectl("delete", "pods", "--all-namespaces", on_node, "--force", "--wait=false")
