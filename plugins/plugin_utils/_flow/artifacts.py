"""Large files: fetched to the controller once, checked, and copied to each node that lacks them."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import http.client
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from ...module_utils._errors import Refusal
from .._bundle import manifest, served
from .._core.model import Artifact
from .._core.operations import ListLackingArtifacts, MakeRoom, TagArtifacts
from .._core.settings import Settings
from . import bundles, store
from .session import Session

_CHUNK = 1 << 20
_FETCHED = store.Key[Path | tuple[str, ...]]("artifact")  # of each file: where it is, or the parts of the refusal


def _copy(source: IO[bytes], target: IO[bytes] | None) -> str:
    """Return the sha256 of a stream, and copy it if there is a target."""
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


def _proxies(settings: Settings, url: str) -> dict[str, str] | None:
    """Return accel_proxy for both schemes, or None for the environment's if it is unset or the URL is exempt.

    A bundle is reached through none.
    """
    if settings.accel_bundle:
        return {}
    host, exempt = urllib.request.Request(url).host, {"no": settings.accel_no_proxy or ""}
    if not settings.accel_proxy or urllib.request.proxy_bypass_environment(host, exempt):  # type: ignore[attr-defined]
        return None
    return {"http": settings.accel_proxy, "https": settings.accel_proxy}


def _download(settings: Settings, artifact: Artifact, path: Path) -> None:
    """Fetch a file to `path`, where it appears only once it is whole and checked.

    Ansible's open_url takes a proxy only from the environment, where the Kubernetes client would find it too.
    """
    opener = urllib.request.build_opener(urllib.request.ProxyHandler(_proxies(settings, artifact.source)))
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
    """Check a file that lies on the controller, or get one into the cache."""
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
        expected, remedy = "a file that it can read", f"Check {artifact.variable}"
        if not _is_local(artifact):
            expected += ", and room in accel_artifact_cache"
            remedy += " and accel_proxy"
        raise Refusal(f"The controller cannot get {artifact.source} ({error})", expected, remedy) from error


def fetch(settings: Settings, artifact: Artifact) -> Path:
    """Return the checked file on the controller. One worker fetches it, and the others get its result."""
    name = hashlib.sha256(f"{artifact.source} {artifact.sha256}".encode()).hexdigest()[:24]
    with _locked(store.directory() / f"accel-nodes-artifact-{name}.lock"):
        if (outcome := _FETCHED.of(name).get()) is None:
            try:
                outcome = _fetch(settings, artifact)
            except Refusal as refusal:
                outcome = refusal.args
            _FETCHED.of(name).put(outcome)
    if isinstance(outcome, tuple):
        raise Refusal(*outcome)
    return outcome


def _lacking(session: Session, artifacts: Sequence[Artifact]) -> list[Artifact]:
    """Ask the node which of the files it does not have yet. With a bundle, they come from there."""
    if not artifacts:
        return []
    by_path = {artifact.path: artifact for artifact in artifacts}
    lacking = [by_path[path] for path in session.ask(ListLackingArtifacts(list(by_path)))]
    if not (address := session.settings.accel_bundle):
        return lacking
    bundles.require_files(session.host, lacking)
    urls = {each: f"{served.base_of(address)}/{manifest.artifact_path(each)}" for each in lacking}
    return [replace(each, source=url, variable="accel_bundle", headers=()) for each, url in urls.items()]


def preview(session: Session, artifacts: Sequence[Artifact]) -> None:
    """Do what --check can: check the files that lie on the controller, and download nothing."""
    lacking = _lacking(session, artifacts)
    for artifact in filter(_is_local, lacking):
        fetch(session.settings, artifact)
    remote = [artifact.name for artifact in lacking if not _is_local(artifact)]
    if remote and not session.settings.accel_bundle:  # which has been read whole
        session.host.notes.append(f"not downloaded, so neither availability nor sha256 checked: {', '.join(remote)}")


def deliver(session: Session, artifacts: Sequence[Artifact]) -> None:
    """Copy to the node the files that it lacks, and tag each with the version that it installs."""
    if lacking := _lacking(session, artifacts):
        with session.phase("fetching installers"):
            files = {each: fetch(session.settings, each) for each in lacking}  # all, before one reaches the node
            size = sum(file.stat().st_size for file in files.values())
            session.call(MakeRoom([each.path for each in files], size))
            for artifact, file in files.items():
                session.report(artifact.name)
                session.ansible.upload(file, artifact.path)
    if tags := [[artifact.path, *artifact.installs] for artifact in artifacts if artifact.installs]:
        session.call(TagArtifacts(tags))
