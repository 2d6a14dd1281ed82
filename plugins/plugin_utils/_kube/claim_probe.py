"""Test pods that get their devices by a ResourceClaim."""

from __future__ import annotations

import secrets
from dataclasses import replace

from .._core.model import Fault, Offer, Probe
from . import probe
from .api import Api, Object
from .pod_wait import PodWait

_REQUEST = "devices"


def _pod(options: probe.ProbeOptions, node_name: str, offer: Offer, test: Probe, claim_name: str) -> Object:
    """Return a test pod with a claim. Only the scheduler allocates one, so the pod cannot name its Node outright."""
    scheduled = replace(test, scheduler="default-scheduler")
    body = probe.manifest(options, node_name, offer.resource, test.units or offer.allocatable, scheduled)
    body["spec"]["resourceClaims"] = [{"name": _REQUEST, "resourceClaimName": claim_name}]
    body["spec"]["containers"][0]["resources"] = {"claims": [{"name": _REQUEST}]}
    return body


def _claim(version: str, name: str, device_class: str, count: int, pod: Object) -> Object:
    """Return the claim of a test pod. The pod owns it, so it goes with the pod, whatever happens to the run."""
    wanted = {"deviceClassName": device_class, "allocationMode": "ExactCount", "count": count}
    request = {"name": _REQUEST, **(wanted if version.endswith("/v1beta1") else {"exactly": wanted})}
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}
    return {
        "apiVersion": version,
        "kind": "ResourceClaim",
        "metadata": {"name": name, "ownerReferences": [owner]},
        "spec": {"devices": {"requests": [request]}},
    }


def _run(
    api: Api, options: probe.ProbeOptions, version: str, node_name: str, offer: Offer, test: Probe, wait: PodWait
) -> list[Fault]:
    """Run one test pod with its claim."""
    name = f"accel-nodes-test-{secrets.token_hex(4)}"

    def create_claim(pod: Object) -> None:
        body = _claim(version, name, offer.resource, test.units or offer.allocatable, pod)
        api.request("POST", f"/apis/{version}/namespaces/{options.accel_namespace}/resourceclaims", body)

    body = _pod(options, node_name, offer, test, name)
    faults, _ = probe.run_pod(api, probe.collection(options), body, wait, create_claim)
    return faults


def verify(
    api: Api, options: probe.ProbeOptions, version: str, node_name: str, offer: Offer, wait: PodWait
) -> list[Fault]:
    """Run an offer's test pods, and return the faults of the first that fails. `version` is that of the API for DRA."""
    for test in offer.probes:
        if faults := _run(api, options, version, node_name, offer, test, wait):
            return faults
    return []
