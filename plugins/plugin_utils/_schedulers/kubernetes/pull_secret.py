"""An add-on: the pull secret of all of the collection's pods, whatever the vendor."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._errors import Refusal
from ..._core.plans import Member
from ..._core.settings import Settings
from ..._kube import manifests
from ..._kube.api import Api, Object, ignoring
from ..._kube.manifests import PULL_SECRET, ClusterTask, Manifest


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


@dataclass(frozen=True)
class _Copy(Manifest):
    """The Secret in a namespace of the workloads."""

    namespace: str = ""

    @property
    def title(self) -> str:
        return f"{super().title} in {self.namespace}"


def other_namespaces(settings: Settings) -> list[str]:
    """List the namespaces that get a copy of the Secret."""
    return sorted(set(settings.device_plugins_pull_namespaces) - {settings.accel_namespace})


def login(settings: Settings) -> str:
    """Return the registry's login, in the form of Docker's config.json."""
    account = _encoded(f"{settings.device_plugins_pull_username}:{settings.device_plugins_pull_password}")
    return json.dumps({"auths": {settings.device_plugins_pull_registry: {"auth": account}}})


def secret(settings: Settings, namespace: str | None = None) -> dict[str, Object]:
    """Return the Secret by its API path. Its name stays the same, so new credentials change no pod."""
    kind, data = "kubernetes.io/dockerconfigjson", {".dockerconfigjson": _encoded(login(settings))}
    return manifests.single("v1", "Secret", PULL_SECRET, namespace or settings.accel_namespace, type=kind, data=data)


def _require_namespace(api: Api, namespace: str) -> None:
    with ignoring(403):  # the right to write a Secret in a namespace is enough
        if not api.get(f"/api/v1/namespaces/{namespace}"):
            found = f"The cluster has no namespace {namespace}"
            raise Refusal(found, "", "Create it, or take it out of device_plugins_pull_namespaces")


def _due_copies(api: Api, settings: Settings) -> list[ClusterTask]:
    """List the copies that are missing or differ."""
    copies: list[ClusterTask] = []
    for namespace in other_namespaces(settings):
        for path, body in secret(settings, namespace).items():
            if not manifests.contains(api.get(path), body):
                _require_namespace(api, namespace)
                copies.append(_Copy(path, body, namespace))
    return copies


def tasks(api: Api, members: Sequence[Member]) -> Mapping[str, Sequence[ClusterTask]]:
    """Return by pool the Secret and its copies, if they are due. Refuse pools that would need different ones."""
    users = [member.settings for member in members if member.settings.device_plugins_pull_registry]
    if not users:
        return {}
    by_pool = {settings.accel_pool: settings for settings in users}
    first, *others = by_pool.values()
    for other in others:
        if secret(other) != secret(first) or other_namespaces(other) != other_namespaces(first):
            raise Refusal(
                f"The pools {first.accel_pool} and {other.accel_pool} have different device_plugins_pull_* variables",
                "one registry, login and list of namespaces, since the pools share the secret",
                "Align them, and name further secrets in accel_image_pull_secrets",
            )
    due = [*manifests.due(api, secret(first)), *_due_copies(api, first)]
    return dict.fromkeys(by_pool, due)
