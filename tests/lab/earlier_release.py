"""The code of release 0.2.0, from the checkout's history."""

from __future__ import annotations

import subprocess
from pathlib import Path

from . import host

COMMIT = "4175b82"
# The lab gives its chart's checksum in the catalogue, under a key that the release does not know.
VARIABLES: dict[str, object] = {"accel_catalogue": {}}


def unpack(directory: Path) -> Path:
    """Put the release's files into a directory, and return it."""
    archive = subprocess.run(["git", "-C", host.CHECKOUT, "archive", COMMIT], capture_output=True, check=False)
    if archive.returncode:
        raise host.LabError(f"this checkout lacks the commit {COMMIT}: {archive.stderr.decode().strip()}")
    directory.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x", "-C", directory], input=archive.stdout, check=True)
    return directory
