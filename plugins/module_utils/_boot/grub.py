"""What the boot logic needs of a family's way of configuring GRUB."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Sequence

from .._system.commands import check, read
from . import grub_config
from .grub_config import Entry
from .kernel_args import quoted

DROP_IN = "/etc/default/grub.d/zz-accel-nodes.cfg"
FALLBACK = "accel-nodes-fallback"
TRIAL = "accel-nodes-trial"
PROVEN_IMAGE = Path("/boot/accel-nodes-fallback.img")


def drop_in(args: Sequence[str]) -> str:
    """Return the text of DROP_IN, which makes the saved entry the default and adds these arguments."""
    text = "# Managed by accel.nodes.\nGRUB_DEFAULT=saved\nGRUB_SAVEDEFAULT=false\n"
    if args:
        text += f'GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT {" ".join(quoted(args))}"\n'
    return text


def token_argument(token: str) -> str:
    """Return the kernel argument by which a trial boot is known."""
    return f"accel_nodes.trial={token}"


def trial_marks(args: Sequence[str], escapes: Sequence[str]) -> list[str]:
    """Return what a trial added.

    It stays on the running command line, from which the RPM family may fill a new entry.
    """
    tokens = [arg for arg in args if arg.startswith(token_argument(""))]
    return [*escapes, *tokens] if tokens else []


class Grub(ABC):
    """One family's way of configuring GRUB."""

    prefix = "grub"  # of its programs
    escapes: tuple[str, ...] = ("panic=10",)  # arguments with which a boot that fails starts again
    generator = "update-grub"

    def __init__(self, config: Path) -> None:
        self.config = config
        self.environment_file = config.with_name("grubenv")

    def text(self) -> str:
        return read(self.config) or ""

    def unreadable_defaults(self) -> list[str]:
        """List the files on which the generator stops: the shell takes a byte-order mark or a lone CR for a command."""
        return []

    def environment(self) -> dict[str, str]:
        return grub_config.environment(read(self.environment_file) or "")

    def edit_environment(self, *arguments: str) -> None:
        check([f"{self.prefix}-editenv", str(self.environment_file), *arguments])

    def next_choice(self) -> str:
        """Return what selects the entry of the next boot."""
        env = self.environment()
        return env.get("next_entry") or grub_config.default(self.text(), env)

    def expand(self, args: Sequence[str]) -> list[str]:
        """Return the arguments with GRUB's variables replaced, where entries use them."""
        return list(args)

    @abstractmethod
    def obstacle(self) -> str | None:
        """Say why this cannot be used at all, if it cannot."""

    @abstractmethod
    def menu(self) -> list[Entry]: ...

    @abstractmethod
    def regular(self, kernel: str) -> Entry | None:
        """Return the system's own entry that names this kernel, and so does not move when another is installed."""

    @abstractmethod
    def is_pinned(self, entry: Entry) -> bool:
        """Tell whether the entry, as the default, would stay so when a kernel is installed."""

    @abstractmethod
    def has_owned_entries(self) -> bool: ...

    @abstractmethod
    def has_fallback(self) -> bool: ...

    @abstractmethod
    def set_default(self, path: str) -> None:
        """Make an entry the default, and clear a pending one-shot."""

    @abstractmethod
    def boot_once(self, path: str) -> None: ...

    @abstractmethod
    def add_fallback(self, entry: Entry, args: Sequence[str], image: Path, owned: Sequence[str]) -> None:
        """Add a copy of the entry with these arguments, and with PROVEN_IMAGE in place of the image."""

    @abstractmethod
    def add_trial(self, entry: Entry, args: Sequence[str]) -> None: ...

    @abstractmethod
    def settle(self, path: str, owned: Sequence[str], wanted: Sequence[str]) -> None:
        """Make a regular entry the default, exchange the owned arguments of all, and remove the owned entries."""
