"""dpkg's database as apt has to see it after an interruption."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Collection

from .._system.commands import check, write


def _name(stanza: str, architecture: str) -> str:
    fields = dict(re.findall(r"^(Package|Architecture): (\S+)", stanza, re.MULTILINE))
    arch = fields.get("Architecture", "all")
    return str(fields["Package"]) + ("" if arch in (architecture, "all") else f":{arch}")


def option(directory: Path, *, without: Collection[str] = ()) -> str:
    """Write a copy of the database for apt to simulate on, and return the option that names it.

    apt reads only dpkg's status file, and not the journal that a killed dpkg leaves beside it. It also gives up at a
    torn package, or drops it, before it looks at what it was asked; so those pass for whole, and the caller names each.
    """
    architecture = check(["dpkg", "--print-architecture"]).strip()
    stanzas = filter(None, check(["dpkg-query", "--status"]).strip().split("\n\n"))
    text = "".join(f"{stanza}\n\n" for stanza in stanzas if _name(stanza, architecture) not in without)
    torn = r"^(Status: \w+) (reinstreq \S+|ok half-installed)$"
    write(directory / "status", re.sub(torn, r"\1 ok installed", text, flags=re.MULTILINE))
    return f"-oDir::State::status={directory}/status"
