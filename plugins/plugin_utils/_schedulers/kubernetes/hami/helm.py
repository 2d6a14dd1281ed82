"""HAMi's Helm release: read through the API, and changed by running helm on the controller."""

from __future__ import annotations

import base64
import gzip
import json
import os
import pathlib
import re
import shutil
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass, field

import yaml

from .....module_utils._errors import Refusal
from ...._bundle import manifest, served
from ...._components.ascend import plugin_catalogue
from ...._core.settings import Settings
from ...._kube import login, pods
from ...._kube.api import Api, Object
from . import chart
from .catalogue import HamiRelease
from .rollout import Rollout
from .values import OWNER, ValuePath, leaves

NAME = "hami"
_OLDEST = (3, 13)  # the first with --dry-run=server


def comparable(values: Object) -> dict[ValuePath, object]:
    """Return the values that are set, by path."""
    return {path: value for path, value in leaves(values) if value is not None}


@dataclass(frozen=True)
class Revision:
    """The newest of the records that Helm keeps, each in a Secret."""

    path: str
    status: str
    version: str
    values: dict[ValuePath, object] = field(repr=False)

    @property
    def is_ours(self) -> bool:
        return OWNER in self.values

    @property
    def is_stuck(self) -> bool:
        """Whether Helm was killed. Until the record goes, it takes the operation to be still in progress."""
        return self.status.startswith("pending-") or self.status == "uninstalling"


def newest(api: Api, namespace: str) -> Revision | None:
    """Read the release's current record, if it has one."""
    secrets = f"/api/v1/namespaces/{namespace}/secrets"
    records = list(api.items(secrets, label_selector=f"owner=helm,name={NAME},status notin (superseded,uninstalled)"))
    if not records:
        return None
    last = max(records, key=lambda record: int(record["metadata"]["labels"]["version"]))
    name = last["metadata"]["name"]
    try:
        release = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(last["data"]["release"]))))
        status, version = release["info"]["status"], release["chart"]["metadata"]["version"]
    except (KeyError, OSError, ValueError, EOFError) as error:
        raise Refusal(f"The Secret {name} cannot be read", "", "Restore or remove it") from error
    return Revision(f"{secrets}/{name}", status, version, comparable(release.get("config") or {}))


def program(settings: Settings) -> str:
    """Return the path of helm, or refuse a controller that has none."""
    name = settings.device_plugins_hami_helm
    if not (found := shutil.which(os.path.expanduser(name))):
        raise Refusal(f"The controller has no {name}", "Helm 3 or 4", "Install it, or set device_plugins_hami_helm")
    return os.path.abspath(found)


def chart_source(settings: Settings, release: HamiRelease) -> str:
    """Return the URL of the chart's repository, or the path of an archive of that release."""
    version = release.version
    if settings.accel_bundle:
        return f"{served.base_of(settings.accel_bundle)}/{manifest.chart_path(NAME, version)}"
    source = settings.device_plugins_hami_chart or plugin_catalogue.location(settings, "chart")
    if "://" in source:
        return source
    path = os.path.abspath(os.path.expanduser(source))
    remedy = "Correct device_plugins_hami_chart or device_plugins_hami_version"
    try:
        with tarfile.open(path) as packed:
            member = packed.extractfile(f"{NAME}/Chart.yaml")
            found = str(yaml.safe_load(member.read() if member else b"")["version"])
    except (OSError, EOFError, KeyError, TypeError, tarfile.TarError, yaml.YAMLError) as error:
        raise Refusal(f"{path} is not HAMi's chart ({str(error).splitlines()[0]})", "", remedy) from error
    if found != version:
        raise Refusal(f"{path} is the chart of HAMi {found}", f"that of {version}, whose values differ", remedy)
    return path


