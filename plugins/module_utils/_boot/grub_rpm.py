"""GRUB in the RPM family: Boot Loader Specification entries on EL, and a plain menu on openEuler and Kylin.

The entries are edited in place. grub2-mkconfig would drop the arguments that someone added with grubby, and grubby
replaces every argument that has the key of a new one, such as someone else's pci=.
"""

from __future__ import annotations

import os
import re
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Callable, Sequence

from .._packages import rpm
from .._system.commands import check, read, which, write
from . import grub_config
from .grub import DROP_IN, FALLBACK, PROVEN_IMAGE, TRIAL, Grub, drop_in, trial_marks
from .grub_config import Entry
from .kernel_args import by_family, ends_with, family, has_replaced, quoted, received, unquoted, without

_DEFAULTS = Path("/etc/default/grub")
_KERNEL_SETTINGS = Path("/etc/sysconfig/kernel")
_CMDLINE = Path("/etc/kernel/cmdline")  # what the entries of new kernels get
_BLS = Path("/boot/loader/entries")
_HOOK = f"GRUB_UPDATE_DEFAULT_KERNEL=false # accel.nodes\n[ ! -f {DROP_IN} ] || . {DROP_IN}\n"
_MOVES_DEFAULT = re.compile(r"""^[ \t]*(?:export[ \t]+)?UPDATEDEFAULT=["']?yes.*""", re.MULTILINE)
_BLSCFG = re.compile(r"^\s*blscfg\b", re.MULTILINE)
_OWNED = (FALLBACK, TRIAL)


def _rewrite(path: Path, edit: Callable[[str], str]) -> None:
    """Edit someone else's file, which keeps its mode, its encoding, and the link that leads to it."""
    old = read(path, errors="surrogateescape")
    if (new := edit(old or "")) != (old or ""):
        mode = 0o644 if old is None else path.stat().st_mode & 0o7777
        write(path.resolve(), new.encode("utf-8", "surrogateescape"), mode)


def _ended(text: str) -> str:
    return text if not text or text.endswith("\n") else f"{text}\n"


def _edit_defaults(edit: Callable[[str], str]) -> None:
    # The kernel's install hook generates everything anew once the defaults are the newer file.
    in_step = _CMDLINE.exists() and _DEFAULTS.exists() and _CMDLINE.stat().st_mtime >= _DEFAULTS.stat().st_mtime
    _rewrite(_DEFAULTS, edit)
    if in_step:
        os.utime(_CMDLINE)


def unhook() -> None:
    """Take the lines that read the drop-in out of the defaults."""
    _edit_defaults(lambda text: text.replace(_HOOK, ""))


