"""The variables of diagnose.yml."""

from dataclasses import dataclass
from typing import Annotated

from . import rules


@dataclass(frozen=True)
class Variables:
    diagnose_pod: Annotated[str | None, rules.text(f"{rules.DNS}/{rules.DNS}", "a pod as namespace/name")]
    diagnose_archive_dir: str
