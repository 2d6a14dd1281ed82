"""The variables of diagnose.yml."""

from __future__ import annotations

from dataclasses import dataclass

from . import rules


@dataclass(frozen=True)
class Variables:
    diagnose_pod: str | None
    diagnose_archive_dir: str


RULES: dict[str, rules.Rule] = {"diagnose_pod": rules.text(f"{rules.DNS}/{rules.DNS}", "a pod as namespace/name")}