class _RpmGrub(Grub):
    prefix = "grub2"
    escapes = ("panic=10", "rd.shell=0", "rd.emergency=reboot")  # dracut's shell pays no heed to panic=
    generator = "the kernel's package"

    def obstacle(self) -> str | None:
        return None if self.menu() and which("grub2-editenv") else f"it has no GRUB menu at {self.config}"

    def regular(self, kernel: str) -> Entry | None:
        return next((entry for entry in self.menu() if entry.kernel == kernel and entry.path not in _OWNED), None)

    def is_pinned(self, entry: Entry) -> bool:
        moves = _MOVES_DEFAULT.search(read(_KERNEL_SETTINGS) or "")
        return entry.path not in _OWNED and (read(_DEFAULTS) or "").endswith(_HOOK) and not moves

    def has_fallback(self) -> bool:
        return any(entry.path == FALLBACK for entry in self.menu())

    def has_owned_entries(self) -> bool:
        return any(entry.path in _OWNED for entry in self.menu())

    def set_default(self, path: str) -> None:
        self.edit_environment("set", f"saved_entry={path}")
        self.edit_environment("unset", "next_entry", "prev_saved_entry")
        fixed = re.compile(r'^(\s*set default=)"[^"$]*"$', re.MULTILINE)
        _rewrite(self.config, lambda text: fixed.sub(r'\1"${saved_entry}"', text))

    def boot_once(self, path: str) -> None:
        self.edit_environment("set", f"next_entry={path}")

    def add_fallback(self, entry: Entry, args: Sequence[str], image: Path, owned: Sequence[str]) -> None:
        self._configure(owned)
        self._add(entry, FALLBACK, args, lambda text: text.replace(image.name, PROVEN_IMAGE.name))

    def add_trial(self, entry: Entry, args: Sequence[str]) -> None:
        self._add(entry, TRIAL, args, str)

    def settle(self, path: str, owned: Sequence[str], wanted: Sequence[str]) -> None:
        def exchange(line: str) -> str:
            return " ".join(self.exchanged(line.split(), owned, wanted))

        self._configure(wanted)
        self._edit_arguments(exchange)
        _rewrite(_CMDLINE, lambda text: f"{exchange(text)}\n" if text else "")
        self.set_default(path)
        self._remove_owned()

    def exchanged(self, args: Sequence[str], owned: Sequence[str], wanted: Sequence[str]) -> list[str]:
        """Return an entry's words with the wanted arguments in place of the owned ones, even if that was done before.

        A variable stays a variable unless it hides an argument that has to go.
        """
        old, new = by_family(owned), by_family(wanted)
        changing = {arg for arg in owned if old[family(arg)] != new.get(family(arg))}
        words = []
        for word in without(args, trial_marks(args, self.escapes)):
            parts = self.expand([word])
            words += parts if changing.intersection(map(unquoted, parts)) else [word]
        found = by_family(map(unquoted, words))
        done = {name for name in old if name in new and has_replaced(found.get(name, ()), old[name], new[name])}
        ours = [arg for arg in owned if family(arg) not in done] + [arg for arg in wanted if family(arg) in done]
        rest = without(words, ours)
        given = by_family(received(self.expand(rest)))
        return rest + quoted(arg for arg in wanted if not ends_with(given.get(family(arg), ()), new[family(arg)]))

    def _configure(self, args: Sequence[str]) -> None:
        """Keep a new kernel from becoming the default, and a menu that someone generates from losing the arguments."""
        write(DROP_IN, drop_in(args))
        _edit_defaults(lambda text: _ended(text.replace(_HOOK, "")) + _HOOK)  # last, so that it wins
        _rewrite(_KERNEL_SETTINGS, lambda text: _MOVES_DEFAULT.sub("UPDATEDEFAULT=no", text))

    @abstractmethod
    def _add(self, entry: Entry, identifier: str, args: Sequence[str], edit: Callable[[str], str]) -> None: ...

    @abstractmethod
    def _edit_arguments(self, edit: Callable[[str], str]) -> None: ...

    @abstractmethod
    def _remove_owned(self) -> None: ...


def _title(identifier: str, entry: Entry) -> str:
    return f"{identifier.rpartition('-')[2].capitalize()}: {entry.kernel}"


