"""kured's reboot lock, as kubereboot/kured@51220cc pkg/daemonsetlock/daemonsetlock.go keeps it."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from datetime import datetime, timezone
from urllib.parse import quote

from ...module_utils._errors import Refusal
from .._core import manual
from .api import Api, Object

_ANNOTATION = "weave.works/kured-node-lock"


def _option(daemon_set: Object, name: str, default: str) -> str:
    """Return one of kured's options, from its environment or its command line."""
    for container in daemon_set["spec"]["template"]["spec"]["containers"]:
        environment = {each["name"]: each.get("value") for each in container.get("env", ())}
        if value := environment.get(f"KURED_{name.upper().replace('-', '_')}"):
            return str(value)
        if found := re.search(
            rf"--{name}[= ](\S+)", " ".join([*container.get("command", ()), *container.get("args", ())])
        ):
            return found[1]
    return default


def _has_expired(lock: Object) -> bool:
    if (nanoseconds := lock.get("TTL", 0)) <= 0:
        return False
    created = datetime.strptime(re.sub(r"\.\d+", "", lock["created"]), "%Y-%m-%dT%H:%M:%S%z")
    return bool((datetime.now(timezone.utc) - created).total_seconds() >= nanoseconds / 1e9)


def _holders(locks: Sequence[Object]) -> list[str]:
    return [str(lock["nodeID"]) for lock in locks if lock.get("nodeID") and not _has_expired(lock)]


def _is_free(api: Api, daemon_set: Object, text: str) -> bool:
    """Say whether kured can take its lock, and refuse while a Node has it."""
    place = "{namespace}/{name}".format(**daemon_set["metadata"])
    try:
        lock = json.loads(text)
        single, several = _holders([lock]), _holders(lock.get("locks") or ())
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Refusal(
            f"kured's lock on {place} cannot be read: {text:.200}",
            "JSON that names its holders",
            "Correct that annotation or remove it",
        ) from error
    # Its manual has operators take the lock as `manual`. Any holder that is no Node has the same effect.
    if rebooting := [name for name in (*single, *several) if api.get(f"/api/v1/nodes/{quote(name, safe='')}")]:
        raise Refusal(
            f"kured holds its lock on {place} while it reboots {', '.join(rebooting)}",
            "",
            "Wait for it and run again",
        )
    concurrency = _option(daemon_set, "concurrency", "1")
    return len(several) < int(concurrency) if concurrency.isdecimal() and int(concurrency) > 1 else not single


def check(api: Api) -> list[str]:
    """Refuse while kured reboots a Node, and return a remark where it is free to start."""
    remarks = []
    for daemon_set in api.items("/apis/apps/v1/daemonsets"):
        metadata = daemon_set["metadata"]
        text = metadata.get("annotations", {}).get(_option(daemon_set, "lock-annotation", _ANNOTATION))
        may_start = _is_free(api, daemon_set, text) if text else "kured" in metadata["name"]
        if may_start:
            remarks.append(f"kured may reboot nodes on its own; pause it as {manual.page('cluster.md')} describes")
    return remarks[:1]
