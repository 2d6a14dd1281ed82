"""An add-on: the pull secret of all of the collection's pods, whatever the vendor."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping, Sequence

from ....module_utils._errors import Refusal
from ..._core.plans import Member
from ..._core.settings import Settings
from ..._kube import manifests
from ..._kube.api import Api, Object
from ..._kube.manifests import PULL_SECRET, ClusterTask


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def secret(settings: Settings) -> dict[str, Object]:
    """Return the Secret by its API path. Its name stays the same, so new credentials change no pod."""
    login = _encoded(f"{settings.device_plugins_pull_username}:{settings.device_plugins_pull_password}")
    config = json.dumps({"auths": {settings.device_plugins_pull_registry: {"auth": login}}})
    kind, data = "kubernetes.io/dockerconfigjson", {".dockerconfigjson": _encoded(config)}
    return manifests.single("v1", "Secret", PULL_SECRET, settings.accel_namespace, type=kind, data=data)


def tasks(api: Api, members: Sequence[Member]) -> Mapping[str, Sequence[ClusterTask]]:
    """Return by pool the Secret, if it is due. Refuse pools that would need different ones."""
    users = [member.settings for member in members if member.settings.device_plugins_pull_registry]
    if not users:
        return {}
    by_pool = {settings.accel_pool: settings for settings in users}
    first, *others = by_pool.values()
    for other in others:
        if secret(other) != secret(first):
            raise Refusal(
                f"The pools {first.accel_pool} and {other.accel_pool} have different device_plugins_pull_* variables",
                "one registry and login, since the pools share the secret",
                "Align them, and name further secrets in accel_image_pull_secrets",
            )
    return dict.fromkeys(by_pool, manifests.due(api, secret(first)))
