"""Plans for what the simulation lacks: RDMA, HAMi, a running MIG layout and the RPM family.

This is the only file here that imports from plugins/. Port it when private names change, and keep its output.
"""

from ansible_collections.accel.nodes.plugins.plugin_utils._components import health
from ansible_collections.accel.nodes.plugins.plugin_utils._core.operations import ModuleCall
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import probe
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import forward
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import plugins
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.hami import catalogue, values

from tests.unit.observations import ALL, situation


def _as_sent(operation) -> dict:
    if isinstance(operation, ModuleCall):
        return dict(operation.arguments)
    return operation.serialise() if operation else {}


def plan(observed: dict, variables: dict) -> dict:
    """Return plain data."""
    now = situation(observed, scope=ALL - {"container_runtime"}, **variables)  # these nodes have no containerd
    settings, host, verdict = now.settings, forward.plan(now), plugins.judge(now.settings, observed)
    release = catalogue.release(settings)
    return {
        "changes": [
            {
                "role": each.role,
                "summary": each.summary,
                "disruption": each.disruption.name,
                "operation": _as_sent(each.operation),
                "diff": each.diff and (each.diff.title, each.diff.before, each.diff.after),
            }
            for each in (*host.preparation, *host.changes, *host.after_verification)
        ],
        "package request": host.request,
        "stack": host.stack,
        "evidence": health.evidence(observed, verdict, "uid-1"),
        "objects": plugins.objects(settings, observed),
        "digests": plugins.digests(settings, observed),
        "selected labels": plugins.selected_labels(settings, observed),
        "test pods": [
            probe.manifest(settings, "gpu1", offer.resource, each.units or offer.allocatable, each)
            for offer in verdict.offers
            for each in offer.probes
        ],
        "chart values": release
        and values.build(settings, release, values.ServedCluster("v1.33.0", ascend=True, nvidia=True)),
    }