def _run(settings: Settings, *arguments: str, values: Object | None = None) -> str:
    """Run helm, and return its output.

    The values go through a pipe. The user's HELM_* variables are dropped, since they could point helm at another
    cluster.
    """
    kubeconfig = login.kubeconfig(settings)
    timeout = 2 * settings.accel_verify_timeout + 120  # two hooks, and the download
    with tempfile.TemporaryDirectory() as scratch:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")} | {
            "KUBECONFIG": os.pathsep.join(os.path.abspath(os.path.expanduser(p)) for p in kubeconfig.split(os.pathsep)),
            "HELM_KUBECONTEXT": settings.accel_kube_context or "",
            "HELM_NAMESPACE": settings.accel_namespace,
            "HELM_CACHE_HOME": scratch,
            "HELM_REPOSITORY_CONFIG": f"{scratch}/repositories.yaml",
        }
        command = [program(settings), *arguments]
        remedy = "Correct the cause and run again"
        try:
            done = subprocess.run(
                command,
                input=json.dumps(values or {}),
                env=environment,
                cwd=scratch,
                capture_output=True,
                text=True,
                timeout=timeout,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Refusal(f"helm {arguments[0]} did not finish: {error}", "", remedy) from error
    if done.returncode:
        raise Refusal(f"helm {arguments[0]} failed: {done.stderr.strip()[-1500:]}", "", remedy)
    return done.stdout


def _dialect(settings: Settings) -> tuple[str, ...]:
    """Return the options that make Helm 4 apply as Helm 3 does, so that either can take up the other's release."""
    text = _run(settings, "version", "--short").strip()
    match = re.match(r"v?(\d+)\.(\d+)", text)
    version = tuple(map(int, match.groups())) if match else ()
    if not _OLDEST <= version < (5,):
        raise Refusal(f"Helm is {text[:80]!r}", "3.13 or newer, or 4", "Install that, or set device_plugins_hami_helm")
    return ("--server-side=false",) if version >= (4,) else ()


def archive(settings: Settings, release: HamiRelease, source: str) -> bytes:
    """Return the chart as it is published, and refuse one with another checksum."""
    if settings.accel_bundle:
        content = served.Bundle.at(settings.accel_bundle).read(manifest.chart_path(NAME, release.version))
    elif "://" in source:
        with tempfile.TemporaryDirectory() as scratch:
            _run(settings, "pull", NAME, "--repo", source, "--version", release.version, "-d", scratch)
            content = next(pathlib.Path(scratch).iterdir()).read_bytes()
    else:
        content = pathlib.Path(source).read_bytes()
    chart.require_checksum(content, release, source)
    return content


@dataclass(frozen=True)
class Upgrade:
    """The install or upgrade of the release.

    It waits for the hooks and the scheduler: --wait would stall on a DaemonSet's pods on nodes that are down.
    """

    settings: Settings = field(repr=False)
    release: HamiRelease = field(repr=False)
    source: str
    values: Object = field(repr=False)

    @property
    def title(self) -> str:
        return f"Helm release {NAME} {self.release.version}"

    def apply(self, api: Api, *, dry_run: bool) -> None:
        dialect = _dialect(self.settings)
        with tempfile.TemporaryDirectory() as scratch:
            path = pathlib.Path(scratch, "amended.tgz")
            path.write_bytes(
                chart.amended(archive(self.settings, self.release, self.source), self.release, self.values)
            )
            timeout = f"--timeout={self.settings.accel_verify_timeout}s"
            self._install(api, (NAME, str(path), "--values=-", timeout, *dialect), dry_run=dry_run)

    def require_chart(self) -> None:
        """Refuse a chart that its source lacks, or that has another checksum."""
        archive(self.settings, self.release, self.source)

    def _install(self, api: Api, common: tuple[str, ...], *, dry_run: bool) -> None:
        settings = self.settings
        if dry_run:  # `install`, because `upgrade` gives up at a stuck release
            _run(settings, "install", *common, "--dry-run=server", values=self.values)
            return
        while (last := newest(api, settings.accel_namespace)) and last.is_ours and last.is_stuck:
            api.delete(last.path)
        # With superseded records alone, which a killed uninstall leaves, `upgrade` finds nothing to start from.
        verb = ("upgrade", "--install", "--reset-values") if last else ("install", "--replace")
        try:
            _run(settings, *verb, *common, values=self.values)
        except Refusal as failure:  # of a hook that cannot start, Helm says only that it timed out
            ours = (p for p in pods.live(api) if p.namespace == settings.accel_namespace and p.name.startswith("hami-"))
            if stuck := next((pod for pod in ours if pod.waiting), None):
                found = f"{self.title} failed while {stuck} was waiting ({stuck.waiting}): {failure.found}"
                raise Refusal(found, "", "Check device_plugins_hami_image_mirror") from failure
            raise
        Rollout(settings).apply(api, dry_run=False)


@dataclass(frozen=True)
class Removal:
    settings: Settings = field(repr=False)

    @property
    def title(self) -> str:
        return f"the removal of Helm release {NAME}"

    def apply(self, api: Api, *, dry_run: bool) -> None:
        _dialect(self.settings)
        if not dry_run:
            _run(self.settings, "uninstall", NAME)
