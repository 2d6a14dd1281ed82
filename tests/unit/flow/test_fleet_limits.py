"""How many nodes a run may take out: for faults, and where there is no cluster. The nodes are synthetic."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core.clock import SYSTEM
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Change, Disruption, Fault
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import HostPlan, Plan
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import (
    calls,
    observe,
    schedule,
    store,
    survey,
    wave_gate,
)
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import HostResult, Verdict
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import node
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.audit import steps as audit
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import ROLE, SETUP, UPGRADE
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.uninstall import steps as uninstall

from tests.unit import nvidia_nodes
from tests.unit.controllers import Controller, host_state, run_of
from tests.unit.observations import ALL, OLD, bare, converged, upgrading

SEEN = converged(journal__evidence="passed")
REBOOT = Plan(HostPlan(OLD, changes=(Change("kernel", "reboot", Disruption.REBOOT),)), gates=True)
RESET = Plan(
    HostPlan(OLD), (Change("recovery", "reset", Disruption.RESTART),), (Fault("ecc", "synthetic"),), gates=True
)


def scheduled(results):
    run = run_of(results)
    schedule.schedule(run, results, SETUP.before_release, 0, check_mode=False)
    return run


def pool(name, size, faulty):
    """`faulty` has the checks that each of the first nodes fails."""
    results = []
    for index in range(size):
        faults = tuple(Fault(check, "synthetic") for check in (faulty[index].split() if index < len(faulty) else ()))
        plan = Plan(HostPlan(OLD), faults=faults, gates=bool(faults), checks_host=False)
        host = f"{name}{index}"
        results.append(host_state(host, observed=SEEN, node=node.Node(host), plan=plan, accel_pool=name).result)
    return results


@pytest.mark.parametrize(
    ("pools", "gated"),
    [
        ([(12, ["ecc", "pcie", "xgmi", "count", "kfd", "driver"])], 6),
        ([(12, ["ecc"] * 5)], 5),
        ([(12, ["ecc"] * 6)], 0),
        ([(12, ["ecc ecc ecc"] * 5)], 5),
        ([(100, ["ecc"] * 10)], 10),
        ([(109, ["ecc"] * 11)], 0),
        ([(12, ["count"] * 11 + ["count ecc"])], 1),
        ([(4, ["count"] * 4), (4, ["count"] * 4)], 0),
        ([(20, ["count"] * 20), (4, ["count"])], 1),
        ([(50, ["ecc"] * 5), (50, ["ecc"] * 5), (3, ["ecc"] * 2)], 12),
    ],
)
def test_faults_are_counted_by_check_and_pool(pools, gated):
    results = [each for name, (size, faulty) in zip("abc", pools, strict=False) for each in pool(name, size, faulty)]
    run = scheduled(results)
    refused = [each for each in results if each.verdict is Verdict.REFUSED]
    assert (sum(map(len, run.waves)), len(refused)) == (gated, sum(len(faulty) for _, faulty in pools) - gated)
    assert all("accel_max_quarantined" in each.reason for each in refused)


def test_a_pool_is_as_large_as_the_cluster_has_it(monkeypatch):
    nodes = [node.Node(f"a{index}", labels={node.POOL: "a"}) for index in range(60)]
    monkeypatch.setattr(node, "read_all", lambda _: nodes)
    assert sum(map(len, scheduled(pool("a", 6, ["ecc"] * 6)).waves)) == 6
    nodes.pop()
    assert scheduled(pool("a", 6, ["ecc"] * 6)).waves == ()


def standalone(count, mode="upgrade", plan=REBOOT, observed=SEEN, name="h", **variables):
    observed = {**observed, "activity": {**observed["activity"], "joined": False}}
    return [host_state(f"{name}{n}", mode, observed=observed, plan=plan, **variables).result for n in range(count)]


@pytest.mark.parametrize("mode", ["upgrade", "rollback", "setup"])
@pytest.mark.parametrize(("budget", "largest"), [("1", 1), ("3", 3), ("10%", 6)])
def test_hosts_in_no_cluster_keep_to_the_budget(mode, budget, largest):
    sizes = list(map(len, scheduled(standalone(64, mode, accel_max_unavailable=budget)).waves))
    assert (sizes[0], max(sizes), sum(sizes)) == (1, largest, 64)


def test_new_hosts_are_still_set_up_together():
    assert len(scheduled(standalone(64, "setup", observed=bare(), accel_max_unavailable="1")).waves) == 1


def test_each_pool_has_a_budget_and_the_strictest_host_sets_it():
    results = standalone(8, accel_max_unavailable="4") + standalone(1, name="s", accel_max_unavailable="1")
    results += standalone(8, name="o", accel_pool="other", accel_max_unavailable="2")
    waves = scheduled(results).waves
    assert max(sum(host[0] in "hs" for host in wave) for wave in waves) == 1
    assert max(sum(host[0] == "o" for host in wave) for wave in waves) == 2


def test_a_host_that_stays_in_an_unfinished_change_uses_the_budget():
    (stuck,) = standalone(1, "setup", observed=upgrading(), name="stuck")
    results = [*standalone(2, "setup"), stuck]
    assert sum(map(len, scheduled(results).waves)) == 3
    stuck.end(Verdict.REFUSED)
    assert scheduled(results).waves == ()
    assert "stuck0" in results[0].reason


@pytest.mark.parametrize(("first", "second"), [(Verdict.HOST_VERIFIED, None), (Verdict.FAILED, Verdict.NOT_STARTED)])
def test_a_host_that_a_recovery_leaves_down_uses_the_budget(tmp_path, monkeypatch, first, second):
    monkeypatch.setattr(store, "directory", lambda: tmp_path)
    run = scheduled(results := standalone(2, "recover", RESET))
    results[0].end(first)
    store.save(*results)
    wave_gate.open_wave(run, ["h1"], SYSTEM)
    assert (run.waves, store.load("h1").verdict) == ((("h0",), ("h1",)), second)


def test_one_wrong_variable_does_not_reset_every_host_that_is_in_no_cluster():
    assert scheduled(standalone(6, "recover", RESET)).waves == ()


def inspected(monkeypatch, observed, policy=UPGRADE.policy):
    class Remote(Controller):
        is_local = False

    monkeypatch.setattr(calls, "run", lambda *_, **__: [observed])
    observe.observe(Remote(), result := HostResult("n"), {}, policy, ALL)
    if result.state:
        survey.assign(Remote().schedulers(), [result.state])
    return result


@pytest.mark.parametrize(
    "policy", [UPGRADE.policy, SETUP.policy, ROLE.policy, audit.POLICY], ids=lambda each: each.name
)
def test_a_host_of_two_vendors_is_refused(monkeypatch, policy):
    observed = converged()
    observed["accelerators"].append(nvidia_nodes.device("0000:21:00.0", "2330"))
    with pytest.raises(Refusal, match="more than one vendor: amd, nvidia"):
        inspected(monkeypatch, observed, policy)
    assert inspected(monkeypatch, observed, uninstall.POLICY).state


@pytest.mark.parametrize("observed", [bare(accelerators=[], vendors={}), None])
def test_a_run_that_finds_no_accelerator_fails(monkeypatch, observed):
    scheduled([among := inspected(monkeypatch, observed), *pool("a", 1, [])])
    scheduled([alone := inspected(monkeypatch, observed)])
    assert (among.verdict, alone.verdict) == (Verdict.SKIPPED, Verdict.REFUSED)


def test_a_rollback_with_nothing_left_to_undo_succeeds():
    scheduled([result := HostResult("n", Verdict.SKIPPED, "It has no earlier working stack to return to.")])
    assert result.verdict is Verdict.SKIPPED
