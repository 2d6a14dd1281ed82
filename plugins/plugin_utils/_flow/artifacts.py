"""Large files: fetched to the controller once, checked, and copied to each node that lacks them."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import http.client
import json
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from ...module_utils._errors import Refusal
from .._core.model import Artifact
from .._core.settings import Settings
from . import store
from .session import Session

_CHUNK = 1 << 20


def _copy(source: IO[bytes], target: IO[bytes] | None) -> str:
    digest = hashlib.sha256()
    while chunk := source.read(_CHUNK):
        digest.update(chunk)
        if target:
            target.write(chunk)
    return digest.hexdigest()


def _require_checksum(artifact: Artifact, found: str) -> None:
    if found != artifact.sha256:
        raise Refusal(
            f"{artifact.source} has the sha256 {found}",
            artifact.sha256,
            f"Get the file again from the vendor, or correct {artifact.variable}",
        )


def _download(settings: Settings, artifact: Artifact, path: Path) -> None:
    proxy = settings.accel_proxy
    if proxy and urllib.request.proxy_bypass_environment(  # type: ignore[attr-defined]
        urllib.request.Request(artifact.source).host, {"no": settings.accel_no_proxy or ""}
    ):
        proxy = None
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({"http": proxy, "https": proxy} if proxy else None)
    )
    partial = path.with_suffix(".partial")
    try:
        request = urllib.request.Request(artifact.source, headers=dict(artifact.headers))
        with opener.open(request, timeout=60) as response, partial.open("wb") as target:
            _require_checksum(artifact, _copy(response, target))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _is_local(artifact: Artifact) -> bool:
    return "://" not in artifact.source


def _checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return _copy(stream, None)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _fetch(settings: Settings, artifact: Artifact) -> Path:
    try:
        if _is_local(artifact):
            path = Path(artifact.source).expanduser().absolute()
            _require_checksum(artifact, _checksum(path))
            return path
        path = Path(settings.accel_artifact_cache).expanduser().absolute() / artifact.sha256
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path.with_suffix(".lock")):  # other runs share the cache
            if not path.exists() or _checksum(path) != artifact.sha256:
                _download(settings, artifact, path)
        return path
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Refusal(
            f"The controller cannot get {artifact.source} ({error})",
            "a file that it can read" + ("" if _is_local(artifact) else ", and room in accel_artifact_cache"),
            f"Check {artifact.variable}" + ("" if _is_local(artifact) else " and accel_proxy"),
        ) from error


def fetch(settings: Settings, artifact: Artifact) -> Path:
    """The checked file on the controller. The first worker of a run does the work, and the others get its result."""
    key = hashlib.sha256(f"{artifact.source} {artifact.sha256}".encode()).hexdigest()[:24]
    result = store.directory() / f"accel-nodes-artifact-{key}"
    with _locked(result.with_suffix(".lock")):
        if not result.exists():
            try:
                result.write_text(json.dumps(str(_fetch(settings, artifact))))
            except Refusal as refusal:
                result.write_text(json.dumps(refusal.args))
        answer = json.loads(result.read_text())
    if isinstance(answer, list):
        raise Refusal(*answer)
    return Path(answer)


def _lacking(session: Session, artifacts: Sequence[Artifact]) -> list[Artifact]:
    by_path = {artifact.path: artifact for artifact in artifacts}
    return [by_path[path] for path in session.call(("lacking_artifacts", {"paths": list(by_path)}))] if by_path else []


def preview(session: Session, artifacts: Sequence[Artifact]) -> None:
    """For --check: the controller's own files are checked, and nothing is downloaded."""
    lacking = _lacking(session, artifacts)
    for artifact in filter(_is_local, lacking):
        fetch(session.settings, artifact)
    if remote := [artifact.name for artifact in lacking if not _is_local(artifact)]:
        session.entry.notes.append(f"not downloaded, so neither availability nor sha256 checked: {', '.join(remote)}")


def deliver(session: Session, artifacts: Sequence[Artifact]) -> None:
    if lacking := _lacking(session, artifacts):
        with session.phase("fetching installers"):
            files = {each: fetch(session.settings, each) for each in lacking}  # all, before one reaches the node
            size = sum(file.stat().st_size for file in files.values())
            session.call(("make_room", {"paths": [each.path for each in files], "size": size}))
            for artifact, file in files.items():
                session.report(artifact.name)
                session.ansible.upload(file, artifact.path)
    if tags := [[artifact.path, *artifact.installs] for artifact in artifacts if artifact.installs]:
        session.call(("tag_artifacts", {"tags": tags}))
