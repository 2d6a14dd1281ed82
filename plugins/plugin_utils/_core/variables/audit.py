"""The variables of the audit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import rules

_RUNTIME = rules.text("rocm|cuda|cann", "the keys rocm, cuda and cann")
_VERSION = rules.text(r"\d+\.\d+(\.\w+){0,3}", 'versions such as "6.4.3", "12.8" or "8.1.RC1"')


@dataclass(frozen=True)
class Variables:
    audit_report_dir: str
    audit_cluster: bool
    audit_images: dict[str, list[str]]
    audit_proposal: str | None


def _versions(name: str, value: Any) -> list[str]:
    listed = value if isinstance(value, list) else [value]
    return list(dict.fromkeys(_VERSION(name, rules.version(name, each)) for each in listed))


RULES: dict[str, rules.Rule] = {
    "audit_images": rules.mapping(_RUNTIME, _versions),
    "audit_proposal": rules.text(r".+\.ya?ml", "the path of a .yml file"),
}
