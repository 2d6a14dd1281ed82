"""Units that set the GPUs up at each boot. They are plain files, so a rollback restores them whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.model import MANAGED

DIRECTORY = "/etc/systemd/system"
SMI = "/usr/bin/nvidia-smi"
PERSISTENCED, FABRIC_MANAGER = "nvidia-persistenced.service", "nvidia-fabricmanager.service"


@dataclass(frozen=True)
class BootUnit:
    """A one-shot service that runs before the kubelet."""

    subject: str
    description: str
    commands: Sequence[str] = ()
    wants: Sequence[str] = ()
    after: Sequence[str] = ()
    before: Sequence[str] = ()

    @property
    def name(self) -> str:
        return f"accel-nodes-nvidia-{self.subject}.service"

    @property
    def path(self) -> str:
        return f"{DIRECTORY}/{self.name}"

    @property
    def files(self) -> dict[str, str]:
        """Return the unit's file and a drop-in, by path.

        The drop-in takes the place of the link that `systemctl enable` would make.
        """
        order = {"Wants": self.wants, "After": (*self.wants, *self.after), "Before": (*self.before, "kubelet.service")}
        lines = [
            "[Unit]",
            f"Description={self.description}",
            *(f"{key}={' '.join(names)}" for key, names in order.items() if names),
            "\n[Service]\nType=oneshot\nRemainAfterExit=yes\nTimeoutStartSec=480",
            *(f"ExecStart={command}" for command in self.commands),
        ]
        return {
            self.path: MANAGED + "\n".join(lines) + "\n",
            f"{DIRECTORY}/multi-user.target.d/{self.name.removesuffix('.service')}.conf": (
                f"{MANAGED}[Unit]\nWants={self.name}\n"
            ),
        }
