"""The gates between waves and on a Node, on synthetic observations."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core.clock import SYSTEM
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Change, Fault
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import HostPlan, Plan
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import schedule, store, wave_gate
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import Verdict
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import gate
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import GATE_TAINT, Node, edited
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import UPGRADE

from tests.unit.controllers import host_state, run_of
from tests.unit.observations import OLD, converged

CHANGING = Plan(HostPlan(OLD, changes=(Change("kernel", "install"),)), gates=True)
FAULTY = Plan(HostPlan(OLD), faults=(Fault("count", "2 of 4"),), gates=True)


def entry(host, plan, verdict=None, **variables):
    observed = converged(journal__evidence="passed")
    result = host_state(host, "upgrade", observed=observed, node=Node(host), plan=plan, **variables).result
    result.verdict = verdict
    return result


@pytest.mark.parametrize(
    ("plan", "verdict", "last"),
    [
        (CHANGING, Verdict.VERIFIED, None),
        (FAULTY, Verdict.FAILED, None),
        (CHANGING, Verdict.ROLLED_BACK, Verdict.NOT_STARTED),
        (CHANGING, Verdict.UNREACHABLE, Verdict.NOT_STARTED),
        (CHANGING, None, Verdict.NOT_STARTED),
    ],
)
def test_a_wave_needs_a_success_from_each_changed_node_before_it(tmp_path, monkeypatch, plan, verdict, last):
    """Even if Ansible ran no task at all for that node's wave."""
    monkeypatch.setattr(store, "directory", lambda: tmp_path)
    results = [entry("a", plan, verdict), entry("b", CHANGING)]
    store.save(*results)
    wave_gate.open_wave(run_of(results, waves=(("a",), ("b",))), ["b"], SYSTEM)
    assert (store.load("b").verdict, store.load("b").state.wave) == (last, 2)


@pytest.mark.parametrize(("limit", "verdict", "waves"), [(3, None, 1), (2, Verdict.REFUSED, 0)])
def test_one_wrong_variable_does_not_gate_the_fleet(limit, verdict, waves):
    results = [entry(host, FAULTY, accel_max_quarantined=limit) for host in "abc"]
    run = run_of(results)
    schedule.schedule(run, results, UPGRADE.before_release, 0, check_mode=False)
    assert ([each.verdict for each in results], len(run.waves)) == ([verdict] * 3, waves)


def test_only_a_pass_lifts_the_taint_with_which_a_node_registered():
    closed = edited(Node("n", taints=[dict(GATE_TAINT)]), gate.close("changing"), gate.lift_taint)
    assert edited(closed, gate.release(verified=False)).tainted
    assert edited(closed, gate.record("evidence", {}), gate.release(verified=True)).available
