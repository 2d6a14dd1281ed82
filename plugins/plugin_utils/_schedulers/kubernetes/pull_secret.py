"""The pull secret of all of the collection's pods, whatever the vendor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ....module_utils._errors import Refusal
from ..._components.base import Component
from ..._core.plans import Member
from ..._kube import manifests
from ..._kube.api import Api
from ..._kube.manifests import ClusterTask


class PullSecret(Component):
    role = "device_plugins"

    def cluster_tasks(self, api: Api, members: Sequence[Member]) -> Mapping[str, Sequence[ClusterTask]]:
        users = {m.settings.accel_pool: m.settings for m in members if m.settings.device_plugins_pull_registry}
        if not users:
            return {}
        (first, wanted), *others = ((pool, manifests.pull_secret(settings)) for pool, settings in users.items())
        for pool, secret in others:
            if secret != wanted:
                raise Refusal(
                    f"The pools {first} and {pool} have different device_plugins_pull_* variables",
                    "one registry and login, since the pools share the secret",
                    "Align them, and name further secrets in accel_image_pull_secrets",
                )
        due = [task for path, body in wanted.items() if (task := manifests.Manifest(path, body)).is_due(api)]
        return dict.fromkeys(users, due)
