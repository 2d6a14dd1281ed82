"""Synthetic nodes for the audit, with a stand-in for the hardware checks."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd import health as amd
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Fault, Health
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.audit.case import Case, fleet_of

from tests.unit import containerd_samples
from tests.unit.observations import OLD, ROCM, bare, kernel_packages, merged, settings
from tests.unit.placements import placed

RUNTIMES = 'version = 2\n[plugins."io.containerd.grpc.v1.cri".containerd.runtimes'
RUNC = f'{RUNTIMES}.runc]\nruntime_type = "io.containerd.runc.v2"\n'


@pytest.fixture(autouse=True)
def hardware(monkeypatch):
    def judge(observed, accelerators, count, _models, **_):
        checks = [*observed.get("failing", []), *(["count"] if len(accelerators) != count else [])]
        return Health(tuple(Fault(check, "synthetic") for check in checks), allocatable=len(accelerators))

    monkeypatch.setattr(amd, "judge", judge)


def containerd(*handlers, **state):
    tables = (RUNC.replace("version = 2\n", "").replace("runtimes.runc", f"runtimes.{name}") for name in handlers)
    return containerd_samples.observed(RUNC + "".join(tables), **state)


def hand_built(**changes):
    """ROCm 6.4.3 works on it, and the collection has never been there."""
    observed = bare(
        packages__versions={**kernel_packages(OLD), "linux-generic-hwe-22.04": "1", **ROCM},
        dkms=[{"name": "amdgpu", "version": "6.12.12", "kernel": OLD}],
        modules__amdgpu={"loaded": "6.12.12/A", "on_disk": "6.12.12/A"},
        vendors__amd__gpus={f"0000:{bus}:00.0": {"vbios": "113-A"} for bus in (11, 12)},
        containerd=containerd(),
    )
    return merged(observed, changes)


def cases(*observations, nodes=None, pods=None, **variables):
    """Named n1, n2 and so on."""
    hosts = {f"n{index}": (settings(**variables), observed) for index, observed in enumerate(observations, 1)}
    fleet = fleet_of(hosts)
    placements = {host: placed((nodes or {}).get(host), (pods or {}).get(host, ()), host) for host in hosts}
    return [Case(host, chosen, fleet, placements[host]) for host, (chosen, _) in hosts.items()]


def having(status, results):
    return [(result.host, result.check, result.summary) for result in results if result.status is status]
