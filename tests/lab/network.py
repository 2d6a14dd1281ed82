"""A network namespace with one bridge and no uplink. Every lab has the same addresses in its own."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import daemon, host

BRIDGE = "br0"
GATEWAY = "10.77.0.1"  # the control plane and the package server listen here
API_SERVICE = "10.96.0.1"  # the address of the `kubernetes` Service, served without kube-proxy

_CLONE_NEWNET = 0x40000000


def address(number: int) -> str:
    """The address of node `number`, from 1 to 240."""
    return f"10.77.0.{10 + number}"


class Network:
    """The namespace lives as long as an idle process holds it, so it needs no mount on the host."""

    def __init__(self, state: Path) -> None:
        self._holder = daemon.Daemon(state, "network")
        self._identity = state / "network.id"  # written only once the holder has left the host's namespace

    @property
    def is_up(self) -> bool:
        return self._holder.pid is not None

    @property
    def path(self) -> Path:
        pid = self._holder.pid
        if pid is None:
            raise host.LabError("the lab is not up; start it with `python -m tests.lab up`")
        return Path(f"/proc/{pid}/ns/net")

    def up(self) -> None:
        self._identity.unlink(missing_ok=True)
        self._holder.start(["unshare", "--net", "sleep", "infinity"])
        ours = os.readlink("/proc/thread-self/ns/net")
        host.wait_for(lambda: os.readlink(self.path) != ours, "the network namespace", interval=0.01)
        host.write(self._identity, os.readlink(self.path))
        steps = (
            "link set lo up",
            f"link add {BRIDGE} address 02:77:00:00:00:01 type bridge",
            f"address add {GATEWAY}/24 dev {BRIDGE}",
            f"address add {API_SERVICE}/32 dev {BRIDGE}",
            f"link set {BRIDGE} up",
        )
        host.run(self.command(["ip", "-batch", "-"]), input="\n".join(steps) + "\n")

    def down(self) -> None:
        """End the namespace and what was started in it, such as SSH masters, except the caller's own ancestors."""
        if self.is_up and self._identity.exists():
            for pid in self._members() - _lineage() - {self._holder.pid}:
                daemon.kill(pid)
        self._identity.unlink(missing_ok=True)
        self._holder.stop()

    def command(self, argv: host.Argv) -> list[str]:
        """The command line that runs `argv` in the namespace."""
        return ["nsenter", f"--net={self.path}", *map(str, argv)]

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Put the calling thread in the namespace, so that the sockets it opens reach the lab."""
        with open("/proc/thread-self/ns/net") as outside, self.path.open() as inside:
            _setns(inside.fileno())
            try:
                yield
            finally:
                _setns(outside.fileno())

    def _members(self) -> set[int]:
        namespace, members = self._identity.read_text(), set()
        for link in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.readlink(link / "ns/net") == namespace:
                    members.add(int(link.name))
        return members


def _lineage() -> set[int]:
    pids, pid = set(), os.getpid()
    while pid:
        pids.add(pid)
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return pids


def _setns(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns failed")
