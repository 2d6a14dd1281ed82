"""One QEMU process on the lab's bridge, with its disk and its serial log."""

from __future__ import annotations

import base64
import json
import os
import shutil
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .. import host
from ..daemon import Daemon
from ..network import BRIDGE, Network
from . import gpus, pci, uefi

_MEMORY = "2048M"


def uses_kvm() -> bool:
    return os.environ.get("ACCEL_LAB_KVM") == "1"


class Machine:
    def __init__(self, directory: Path, network: Network, number: int) -> None:
        self._directory = directory
        self._network = network
        self._number = number
        self._qemu = Daemon(directory, "qemu")
        self._disk = directory / "disk.qcow2"
        self.serial_log = directory / "serial.log"
        self.uuid = f"acce1001-0203-4405-8607-{number:012x}"  # reads differently in the other byte order
        self.serial_number = f"LABVM{number:03}"

    @property
    def is_running(self) -> bool:
        return self._qemu.pid is not None

    def require_running(self) -> None:
        self._qemu.require_running()

    def create_disk(self, image: Path, firmware: Path | None = None) -> None:
        """Start from the raw `image`, which is never written. With `firmware` it boots through UEFI and shim."""
        self.power_off()
        self._directory.mkdir(parents=True, exist_ok=True)
        host.run(["qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", image, self._disk])
        uefi.remove(self._directory)
        if firmware:
            uefi.install(firmware, self._directory)

    def save_disk(self, copy: Path) -> None:
        """Copy what the running guest has written so far."""
        self._monitor("stop")  # also writes out QEMU's own caches
        try:
            shutil.copyfile(self._disk, copy)
        finally:
            self._monitor("cont")

    def restore_disk(self, copy: Path) -> None:
        self.power_off()
        shutil.copyfile(copy, self._disk)

    def power_on(self, credentials: Mapping[str, str], *, bare: bool = False) -> None:
        """Start QEMU. systemd in the guest receives the `credentials` through SMBIOS.

        A bare machine has no GPUs and one CPU, since two such run side by side.
        """
        tap = f"vm{self._number}"
        if host.run(self._network.command(["ip", "link", "show", tap]), check=False).returncode:
            steps = f"tuntap add {tap} mode tap\nlink set {tap} master {BRIDGE} up\n"
            host.run(self._network.command(["ip", "-batch", "-"]), input=steps)
        qemu = [
            "qemu-system-x86_64",
            *(("-accel", "kvm", "-cpu", "host") if uses_kvm() else ("-accel", "tcg,tb-size=1024")),
            *("-smp", "1" if bare else "2", "-m", _MEMORY, "-nodefaults", "-display", "none"),
            # The proxy devices insist on shared memory.
            *("-object", f"memory-backend-memfd,id=ram,size={_MEMORY},share=on", "-machine", "memory-backend=ram"),
            *("-chardev", f"file,id=serial,path={self.serial_log.name},append=on", "-serial", "chardev:serial"),
            *("-qmp", "unix:monitor,server=on,wait=off"),
            *("-drive", f"file={self._disk.name},format=qcow2,if=virtio,cache=unsafe", "-device", "virtio-rng-pci"),
            *("-netdev", f"tap,id=net,ifname={tap},script=no,downscript=no"),
            *("-device", f"virtio-net-pci,netdev=net,romfile=,mac=02:77:00:00:01:{self._number:02x}"),
            *("-smbios", f"type=1,uuid={self.uuid},serial={self.serial_number}"),
            *uefi.qemu_options(self._directory),
        ]
        for name, value in credentials.items():
            encoded = base64.b64encode(value.encode()).decode()
            qemu += ["-smbios", f"type=11,value=io.systemd.credential.binary:{name}={encoded}"]
        proxy = [sys.executable, "-I", pci.__file__, gpus.PCI_ID, gpus.PCI_CLASS, str(gpus.COUNT)]
        self._qemu.start(self._network.command(qemu if bare else [*proxy, *qemu]))

    def power_off(self) -> None:
        """Pull the plug."""
        self._qemu.stop()

    def switch_off(self) -> None:
        """Cut the power, and keep what the guest has written to its disk.

        QEMU holds back the tables that say where new clusters of the disk are until a flush, and GRUB sends none. So
        `power_off` can undo GRUB's clearing of its one-shot entry, which a real disk would keep.
        """
        with suppress(FileNotFoundError, ConnectionRefusedError):  # QEMU has ended, or has yet to start the guest
            self._monitor("stop")
        self.power_off()

    def press(self, key: str) -> None:
        """Press one key of the keyboard, by QEMU's name for it."""
        self._monitor("send-key", keys=[{"type": "qcode", "data": key}])

    def _monitor(self, command: str, **arguments: object) -> None:
        # Through /proc, because the path of a socket may be no longer than 107 bytes.
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(60)
            link.connect(f"/proc/{self._qemu.pid}/cwd/monitor")
            replies = (reply for reply in map(json.loads, link.makefile()) if {"return", "error"} & reply.keys())
            for name, given in (("qmp_capabilities", {}), (command, arguments)):
                link.sendall(json.dumps({"execute": name, "arguments": given}).encode())
                if error := next(replies).get("error"):
                    raise host.LabError(f"QEMU refused {name}: {error['desc']}")
