"""Reading GRUB's generated menu: its entries, and the one that the next boot takes."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, replace
from typing import Mapping, Sequence

_HEADER = re.compile(r"\s*(menuentry|submenu)\s+(.*?)\{\s*(?:#.*)?")
_END = re.compile(r"\s*\}(\s+#.*|\s*)")
_LINUX = re.compile(r"^([ \t]*linux(?:efi|16)?[ \t]+(\S+))(.*)$", re.MULTILINE)
# Ubuntu's cloud images try an entry without its initramfs first, and note the attempt for GRUB to repeat it.
_TWO_ATTEMPTS = re.compile(r'^\s*if \[ "\$\{initrdfail\}" = 1 \]; then\n(.*?)^\s*else\n.*?^\s*fi\n', re.M | re.S)
_NOTE_ATTEMPT = re.compile(r"^\s*initrdfail\n", re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    """A menu entry. `names` gives, for each menu level, the index, title and id that select it."""

    names: tuple[tuple[str, str, str], ...]
    body: str
    access: str = ""  # the options that say who may boot it when GRUB has a password

    @property
    def path(self) -> str:
        return ">".join(identifier for _, _, identifier in self.names)

    @property
    def kernel(self) -> str | None:
        line = _LINUX.search(self.body)
        release = re.search(r"vmlinu[xz]-(.+?)(\.efi\.signed)?$", line[2]) if line else None
        return release[1] if release else None

    @property
    def args(self) -> list[str]:
        """Return the kernel's arguments as written, with GRUB's quoting."""
        lines = _LINUX.findall(self.with_initramfs().body)
        return str(lines[-1][2]).split() if lines else []

    def with_initramfs(self) -> Entry:
        """Return the entry as one that loads its initramfs at the first attempt, and is not repeated."""
        return replace(self, body=_NOTE_ATTEMPT.sub("", _TWO_ATTEMPTS.sub(r"\1", self.body)))

    def render(self, identifier: str, title: str, args: Sequence[str]) -> str:
        """Return the text of a copy with another id, title and arguments."""
        body = _LINUX.sub(lambda line: f"{line[1]} {' '.join(args)}", self.body)
        return f"menuentry '{title}'{self.access} --id '{identifier}' {{\n{body}}}\n"


def entries(config: str) -> list[Entry]:
    """Parse a menu into its entries, those of submenus included."""
    found = []
    menus: list[tuple[str, str, str]] = []
    counts = [0]
    current: tuple[str, str, str] | None = None
    body = access = ""
    for line in config.replace("\r", "").replace("\\\n", "").split("\n"):  # as GRUB reads it
        if current:
            if _END.fullmatch(line):
                found.append(Entry((*menus, current), body, access))
                current = None
            else:
                body += line + "\n"
        elif header := _HEADER.fullmatch(line):
            words = shlex.split(header[2].replace("--id=", "--id "))
            options = dict(zip(words, words[1:]))
            name = (str(counts[-1]), words[0], options.get("$menuentry_id_option") or options.get("--id") or words[0])
            counts[-1] += 1
            if header[1] == "submenu":
                menus.append(name)
                counts.append(0)
            else:
                current, body = name, ""
                access = "".join(re.findall(r""" --unrestricted| --users[ =](?:"[^"]*"|'[^']*'|\S+)""", header[2]))
        elif _END.fullmatch(line) and menus:
            menus.pop()
            counts.pop()
    return found


def environment(grubenv: str) -> dict[str, str]:
    return dict(re.findall(r"^(\w+)=(.*)$", grubenv, re.MULTILINE))


def default(config: str, env: Mapping[str, str]) -> str:
    """Return what selects the entry when no one-shot is pending."""
    values = [value for value in re.findall(r'^\s*set default="(.*)"', config, re.MULTILINE) if "_entry}" not in value]
    if 'set default="${saved_entry}"' in config:
        return env.get("saved_entry") or "0"
    return values[-1] if values else "0"


def select(menu: Sequence[Entry], choice: str) -> Entry | None:
    """Return the entry that a choice selects. GRUB takes the first when the choice names none."""
    wanted = choice.split(">")
    for entry in menu:
        if len(wanted) <= len(entry.names) and all(part in name for part, name in zip(wanted, entry.names)):
            return entry
    return menu[0] if menu else None


def regular_entry(menu: Sequence[Entry], kernel: str) -> Entry | None:
    """Return the generated entry that names this kernel, and so does not move when another is installed."""
    return next((entry for entry in menu if entry.kernel == kernel and f"-{kernel}-advanced-" in entry.path), None)
