"""What the scripts of perftest and of the all-reduce share: how they begin, and how their output becomes a sample."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...._core.model import Fault
from ...._tools._report import UNREADABLE
from .members import Member
from .model import NO_TCP, Sample

_QUOTED_LINES = 8
_KILLED = "137"


def preamble(member: Member) -> str:
    first = "".join(f"{shlex.quote(path)}:" for path in member.settings.burn_in_paths)
    return f'export LC_ALL=C HOME="${{HOME:-/root}}" PATH={first}"$PATH"'


def _shortened(text: str) -> str:
    lines = [" ".join(line.split())[:200] for line in text.splitlines() if line.strip(" -*#\t")]
    return "\n".join(lines if len(lines) <= _QUOTED_LINES else [lines[0], "...", *lines[2 - _QUOTED_LINES :]])


def sample(
    blank: Sample, value: float | None, faults: Sequence[Fault], output: str, quoted: Mapping[str, str]
) -> Sample:
    """A value counts only if nothing is wrong and `output` ends with `exit 0`."""
    evidence = "\n".join(f"{title}:\n{_shortened(text)}" for title, text in quoted.items() if text)
    reported = [fault.message for fault in faults if fault.check != UNREADABLE]
    status = next(iter(re.findall(r"^exit (\d+)\s*\Z", output, re.MULTILINE)), None)
    if reported or status == _KILLED:
        problem = f"'{reported[0][:120]}'" if reported else "no answer in time"
        return replace(blank, problem=problem, evidence=evidence, unreadable=bool(NO_TCP.search(problem)))
    if faults or value is None or status != "0":
        problem = f"exit status {status}" if status not in (None, "0") else "no complete result"
        return replace(blank, problem=problem, evidence=evidence, unreadable=True)
    return replace(blank, value=value, evidence=evidence)
