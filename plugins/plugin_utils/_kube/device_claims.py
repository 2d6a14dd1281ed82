"""Devices that pods hold through dynamic resource allocation, which their limits do not show."""

from __future__ import annotations

from collections.abc import Sequence

from .api import Api, Object, ignoring

_VERSIONS = ("v1", "v1beta2", "v1beta1", "v1alpha3")


def names(raw: Object) -> tuple[str, ...]:
    """List a pod's ResourceClaims. One that is made from a template has its name in the pod's status."""
    statuses = raw.get("status", {}).get("resourceClaimStatuses", [])
    made = {each["name"]: each.get("resourceClaimName") for each in statuses}
    found = (
        each.get("resourceClaimName") or made.get(each["name"], each["name"])
        for each in raw["spec"].get("resourceClaims", [])
    )
    return tuple(filter(None, found))


def _has_accelerator(claim: Object, drivers: Sequence[str]) -> bool:
    results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])
    return any(result["driver"] in drivers for result in results)


class Reader:
    """Reads each claim by its name, for one node's pods, or else each namespace's claims at once."""

    def __init__(self, api: Api, drivers: Sequence[str], *, by_name: bool) -> None:
        """`drivers` are those that allocate accelerators."""
        self._api = api
        self._drivers = drivers
        self._by_name = by_name
        self._read: dict[tuple[str, str], tuple[set[str], str]] = {}

    def _list(self, namespace: str, name: str) -> tuple[set[str], str]:
        """Return the claims that hold an accelerator, or why there is no telling."""
        selector = {"field_selector": f"metadata.name={name}"} if name else {}
        with ignoring(403):
            for version in _VERSIONS:
                path = f"/apis/resource.k8s.io/{version}/namespaces/{namespace}/resourceclaims"
                with ignoring(404):
                    claims = self._api.items(path, **selector)
                    return {each["metadata"]["name"] for each in claims if _has_accelerator(each, self._drivers)}, ""
            return set(), "the server has no known version of resourceclaims"
        return set(), f"the kubeconfig may not list resourceclaims in {namespace}"

    def with_accelerators(self, namespace: str, claims: Sequence[str]) -> tuple[tuple[str, ...], str]:
        """Keep the claims that hold an accelerator. Where they cannot be read, keep them all and say why."""
        kept = []
        for name in claims:
            key = namespace, name if self._by_name else ""
            if key not in self._read:
                self._read[key] = self._list(*key)
            holding, error = self._read[key]
            if error:
                return tuple(claims), error
            if name in holding:
                kept.append(name)
        return tuple(kept), ""
