"""The proposed inventory, as a YAML file."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ....module_utils._errors import Refusal
from ... import _reports
from ..._core.text import counted, some
from ..._reports import text
from .adoption import Group

_FIRST_LINE = "# Proposed by the audit of accel.nodes. Delete this line to keep a later audit from replacing the file."
_USE = "# ansible-playbook -i INVENTORY -i THIS_FILE accel.nodes.node_setup --limit accel_adopted --check"


def _scalar(value: object) -> str:
    """Return a value as YAML. Versions are quoted, and other text from a node is kept from the templar."""
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    if isinstance(value, str) and not re.fullmatch(r"[\w.+~:/=-]*", value, re.ASCII):
        return f"!unsafe {json.dumps(value)}"
    return json.dumps(value)


def _comment(words: str) -> str:
    return "# " + text.line(words).encode("ascii", "replace").decode()


def _hosts(notes: Mapping[str, str]) -> Iterator[str]:
    """Yield the lines that list some hosts, each with its note as a comment."""
    yield "hosts:" if notes else "hosts: {}"
    for host in sorted(notes, key=text.natural):
        yield f"  {json.dumps(host)}:" + (f"  {_comment(notes[host])}" if notes[host] else "")


def _outlier(group: Group, why: str) -> str:
    """Return the note on a host that its group leaves out. A group without hosts is nothing to be unlike."""
    return f"Unlike {group.name}. {why}" if group.hosts else why


def render(groups: Sequence[Group], unchecked: Mapping[str, str]) -> str:
    """Return the inventory. `unchecked` has the reason for each host that could not be audited."""
    lines = [_FIRST_LINE, _USE, "---", "accel_adopted:", "  children:" if groups else "  children: {}"]
    for group in groups:
        lines.append(f"    {group.name}:")
        body = [*map(_comment, (group.description, *group.remarks)), "vars:"]
        body += [f"  {name}: {_scalar(value)}" for name, value in group.variables.items()]
        body += _hosts(dict.fromkeys(group.hosts, ""))
        lines += [f"      {line}" for line in body]
    outliers = {host: _outlier(group, why) for group in groups for host, why in group.outliers.items()}
    for name, notes in (("accel_outliers", outliers), ("accel_unchecked", unchecked)):
        lines += [f"{name}:", *(f"  {line}" for line in _hosts(notes))]
    return "\n".join(lines) + "\n"


def write(path: Path, content: str) -> None:
    """Write the proposal. Refuse to replace any file but an earlier proposal."""
    try:
        with path.open(errors="replace") as stream:
            first = stream.readline(500)
    except OSError:  # absent, or else the write says what is wrong
        first = ""
    if first not in ("", f"{_FIRST_LINE}\n"):
        raise Refusal(f"{path} exists and is not a proposal", "", "Set audit_proposal to another path")
    _reports.write(path, content)


def summary(groups: Sequence[Group]) -> str:
    """Return each group's stack, size, remarks and outliers, for the terminal."""
    lines = []
    for group in groups:
        stack = ", ".join(f"{name} {value}" for name, value in group.variables.items() if name.endswith("_version"))
        lines.append(f"{group.name} ({stack or 'no stack'}): {counted(len(group.hosts), 'node')}")
        lines += [f"  note: {text.line(remark)}" for remark in group.remarks]
        if group.outliers:
            lines.append(f"  outliers: {some(sorted(group.outliers, key=text.natural), 12)}")
    return "\n".join(lines)
