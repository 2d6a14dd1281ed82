"""Root access over SSH to any machine on the lab's bridge."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import cache, host
from .network import Network

# Nodes are rebuilt at the same addresses all the time, and only the lab can reach them.
HOST_KEY_OPTIONS = ("-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "-o", "LogLevel=ERROR")


def private_key() -> Path:
    """The key that nodes accept for root. The public half is beside it, with the suffix `.pub`."""

    def build(directory: Path) -> None:
        host.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", directory / "id"])

    return cache.artefact("ssh-key", "ed25519", build) / "id"


@dataclass(frozen=True)
class Remote:
    network: Network
    address: str
    connect_timeout: int = 10

    def command(self, *words: str, options: tuple[str, ...] = ()) -> list[str]:
        settings = (f"ConnectTimeout={self.connect_timeout}", "BatchMode=yes", "IdentitiesOnly=yes")
        settings += ("ServerAliveInterval=10", "KexAlgorithms=curve25519-sha256")
        ssh = ["ssh", "-F", "/dev/null", "-i", str(private_key()), *HOST_KEY_OPTIONS, *options]
        return self.network.command([*ssh, *(f"-o{item}" for item in settings), f"root@{self.address}", *words])

    def run(self, command: str | host.Argv, *, check: bool = True, **options: Any) -> host.Result:
        """Run a shell line, or an argument list, as root."""
        line = command if isinstance(command, str) else shlex.join(map(str, command))
        return host.run(self.command(line), check=check, **options)

    def reachable(self) -> bool:
        return self.run("true", check=False).returncode == 0

    def write(self, path: str, content: str, mode: int = 0o644) -> None:
        self.run(["install", "-D", "-m", f"{mode:o}", "/dev/stdin", path], input=content)

    def upload(self, source: Path, path: str, mode: int = 0o644) -> None:
        with source.open("rb") as file:
            self.run(["install", "-D", "-m", f"{mode:o}", "/dev/stdin", path], stdin=file)
