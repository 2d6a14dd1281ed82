"""Kernel arguments as an ordered list with repeats, and how GRUB spells them.

Order and repeats carry meaning within a family: a later `iommu=` overrides an earlier one, and each `hugepages=`
counts pages of the `hugepagesz=` before it.
"""

from __future__ import annotations

import re
import shlex
from typing import Iterable, Sequence

_HUGE_PAGES = ("hugepages", "hugepagesz", "default_hugepagesz")
_COMMAND = re.compile(r"""(?:[^;'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*(?=;)""")


def quoted(args: Iterable[str]) -> list[str]:
    """Spell arguments for GRUB's script, where `;` ends a command. EL's scripts would lose a backslash in sed."""
    return [shlex.quote(arg) for arg in args]


def unquoted(word: str) -> str:
    """Return the argument that a word of GRUB's script gives the kernel."""
    return re.sub(r"""\\(.)|['"]""", lambda found: found[1] or "", word)


def cut_at(words: Sequence[str]) -> str | None:
    """Return the first word with a bare `;`. What follows it does not reach the kernel."""
    command = _COMMAND.match(" ".join(words))
    return unquoted(words[command[0].count(" ")]) if command else None


def received(words: Sequence[str]) -> list[str]:
    """Return the arguments that the kernel gets from these words of GRUB's script."""
    command = _COMMAND.match(" ".join(words))
    return [unquoted(word) for word in (command[0].split() if command else words)]


def family(arg: str) -> str:
    """Name the setting that an argument belongs to. The options of `pci=` add up, so each is a family."""
    key, _, value = arg.partition("=")
    key = key.replace("-", "_")
    if key == "pci":
        return f"pci={value.partition('=')[0]}"
    return _HUGE_PAGES[0] if key in _HUGE_PAGES else key


def by_family(args: Iterable[str]) -> dict[str, list[str]]:
    """Group the arguments in their order. One that only repeats its family's last says nothing new."""
    families: dict[str, list[str]] = {}
    for arg in args:
        members = families.setdefault(family(arg), [])
        if members[-1:] != [arg]:
            members.append(arg)
    return families


def is_subsequence(part: Iterable[str], whole: Iterable[str]) -> bool:
    rest = iter(whole)
    return all(arg in rest for arg in part)


def ends_with(whole: Sequence[str], part: Sequence[str]) -> bool:
    return not part or list(whole[-len(part) :]) == list(part)


def has_replaced(line: Sequence[str], old: Sequence[str], new: Sequence[str]) -> bool:
    """Tell whether one family's arguments on a line end with the new ones, and not with a longer list of old ones."""
    return ends_with(line, new) and not (len(old) > len(new) and ends_with(line, old))


def lacking(line: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """Return the wanted arguments of each family that the line does not have whole and in order."""
    found = by_family(line)
    families = by_family(wanted).items()
    return [arg for name, args in families if not is_subsequence(args, found.get(name, ())) for arg in args]


def without(words: Sequence[str], owned: Sequence[str]) -> list[str]:
    """Remove the owned arguments from words of GRUB's script. They come last, so an earlier twin is someone else's."""
    left = list(owned)
    rest = []
    for word in reversed(words):
        arg = unquoted(word)
        if arg in left:
            last = len(left) - 1 - left[::-1].index(arg)
            # Those of its family that should have followed it are gone, so their twins further up are not ours.
            left[last:] = [other for other in left[last:] if family(other) != family(arg)]
        else:
            rest.append(word)
    return rest[::-1]
