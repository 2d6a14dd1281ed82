"""How many nodes a run may take out: for faults, and where there is no cluster. The nodes are synthetic."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core.holder import Holder
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Change, Disruption, Fault
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import HostPlan, Plan
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import observe, schedule, session, store
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import Verdict
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.store import Entry, Run, Work
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import node

from tests.unit import nvidia_nodes
from tests.unit.controllers import Controller
from tests.unit.observations import ALL, OLD, bare, converged, settings, upgrading

SEEN = converged(journal__evidence="passed")
REBOOT = Plan(HostPlan(OLD, changes=(Change("kernel", "reboot", Disruption.REBOOT),)), gates=True)
RESET = Plan(
    HostPlan(OLD), (Change("recovery", "reset", Disruption.RESTART),), (Fault("ecc", "synthetic"),), gates=True
)


def scheduled(entries, cluster=None, controller=None):
    run = Run(Holder("id", "name"), [each.host for each in entries], cluster)
    schedule.schedule(controller or Controller(), run, entries)
    return run


def pool(name, size, faulty):
    """`faulty` has the checks that each of the first nodes fails."""
    chosen, entries = settings(accel_pool=name), []
    for index in range(size):
        faults = tuple(Fault(check, "synthetic") for check in (faulty[index].split() if index < len(faulty) else ()))
        plan = Plan(HostPlan(OLD), faults=faults, gates=bool(faults), checks_host=False)
        host = f"{name}{index}"
        entries.append(Entry(host, work=Work(chosen, "setup", ALL, SEEN, False, node=node.Node(host), plan=plan)))
    return entries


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
    entries = [each for name, (size, faulty) in zip("abc", pools, strict=False) for each in pool(name, size, faulty)]
    run = scheduled(entries)
    refused = [each for each in entries if each.verdict is Verdict.REFUSED]
    assert (sum(map(len, run.waves)), len(refused)) == (gated, sum(len(faulty) for _, faulty in pools) - gated)
    assert all("accel_max_quarantined" in each.reason for each in refused)


def test_a_pool_is_as_large_as_the_cluster_has_it(monkeypatch):
    class Connected(Controller):
        def connect(self, *_):
            return object()

    nodes = [node.Node(f"a{index}", labels={node.POOL: "a"}) for index in range(60)]
    monkeypatch.setattr(node, "read_all", lambda _: nodes)
    assert sum(map(len, scheduled(pool("a", 6, ["ecc"] * 6), settings(), Connected()).waves)) == 6
    nodes.pop()
    assert scheduled(pool("a", 6, ["ecc"] * 6), settings(), Connected()).waves == ()


def standalone(count, mode="upgrade", plan=REBOOT, observed=SEEN, name="h", **variables):
    observed = {**observed, "activity": {**observed["activity"], "joined": False}}
    chosen = settings(**variables)
    return [Entry(f"{name}{n}", work=Work(chosen, mode, ALL, observed, False, plan=plan)) for n in range(count)]


@pytest.mark.parametrize("mode", ["upgrade", "rollback", "setup"])
@pytest.mark.parametrize(("budget", "largest"), [("1", 1), ("3", 3), ("10%", 6)])
def test_hosts_in_no_cluster_keep_to_the_budget(mode, budget, largest):
    sizes = list(map(len, scheduled(standalone(64, mode, accel_max_unavailable=budget)).waves))
    assert (sizes[0], max(sizes), sum(sizes)) == (1, largest, 64)


def test_new_hosts_are_still_set_up_together():
    assert len(scheduled(standalone(64, "setup", observed=bare(), accel_max_unavailable="1")).waves) == 1


def test_each_pool_has_a_budget_and_the_strictest_host_sets_it():
    entries = standalone(8, accel_max_unavailable="4") + standalone(1, name="s", accel_max_unavailable="1")
    entries += standalone(8, name="o", accel_pool="other", accel_max_unavailable="2")
    waves = scheduled(entries).waves
    assert max(sum(host[0] in "hs" for host in wave) for wave in waves) == 1
    assert max(sum(host[0] == "o" for host in wave) for wave in waves) == 2


def test_a_host_that_stays_in_an_unfinished_change_uses_the_budget():
    (stuck,) = standalone(1, "setup", observed=upgrading(), name="stuck")
    entries = [*standalone(2, "setup"), stuck]
    assert sum(map(len, scheduled(entries).waves)) == 3
    stuck.end(Verdict.REFUSED)
    assert scheduled(entries).waves == ()
    assert "stuck0" in entries[0].reason


@pytest.mark.parametrize(("first", "second"), [(Verdict.HOST_VERIFIED, None), (Verdict.FAILED, Verdict.NOT_STARTED)])
def test_a_host_that_a_recovery_leaves_down_uses_the_budget(tmp_path, monkeypatch, first, second):
    monkeypatch.setattr(store, "directory", lambda: tmp_path)
    run = scheduled(entries := standalone(2, "recover", RESET))
    entries[0].end(first)
    for each in entries:
        store.save(each)
    schedule.open_wave(Controller(), run, ["h1"])
    assert (run.waves, store.entry("h1").verdict) == ((("h0",), ("h1",)), second)


def test_one_wrong_variable_does_not_reset_every_host_that_is_in_no_cluster():
    assert scheduled(standalone(6, "recover", RESET)).waves == ()


def inspected(monkeypatch, observed, mode="upgrade"):
    class Remote(Controller):
        is_local = False

    monkeypatch.setattr(session, "call", lambda *_, **__: [observed])
    observe.observe(Remote(), entry := Entry("n"), {}, mode, ALL)
    return entry


@pytest.mark.parametrize("mode", ["upgrade", "setup", "role", "audit"])
def test_a_host_of_two_vendors_is_refused(monkeypatch, mode):
    observed = converged()
    observed["accelerators"].append(nvidia_nodes.device("0000:21:00.0", "2330"))
    with pytest.raises(Refusal, match="more than one vendor: amd, nvidia"):
        inspected(monkeypatch, observed, mode)
    assert inspected(monkeypatch, observed, "uninstall").work


@pytest.mark.parametrize("observed", [bare(accelerators=[], amdgpu=None), None])
def test_a_run_that_finds_no_accelerator_fails(monkeypatch, observed):
    scheduled([among := inspected(monkeypatch, observed), *pool("a", 1, [])])
    scheduled([alone := inspected(monkeypatch, observed)])
    assert (among.verdict, alone.verdict) == (Verdict.SKIPPED, Verdict.REFUSED)


def test_a_rollback_with_nothing_left_to_undo_succeeds():
    scheduled([entry := Entry("n", Verdict.SKIPPED, "It has no earlier working stack to return to.")])
    assert entry.verdict is Verdict.SKIPPED
