"""The cluster's objects that the collection made."""

from __future__ import annotations

from dataclasses import dataclass

from ..._core.settings import Settings
from ..._kube.api import Api, Object, Rejected
from ..._kube.manifests import MANAGER, PULL_SECRET, ClusterTask
from ..._kube.pods import COMPONENT
from ..._schedulers.kubernetes import pull_secret
from ..._schedulers.kubernetes.hami import helm


@dataclass(frozen=True)
class _Kind:
    group: str
    plural: str
    namespaced: bool = True

    def path(self, namespace: str) -> str:
        root = f"/apis/{self.group}/v1" if self.group else "/api/v1"
        return f"{root}/namespaces/{namespace}/{self.plural}" if self.namespaced else f"{root}/{self.plural}"


_SECRETS = _Kind("", "secrets")
_APPLIED = (
    _Kind("apps", "daemonsets"),
    _Kind("monitoring.coreos.com", "podmonitors"),
    _Kind("monitoring.coreos.com", "prometheusrules"),
    _Kind("", "configmaps"),
    _SECRETS,
    _Kind("", "serviceaccounts"),
    _Kind("rbac.authorization.k8s.io", "clusterrolebindings", namespaced=False),
    _Kind("rbac.authorization.k8s.io", "clusterroles", namespaced=False),
    _Kind("node.k8s.io", "runtimeclasses", namespaced=False),
    _Kind("scheduling.k8s.io", "priorityclasses", namespaced=False),
)
_LEFT_BY_KILLED_RUNS = (_Kind("batch", "jobs"), _Kind("", "pods"))


@dataclass(frozen=True)
class Deletion:
    kind: _Kind
    namespace: str
    name: str
    is_copy: bool = False  # outside accel_namespace

    @property
    def title(self) -> str:
        where = f" in {self.namespace}" if self.is_copy else ""
        return f"the removal of {self.kind.plural}/{self.name}{where}"

    def apply(self, api: Api, *, dry_run: bool) -> None:
        kind = self.kind
        if dry_run:
            api.require_rights([("delete", kind.group, kind.plural, self.namespace if kind.namespaced else "")])
        else:
            api.delete(f"{kind.path(self.namespace)}/{self.name}")


def _is_ours(kind: _Kind, metadata: Object) -> bool:
    """Tell whether the collection made an object.

    One with a common name, such as a RuntimeClass, is ours only if nobody else wrote to it.
    """
    if kind in _LEFT_BY_KILLED_RUNS:
        owners = {owner["kind"] for owner in metadata.get("ownerReferences", ())}
        return COMPONENT in metadata.get("labels", {}) and owners <= {"Job"}
    managers = {entry["manager"] for entry in metadata.get("managedFields", ()) if not entry.get("subresource")}
    if metadata["name"].startswith("accel-nodes"):
        return MANAGER in managers or not managers  # a ServiceAccount has no field to manage
    return managers == {MANAGER}


def _secret_copies(api: Api, settings: Settings) -> list[Deletion]:
    """Return the removals of the pull secret from the namespaces in device_plugins_pull_namespaces."""
    deletions = []
    for namespace in pull_secret.other_namespaces(settings):
        live = api.get(f"{_SECRETS.path(namespace)}/{PULL_SECRET}")
        if live and _is_ours(_SECRETS, live["metadata"]):
            deletions.append(Deletion(_SECRETS, namespace, PULL_SECRET, is_copy=True))
    return deletions


def removals(api: Api, settings: Settings) -> tuple[list[ClusterTask], list[str]]:
    """Return the removals of the collection's objects, and the kinds that this kubeconfig may not list."""
    namespace = settings.accel_namespace
    hidden = []
    deletions: list[Deletion] = []
    for kind in (*_APPLIED, *_LEFT_BY_KILLED_RUNS):
        try:
            listed = [item["metadata"] for item in api.items(kind.path(namespace))]
        except Rejected as error:
            if error.status == 403:
                hidden.append(kind.plural)
            elif error.status != 404:
                raise
        else:
            deletions += [Deletion(kind, namespace, each["name"]) for each in listed if _is_ours(kind, each)]
    # Each of our ServiceAccounts has a ClusterRole of its name. One without may be the operator's own.
    roles = {each.name for each in deletions if each.kind.plural == "clusterroles"}
    found: list[ClusterTask] = [
        each for each in deletions if each.kind.plural != "serviceaccounts" or each.name in roles
    ]
    found += _secret_copies(api, settings)
    release = None if "secrets" in hidden else helm.newest(api, namespace)
    if release and release.is_ours:
        found.insert(0, helm.Removal(settings))  # its webhook first, or it would go on capturing pods
    return found, hidden
