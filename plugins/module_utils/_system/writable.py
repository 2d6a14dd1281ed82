"""Whether root can write where a change is going to."""

from __future__ import annotations

import os
from pathlib import Path

from .._errors import Refusal


def require(*, paths: list[str]) -> None:
    """Refuse directories that are read-only or immutable. One that does not exist yet is judged by its parent."""
    existing = {next(each for each in (path, *path.parents) if each.exists()) for path in map(Path, paths)}
    if locked := sorted(str(path) for path in existing if not os.access(path, os.W_OK)):
        raise Refusal(
            f"The change has to write to {', '.join(locked)}, which is read-only",
            "",
            "Mount it read-write, and look in the kernel's log for disk errors",
        )
