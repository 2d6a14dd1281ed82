"""Building the cluster's objects, and applying those that differ."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from .api import Api, Object
from .node import POOL, PREFIX
from .pods import COMPONENT, DIGEST

MANAGER = "accel.nodes"  # the field manager of what the collection applies
_RBAC = "rbac.authorization.k8s.io"
PULL_SECRET = "accel-nodes-registry"


class PodOptions(Protocol):
    """Where the collection's pods run, and how they get their images."""

    @property
    def accel_namespace(self) -> str: ...

    @property
    def accel_image_pull_secrets(self) -> Sequence[str]: ...

    @property
    def device_plugins_pull_registry(self) -> str | None: ...  # that PULL_SECRET has the login of


class DaemonSetOptions(PodOptions, Protocol):
    @property
    def accel_pool(self) -> str: ...

    @property
    def device_plugins_priority_class(self) -> str: ...


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def pull_secret_names(options: PodOptions) -> list[str]:
    own = [PULL_SECRET] if options.device_plugins_pull_registry else []
    return [*options.accel_image_pull_secrets, *own]


def pod_basics(options: PodOptions) -> Object:
    """Return the fields that the specification of each of the collection's pods has."""
    return {
        "tolerations": [{"operator": "Exists"}],
        "imagePullSecrets": [{"name": name} for name in pull_secret_names(options)],
    }


def daemon_set(
    options: DaemonSetOptions,
    component: str,
    container: Object,
    mounts: Mapping[str, str],
    pod: Object,
    variant: str = "",
) -> Object:
    """Return a pool's DaemonSet, of which it has one for each `variant` where its nodes need different pods.

    `mounts` are host paths. The update strategy is OnDelete, so a new pod reaches a node only in that node's own drain.
    """
    selector = {COMPONENT: component, POOL: options.accel_pool} | ({f"{PREFIX}variant": variant} if variant else {})
    host_mounts = [{"name": name, "mountPath": path} for name, path in mounts.items()]
    spec = {
        **pod_basics(options),
        **pod,
        "nodeSelector": {POOL: options.accel_pool, f"{PREFIX}{component}": variant or "true"},
        "priorityClassName": options.device_plugins_priority_class,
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
    name = "-".join(filter(None, ("accel-nodes", component, options.accel_pool, variant)))
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": options.accel_namespace},
        "spec": {
            "selector": {"matchLabels": selector},
            "updateStrategy": {"type": "OnDelete"},
            "template": {"metadata": {"labels": {**selector, DIGEST: digest(spec)}}, "spec": spec},
        },
    }


def by_path(body: Object) -> dict[str, Object]:
    """Return what `daemon_set` built, by its API path."""
    return {"/apis/apps/v1/namespaces/{namespace}/daemonsets/{name}".format(**body["metadata"]): body}


def single(version: str, kind: str, name: str, namespace: str | None = None, **fields: object) -> dict[str, Object]:
    """Return one object, by its API path."""
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    if namespace:
        root += f"/namespaces/{namespace}"
    return {f"{root}/{plural}/{name}": {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}}


def runtime_class(handler: str) -> dict[str, Object]:
    return single("node.k8s.io/v1", "RuntimeClass", handler, handler=handler)


def account(namespace: str, name: str, rules: Sequence[Object]) -> dict[str, Object]:
    """Return a ServiceAccount with cluster-wide rights, its role and their binding, by API path."""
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
    """Tell whether a live object has all that is wanted. The server adds defaults and drops empty values."""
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


def due(api: Api, wanted: Mapping[str, Object]) -> list[ClusterTask]:
    """List the objects, given by API path, that are missing or differ."""
    return [Manifest(path, body) for path, body in wanted.items() if not contains(api.get(path), body)]
