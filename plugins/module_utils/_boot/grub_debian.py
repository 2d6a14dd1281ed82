"""GRUB on Debian and Ubuntu, where update-grub generates the whole menu."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Sequence

from .._system.commands import check, read, which, write
from . import grub_config
from .grub import DROP_IN, FALLBACK, PROVEN_IMAGE, TRIAL, Grub, drop_in
from .grub_config import Entry

_ENTRIES = Path("/etc/grub.d/49_accel_nodes")
_DEFAULTS = Path("/etc/default/grub")
_WITHOUT_INITRAMFS = "panic=-1"  # what Ubuntu's cloud images add to the arguments of such a boot


def _fallback_entry() -> str | None:
    found = re.search(rf"^menuentry [^\n]*'{FALLBACK}' {{\n.*?^}}\n", read(_ENTRIES) or "", re.MULTILINE | re.DOTALL)
    return found[0] if found else None


class Debian(Grub):
    def __init__(self) -> None:
        super().__init__(Path("/boot/grub/grub.cfg"))

    def obstacle(self) -> str | None:
        return None if self.menu() and which("update-grub") else f"it has no GRUB menu at {self.config}"

    def unreadable_defaults(self) -> list[str]:
        paths = [_DEFAULTS, *sorted(_DEFAULTS.with_name("grub.d").glob("*.cfg"))]
        return [str(path) for path in paths if re.search("\\A\ufeff|^[ \t]*\r$", read(path) or "", re.MULTILINE)]

    def menu(self) -> list[Entry]:
        return grub_config.entries(self.text())

    def regular(self, kernel: str) -> Entry | None:
        return grub_config.regular_entry(self.menu(), kernel)

    def is_pinned(self, entry: Entry) -> bool:
        return f"-{entry.kernel}-advanced-" in entry.path

    def has_owned_entries(self) -> bool:
        return _ENTRIES.exists()

    def has_fallback(self) -> bool:
        return any(entry.path == FALLBACK for entry in self.menu()) and bool(_fallback_entry())

    def set_default(self, path: str) -> None:
        check(["grub-set-default", path])

    def boot_once(self, path: str) -> None:
        if self.environment().get("initrdfail"):  # with it, Ubuntu's menu overwrites the one-shot
            self.edit_environment("unset", "initrdfail", "prev_entry")
        check(["grub-reboot", path])

    def add_fallback(self, entry: Entry, args: Sequence[str], image: Path, owned: Sequence[str]) -> None:
        write(DROP_IN, drop_in(owned))
        if args.count(_WITHOUT_INITRAMFS) <= entry.args.count(_WITHOUT_INITRAMFS):  # or else its image is unproven
            entry = entry.with_initramfs()
        self._generate(entry.render(FALLBACK, f"Fallback: {entry.kernel}", args).replace(image.name, PROVEN_IMAGE.name))

    def add_trial(self, entry: Entry, args: Sequence[str]) -> None:
        trial = entry.with_initramfs().render(TRIAL, f"Trial: {entry.kernel}", args)
        self._generate((_fallback_entry() or "") + trial)

    def settle(self, path: str, owned: Sequence[str], wanted: Sequence[str]) -> None:
        self.set_default(path)
        write(DROP_IN, drop_in(wanted))
        self._generate(None)

    def _generate(self, owned_entries: str | None) -> None:
        if owned_entries:
            write(_ENTRIES, f'#!/bin/sh\nexec tail -n +3 "$0"\n{owned_entries}', 0o755)
        else:
            _ENTRIES.unlink(missing_ok=True)
        check(["update-grub"], timeout=900)
        check(["grub-script-check", str(self.config)])
