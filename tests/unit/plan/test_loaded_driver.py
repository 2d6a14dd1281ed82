"""The loaded driver is held to the declared one, and not only to a file that may be as stale. Synthetic nodes."""

from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import Plan
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import verify
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import HostResult, HostState
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import forward, rollback
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.standalone import StandalonePlacement
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import UPGRADE

from tests.unit.audit_samples import hardware  # noqa: F401
from tests.unit.observations import INVENTORY, NEXT_BOOT, OLD, converged, operations, situation, snapshot
from tests.unit.workflows.audit.test_findings import bad


def module(loaded, identity):
    return {
        "loaded": loaded,
        "on_disk": loaded,
        "packaged": {"name": "amdgpu", "version": "6.12.12-1", "identity": identity},
    }


HEALTHY = module("6.12.12/A", "6.12.12/A")
STALE = {
    "a newer one stayed": module("6.14.14/B", "6.12.12/A"),
    "another release of the same version": module("6.12.12/B", "6.12.12/A"),
    "the package was never built": module("6.12.12/B", None),
    "a weak link": {"loaded": "6.14.14/B", "on_disk": "6.14.14/B"},
}
stale = pytest.mark.parametrize("found", STALE.values(), ids=STALE)


def faults(observed, host):
    now = situation(observed)
    state = HostState(
        HostResult("gpu1"), now.settings, UPGRADE.policy, now.scope, observed, target=now.target, plan=Plan(host)
    )
    return [str(fault) for fault in verify._running_faults(state)]


def test_a_healthy_node_is_left_alone():
    observed = converged(modules__amdgpu=HEALTHY)
    host = forward.plan(situation(observed))
    assert (host.changes, host.reboot, faults(observed, host), bad(observed, **INVENTORY)) == ((), None, [], {})


@stale
def test_verification_fails_with_no_reboot_in_the_run(found):
    [fault] = faults(converged(modules__amdgpu=found), forward.plan(situation(converged())))
    assert f"driver: amdgpu {found['loaded']} is loaded" in fault


@stale
def test_verification_fails_after_a_rollback(found):
    observed = converged(modules__amdgpu=found, boot_id=NEXT_BOOT, journal__previous=snapshot())
    assert len(faults(observed, rollback.plan(situation(observed), snapshot()))) == 1


@stale
def test_the_audit_sees_it(found):
    assert f"amdgpu {found['loaded']} is loaded" in bad(converged(modules__amdgpu=found), **INVENTORY)["running"]


@stale
def test_a_run_builds_the_declared_driver_and_boots_it(found):
    host = forward.plan(situation(converged(modules__amdgpu=found)))
    assert host.reboot
    assert operations(host.changes, "build")[0]["names"] == ["amdgpu"]


def test_a_damaged_module_of_someone_else_is_built_for_the_next_kernel_too():
    observed = converged(dkms_damaged=[{"name": "nic", "version": "1", "kernel": OLD}])
    assert forward.modules_in_use(observed) == ["amdgpu", "nic"]
    assert not forward.plan(situation(observed)).reboot


def test_an_unknown_state_of_dkms_is_refused_at_the_plan_and_audited():
    observed = converged(
        dkms_error=["`dkms status` failed: Error! Could not locate", "an answer", "Remove /var/lib/dkms/a/1"]
    )
    with pytest.raises(Refusal, match=r"Could not locate.*Remove /var/lib/dkms/a/1"):
        UPGRADE.plan(replace(situation(observed), policy=UPGRADE.policy), StandalonePlacement("gpu1"))
    assert "Could not locate" in bad(observed, **INVENTORY)["installed"]


def test_a_build_that_a_power_cut_has_emptied_is_made_again():
    assert forward.plan(situation(converged(modules__amdgpu=module(None, None)))).reboot