class Bls(_RpmGrub):
    """A menu of Boot Loader Specification entries, each in a file."""

    def menu(self) -> list[Entry]:
        files = sorted(_BLS.glob("*.conf"), key=lambda path: rpm.order(path.stem), reverse=True)
        entries: list[Entry] = []
        for path in files:
            fields = dict(reversed(re.findall(r"^(\w+)[ \t]+(.*)$", read(path) or "", re.MULTILINE)))
            if "linux" in fields:
                names = (str(len(entries)), fields.get("title", ""), path.stem)
                entries.append(Entry((names,), f"linux {fields['linux']} {fields.get('options', '')}\n"))
        return entries

    def expand(self, args: Sequence[str]) -> list[str]:
        values = {**dict(re.findall(r'^\s*set (\w+)="(.*)"$', self.text(), re.MULTILINE)), **self.environment()}
        return re.sub(r"\$\{?(\w+)\}?", lambda name: values.get(name[1], ""), " ".join(args)).split()

    def _add(self, entry: Entry, identifier: str, args: Sequence[str], edit: Callable[[str], str]) -> None:
        source = _BLS / f"{entry.path}.conf"
        kept = re.sub(r"^(title|id|options)\b.*\n?", "", read(source) or "", flags=re.MULTILINE)
        text = f"title {_title(identifier, entry)}\n{_ended(edit(kept))}options {' '.join(args)}\n"
        write(_BLS / f"{identifier}.conf", text, source.stat().st_mode & 0o7777)

    def _edit_arguments(self, edit: Callable[[str], str]) -> None:
        options = re.compile(r"^options[ \t]+(.*)$", re.MULTILINE)
        for entry in self.menu():
            if entry.path not in _OWNED and "rescue" not in entry.path:
                _rewrite(_BLS / f"{entry.path}.conf", lambda text: options.sub(lambda m: f"options {edit(m[1])}", text))

    def _remove_owned(self) -> None:
        for identifier in _OWNED:
            (_BLS / f"{identifier}.conf").unlink(missing_ok=True)


class Plain(_RpmGrub):
    """A menu in one file. The owned entries are in custom.cfg, where grubby does not copy them for a new kernel."""

    @property
    def _custom(self) -> Path:
        return self.config.with_name("custom.cfg")

    def obstacle(self) -> str | None:
        return super().obstacle() or (
            None if "custom.cfg" in self.text() else f"{self.config} does not read custom.cfg"
        )

    def menu(self) -> list[Entry]:
        """Return the entries with titles for paths, as grubby gives a new entry the id of the one that it copied."""
        return [
            entry if entry.path in _OWNED else replace(entry, names=tuple((n, i, t) for n, t, i in entry.names))
            for entry in grub_config.entries(_ended(self.text()) + (read(self._custom) or ""))
        ]

    @staticmethod
    def _without(text: str, identifier: str) -> str:
        return re.sub(rf"^menuentry [^\n]*'{identifier}' {{\n.*?^}}\n", "", text, flags=re.MULTILINE | re.DOTALL)

    def _add(self, entry: Entry, identifier: str, args: Sequence[str], edit: Callable[[str], str]) -> None:
        rendered = edit(entry.render(identifier, _title(identifier, entry), args))
        _rewrite(self._custom, lambda text: _ended(self._without(text, identifier)) + rendered)
        check(["grub2-script-check", str(self._custom)])

    def _edit_arguments(self, edit: Callable[[str], str]) -> None:
        line = re.compile(r"^([ \t]*linux(?:efi|16)?[ \t]+\S*vmlinuz-(?!0-rescue)\S+)(.*)$", re.MULTILINE)
        section = re.compile(r"^### BEGIN \S+/10_linux ###$.*?^### END ", re.MULTILINE | re.DOTALL)
        _rewrite(
            self.config, lambda text: section.sub(lambda s: line.sub(lambda m: f"{m[1]} {edit(m[2])}", s[0]), text)
        )

    def _remove_owned(self) -> None:
        _rewrite(self._custom, lambda text: self._without(self._without(text, FALLBACK), TRIAL))
        if read(self._custom) == "":
            self._custom.unlink()


def find() -> Grub:
    """Find the node's menu and its kind.

    Before EL 9, the menu of a UEFI machine is on its system partition. Since then a stub there leads to /boot.
    """
    usual = Path("/boot/grub2/grub.cfg")
    efi = [Path("/etc/grub2-efi.cfg").resolve(), *sorted(Path("/boot/efi/EFI").glob("*/grub.cfg"))]
    candidates = [*efi, usual] if Path("/sys/firmware/efi").is_dir() else [usual]
    for config in candidates:
        text = read(config) or ""
        if _BLSCFG.search(text):
            return Bls(config)
        if grub_config.entries(text):
            return Plain(config)
    return Plain(usual)
