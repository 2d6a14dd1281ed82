"""The gates between waves and on a Node, on synthetic observations."""

from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core.holder import Holder
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Change, Fault
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import HostPlan, Plan
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import schedule, store
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import Verdict
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.store import Entry, Run, Work
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import gate
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import GATE_TAINT, Node, edited

from tests.unit.controllers import Controller
from tests.unit.observations import ALL, OLD, converged, settings

CHANGING = Plan(HostPlan(OLD, changes=(Change("kernel", "install"),)), gates=True)
FAULTY = Plan(HostPlan(OLD), faults=(Fault("count", "2 of 4"),), gates=True)


def entry(host, plan, verdict=None, **variables):
    work = Work(settings(**variables), "upgrade", ALL, converged(journal__evidence="passed"), False, plan=plan)
    return Entry(host, verdict, work=replace(work, node=Node(host)))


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
    for each in (entry("a", plan, verdict), entry("b", CHANGING)):
        store.save(each)
    schedule.open_wave(Controller(), Run(Holder("id", "name"), ["a", "b"], waves=(("a",), ("b",))), ["b"])
    assert (store.entry("b").verdict, store.entry("b").work.wave) == (last, 2)


@pytest.mark.parametrize(("limit", "verdict", "waves"), [(3, None, 1), (2, Verdict.REFUSED, 0)])
def test_one_wrong_variable_does_not_gate_the_fleet(limit, verdict, waves):
    entries = [entry(host, FAULTY, accel_max_quarantined=limit) for host in "abc"]
    run = Run(Holder("id", "name"), list("abc"))
    schedule.schedule(Controller(), run, entries)
    assert ([each.verdict for each in entries], len(run.waves)) == ([verdict] * 3, waves)


def test_only_a_pass_lifts_the_taint_with_which_a_node_registered():
    closed = edited(Node("n", taints=[dict(GATE_TAINT)]), gate.close("changing"), gate.lift_taint)
    assert edited(closed, gate.release(verified=False)).tainted
    assert edited(closed, gate.record("evidence", {}), gate.release(verified=True)).available
