"""The support archive. Everything in it passes the scrubber, and pods keep only fields that cannot hold a secret."""

from __future__ import annotations

import contextlib
import io
import json
import os
import re
import tarfile
import time
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import registry
from ..._containerd._config import DEFAULT, RUNTIMES, Config
from ..._containerd._toml import get
from ..._core.redaction import scrubbed
from ..._kube.api import Object
from ..._kube.pods import Pod

FORMAT = 1


def host_summary(observed: Observation) -> dict[str, object]:
    """Return an observation without the text of any configuration file."""
    containerd = {**observed["containerd"], "files": [each["path"] for each in observed["containerd"].get("files", ())]}
    if containerd["files"]:
        with contextlib.suppress(Refusal):  # a broken file is among the causes
            cri = Config.of(observed["containerd"]).cri()
            containerd |= {"handlers": sorted(get(cri, RUNTIMES) or ()), "default_handler": get(cri, DEFAULT)}
    return {
        **observed,
        "containerd": containerd,
        "files": sorted(observed["files"]),
        # A repository's token can be a part of its path.
        "foreign_sources": [["/".join(url.split("/")[:3]), suite] for url, suite in observed["foreign_sources"]],
        "vendors": {
            name: {key: value for key, value in state.items() if key not in registry.vendor(name).audit.file_texts}
            for name, state in observed["vendors"].items()
        },
    }


def pod_summary(raw: Object) -> dict[str, object]:
    """Return the fields of a pod that cannot hold a secret."""
    kept = ("runtimeClassName", "schedulerName", "securityContext", "tolerations")
    status = raw.get("status", {})
    return {
        **asdict(Pod.parse(raw)),
        **{key: raw["spec"][key] for key in kept if key in raw["spec"]},
        **{key: status[key] for key in ("phase", "conditions") if key in status},
    }


def as_json(value: object) -> str:
    """Return a value as scrubbed JSON. Each string is scrubbed by itself, so that the result still parses."""
    return json.dumps(scrubbed(value), indent=1, sort_keys=True) + "\n"


def safe_name(text: str) -> str:
    """Return a text as a file name that cannot lead out of its folder."""
    return re.sub(r"[^\w.-]|^\.", "_", text)


def write(directory: str, members: Iterable[tuple[str, str]]) -> Path:
    """Write an archive of these names and texts that only its owner can read, and return its path."""
    name = time.strftime("support-%Y%m%dT%H%M%SZ", time.gmtime()) + f"-{os.getpid()}"
    path = Path(directory).expanduser() / f"{name}.tar.gz"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        with tarfile.open(path, "w:gz") as archive:
            for member, text in members:
                data = text.encode(errors="replace")
                entry = tarfile.TarInfo(f"{name}/{member}")
                entry.size = len(data)
                entry.mtime = int(time.time())
                entry.mode = 0o600
                archive.addfile(entry, io.BytesIO(data))
    except OSError as error:
        raise Refusal(f"{path} cannot be written ({error})", "", "Set diagnose_archive_dir") from error
    return path
