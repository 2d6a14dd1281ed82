"""The text of `dkms status`, as dkms.in of dell/dkms prints it from 2.8.1 to 3.2.2."""

from __future__ import annotations

import re
from typing import NamedTuple

# `name/version` since 2.8.7, and `name, version` before that and for every weak link.
_LINE = re.compile(
    r"([^/,\s]+)(?:/|, )([^\s,]+)(?:, ([^\s,]+), \w+)?: (added|built|installed|broken)\b(-weak from \S+)?(.*)"
)
_HARMLESS = re.compile(r"\((original_module exists|Original modules exist)\)")
_DIFFERS = re.compile(r"\((WARNING! )?Diff(erences)? between built and installed modules?!?\)")
_ERROR = re.compile(r"^Error! .*(?:\n(?:File: |Manual intervention).*)?", re.MULTILINE)
_OF_A_BROKEN_ONE = "Missing the module source directory"


class Row(NamedTuple):
    name: str
    version: str
    kernel: str | None
    state: str
    weak: bool  # a link to the build for another kernel, which the RPM family makes; it goes with that kernel
    damage: str  # every remark that is not known to be harmless

    @property
    def only_differs(self) -> bool:
        """Tell whether the one complaint is that an installed file is not, byte for byte, the built one."""
        return bool(self.damage) and not _DIFFERS.sub("", self.damage).strip()


def row(line: str) -> Row | None:
    found = _LINE.fullmatch(line)
    if not found:
        return None
    return Row(found[1], found[2], found[3], found[4], bool(found[5]), _HARMLESS.sub("", found[6]).strip())


def rows(text: str) -> list[Row]:
    return list(filter(None, map(row, text.splitlines())))


def errors(text: str) -> list[str]:
    """Return the errors after which DKMS lists no more, although it exits with 0.

    From 3.0.13 on, a version without its source is listed as broken, with an error that hides nothing.
    """
    return [" ".join(error.split()) for error in _ERROR.findall(text) if _OF_A_BROKEN_ONE not in error]
