"""Building the cluster's objects, and applying those that differ."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from .._core.settings import Settings
from .api import Api, Object
from .node import POOL, PREFIX
from .pods import COMPONENT, DIGEST

MANAGER = "accel.nodes"  # the field manager of what the collection applies
_RBAC = "rbac.authorization.k8s.io"
_PULL_SECRET = "accel-nodes-registry"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def pull_secret_names(settings: Settings) -> list[str]:
    return [*settings.accel_image_pull_secrets, *([_PULL_SECRET] if settings.device_plugins_pull_registry else [])]


def pod_basics(settings: Settings) -> Object:
    return {
        "tolerations": [{"operator": "Exists"}],
        "imagePullSecrets": [{"name": name} for name in pull_secret_names(settings)],
    }


def daemon_set(
    settings: Settings, component: str, container: Object, mounts: Mapping[str, str], pod: Object, variant: str = ""
) -> Object:
    """One for each pool, and for each `variant` where its nodes need different pods. `mounts` are host paths.

    The update strategy is OnDelete, so a new pod reaches a node only in that node's own drain.
    """
    selector = {COMPONENT: component, POOL: settings.accel_pool} | ({f"{PREFIX}variant": variant} if variant else {})
    host_mounts = [{"name": name, "mountPath": path} for name, path in mounts.items()]
    spec = {
        **pod_basics(settings),
        **pod,
        "nodeSelector": {POOL: settings.accel_pool, f"{PREFIX}{component}": variant or "true"},
        "priorityClassName": settings.device_plugins_priority_class,
        "containers": [
            {
                "name": component,
                "imagePullPolicy": "IfNotPresent",
                "securityContext": {"privileged": True, "capabilities": {"drop": ["ALL"]}},
                **container,
                "volumeMounts": [*host_mounts, *container.get("volumeMounts", ())],
            }
        ],
        "volumes": [*({"name": n, "hostPath": {"path": path}} for n, path in mounts.items()), *pod.get("volumes", ())],
    }
    name = "-".join(filter(None, ("accel-nodes", component, settings.accel_pool, variant)))
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": settings.accel_namespace},
        "spec": {
            "selector": {"matchLabels": selector},
            "updateStrategy": {"type": "OnDelete"},
            "template": {"metadata": {"labels": {**selector, DIGEST: digest(spec)}}, "spec": spec},
        },
    }


def by_path(body: Object) -> dict[str, Object]:
    """What `daemon_set` built, by its API path."""
    return {"/apis/apps/v1/namespaces/{namespace}/daemonsets/{name}".format(**body["metadata"]): body}


def single(version: str, kind: str, name: str, namespace: str | None = None, **fields: object) -> dict[str, Object]:
    """One object, by its API path."""
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    path = f"{root}{f'/namespaces/{namespace}' if namespace else ''}/{plural}/{name}"
    return {path: {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}}


def runtime_class(handler: str) -> dict[str, Object]:
    return single("node.k8s.io/v1", "RuntimeClass", handler, handler=handler)


def pull_secret(settings: Settings) -> dict[str, Object]:
    """Its name stays the same, so new credentials change no pod."""

    def encoded(text: str) -> str:
        return base64.b64encode(text.encode()).decode()

    login = encoded(f"{settings.device_plugins_pull_username}:{settings.device_plugins_pull_password}")
    data = {
        ".dockerconfigjson": encoded(json.dumps({"auths": {settings.device_plugins_pull_registry: {"auth": login}}}))
    }
    return single(
        "v1", "Secret", _PULL_SECRET, settings.accel_namespace, type="kubernetes.io/dockerconfigjson", data=data
    )


def account(settings: Settings, name: str, rules: Sequence[Object]) -> dict[str, Object]:
    """A ServiceAccount with cluster-wide rights."""
    namespace = settings.accel_namespace
    return {
        **single("v1", "ServiceAccount", name, namespace),
        **single(f"{_RBAC}/v1", "ClusterRole", name, rules=list(rules)),
        **single(
            f"{_RBAC}/v1",
            "ClusterRoleBinding",
            f"{name}-{namespace}",
            roleRef={"apiGroup": _RBAC, "kind": "ClusterRole", "name": name},
            subjects=[{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        ),
    }


def contains(live: object, wanted: object) -> bool:
    """The server adds defaults and drops empty values."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(contains(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(live) == len(wanted) and all(map(contains, live, wanted))
    return live == wanted or (live is None and wanted in ("", [], {}))


@dataclass(frozen=True)
class Manifest:
    path: str
    body: Object = field(repr=False)

    @property
    def title(self) -> str:
        return f"{self.body['kind']} {self.body['metadata']['name']}"

    def is_due(self, api: Api) -> bool:
        return not contains(api.get(self.path), self.body)

    def apply(self, api: Api, *, dry_run: bool) -> None:
        api.request(
            "PATCH",
            self.path,
            self.body,
            content_type="application/apply-patch+yaml",
            field_manager=MANAGER,
            force_conflicts="true",
            dry_run="All" if dry_run else None,
        )


class ClusterTask(Protocol):
    """A change to the cluster that is due. It is pickled between steps."""

    @property
    def title(self) -> str: ...

    def apply(self, api: Api, *, dry_run: bool) -> None: ...
