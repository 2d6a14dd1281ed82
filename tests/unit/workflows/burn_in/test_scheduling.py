"""Who meets whom in a burn-in, who is refused for want of a partner, and what the evidence says. All is synthetic."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core import burn_in_record
from ansible_collections.accel.nodes.plugins.plugin_utils._core.holder import Holder
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Change, Disruption
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import BURN_IN_ROLE, HostPlan, Plan
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import schedule, store
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import Run
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import gate, node
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import budgets, waves
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Result, Status
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import labels
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in import keys
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric import coverage, partners
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import WORKFLOWS

from tests.unit import rdma_nodes
from tests.unit.controllers import host_state, kubernetes
from tests.unit.observations import OLD, settings
from tests.unit.rdma_nodes import down, port

LOAD = Plan(HostPlan(OLD), cluster_changes=(Change(BURN_IN_ROLE, "burn in", Disruption.RESTART),), gates=True)
PLAYBOOKS = ["burn-in", "setup", "upgrade"]


def host(name, *ports, playbook="burn-in", gated=False, verified=True, **variables):
    observed, chosen = rdma_nodes.node(*ports, journal__evidence="passed" if verified else None), settings(**variables)
    own = node.Node(name, labels=labels._described(chosen, observed, {}))
    own = node.edited(own, gate.close("repair")) if gated else own
    return host_state(name, playbook, observed=observed, node=own, plan=LOAD, **variables)


def fleet(count, **options):
    return [host(f"n{number}", **options) for number in range(count)]


@pytest.fixture
def divide(tmp_path, monkeypatch):
    """Give a function that plans the waves of these hosts, in a cluster that also has those `outside`."""
    monkeypatch.setattr(store, "directory", lambda: tmp_path)

    def run(hosts, outside=()):
        monkeypatch.setattr(node, "read_all", lambda _: [each.placement.node for each in (*hosts, *outside)])
        cluster = kubernetes(object(), hosts[0].settings)
        planned = Run(Holder("id", "name"), [each.name for each in hosts], [cluster])
        schedule._divide(planned, [each.result for each in hosts], WORKFLOWS[hosts[0].policy.name].before_release, 0)
        run.waves = sorted(map(sorted, planned.waves))
        return sorted(map(len, planned.waves)), [each.name for each in hosts if not each.is_pending]

    return run


@pytest.mark.parametrize("playbook", PLAYBOOKS)
def test_a_small_pool_is_refused_with_both_ways_out(divide, playbook):
    hosts = fleet(19, playbook=playbook)
    assert divide(hosts)[0] == []
    assert all(
        "accel_max_unavailable" in e.result.reason and "burn_in_fabric=loopback" in e.result.reason for e in hosts
    )


@pytest.mark.parametrize("playbook", PLAYBOOKS)
@pytest.mark.parametrize(("count", "budget"), [(2, 2), (20, "10%"), *((count, 3) for count in range(2, 12))])
def test_room_for_a_partner_is_a_way_out(divide, playbook, count, budget):
    sizes, refused = divide(fleet(count, playbook=playbook, accel_max_unavailable=budget))
    assert (sum(sizes), refused) == (count, [])
    assert 2 <= sizes[0] <= sizes[-1] <= budgets.limit(str(budget), count)


@pytest.mark.parametrize("variables", [{"burn_in_fabric": "loopback"}, {"burn_in_skip": ["fabric"]}])
def test_leaving_the_links_out_is_the_other(divide, variables):
    assert divide(fleet(3, **variables)) == ([1, 1, 1], [])


def test_only_the_node_that_is_left_over_is_refused(divide):
    sizes, refused = divide(fleet(5, accel_max_unavailable=2))
    assert (sizes, len(refused)) == ([2, 2], 1)


def test_two_kinds_that_alternate_in_the_inventory_are_sorted_into_pairs(divide):
    ports = [(port(0),), (port(0), port(1))]
    assert divide([host(f"n{n}", *ports[n % 2], accel_max_unavailable=2) for n in range(8)]) == ([2] * 4, [])
    assert all(int(first[1]) % 2 == int(second[1]) % 2 for first, second in divide.waves)


def test_a_gated_node_gives_its_partner_up_to_one_that_serves(divide):
    hosts = [host("out", gated=True, accel_max_unavailable=2), *fleet(4, accel_max_unavailable=2)]
    assert divide(hosts) == ([1, 2, 2], [])
    assert ["out"] in divide.waves


@pytest.mark.parametrize(
    ("alone", "outside", "refused"),
    [
        pytest.param(host("a"), [host("b")], True, id="a like Node outside the run"),
        pytest.param(host("a", gated=True), [host("b")], False, id="gated already"),
        pytest.param(host("a", verified=False), [host("b")], False, id="new"),
        pytest.param(host("a", down(0), down(1)), [host("b")], False, id="no active port"),
        pytest.param(host("a"), [host("b", accel_pool="other")], False, id="another pool"),
        pytest.param(host("a"), [host("b", port(0))], False, id="other hardware"),
        pytest.param(host("a", gated=True, burn_in_fabric="pairs"), [], True, id="pairs, which would fail it later"),
        pytest.param(host("a", port(0), port(1, rate_gbps=100.0)), [], True, id="one slow port"),
    ],
)
def test_who_may_pass_alone(divide, alone, outside, refused):
    assert divide([alone], outside) == (([], ["a"]) if refused else ([1], []))


def test_a_port_is_held_to_the_same_port_of_like_nodes(divide):
    usual = (port(0), port(1), port(2, rate_gbps=200.0), down(3))  # with a storage port, and one that has no cable
    odd = {"slow": (port(0), port(1, rate_gbps=100.0), *usual[2:]), "dead": (down(0), *usual[1:])}
    everyone = {**dict.fromkeys("abc", usual), **odd}
    divide([host(name, *ports, verified=False) for name, ports in everyone.items()])
    found = {(r.host, r.device, r.status) for results in keys.ODD_PORTS.require().values() for r in results}
    assert found == {("slow", "mlx5_1:1", Status.FAIL), ("dead", "mlx5_0:1", Status.FAIL)}


def test_a_large_fleet_of_two_kinds_is_paired_within_its_zones_budgets():
    candidates = [waves.Candidate(f"n{n}", "", ("pool", f"zone {n // 1000}")) for n in range(4000)]
    kinds, room = {f"n{n}": n % 2 for n in range(4000)}, {"pool": 3, **{f"zone {n}": 2 for n in range(4)}}
    planned = [(f"n{n}", f"n{n + 1}") for n in range(0, 4000, 2)]
    result, alone = partners.arrange(planned, candidates, kinds, kinds, room, room)
    assert (alone, sorted(name for wave in result for name in wave)) == ([], sorted(kinds))
    for wave in result:
        used = Counter(budget for name in wave for budget in candidates[int(name[1:])].budgets)
        assert all(used[budget] <= room[budget] for budget in used)
        assert 1 not in Counter(kinds[name] for name in wave).values()


@pytest.mark.parametrize(
    ("results", "extent"),
    [
        ({}, "untested"),
        ({"ib_write_bw_loopback": Status.PASS, "fabric": Status.WARN}, "loopback"),
        ({"ib_write_bw_loopback": Status.PASS, "ib_write_bw": Status.UNKNOWN}, "loopback"),
        ({"ib_write_bw_loopback": Status.PASS, "ib_write_bw": Status.PASS}, "tested"),
        ({"all_reduce_nodes": Status.PASS}, "tested"),
    ],
)
def test_the_extent_of_a_fabric_test(results, extent):
    assert coverage.extent([Result("a", check, status) for check, status in results.items()]) == extent


def test_a_dead_fabric_is_named_in_the_report():
    (result,) = coverage.omissions("a", settings(), rdma_nodes.node(down(0), down(1)), [])
    assert result.summary == "Not tested between nodes: none of its fabric ports is active"


@pytest.mark.parametrize(("first", "second"), [("tested", "loopback"), ("loopback", "tested"), ("", "tested")])
def test_two_passes_of_the_same_node_add_up(first, second):
    soak, quick = (
        burn_in_record.Record("passed", "soak", fabric=first),
        burn_in_record.Record("passed", "quick", fabric=second),
    )
    assert burn_in_record.after(soak, quick) == burn_in_record.Record("passed", "soak", fabric="tested")


def test_the_tags_of_a_sites_playbook_leave_burn_in_out(tmp_path):
    """--list-tasks reaches no host."""
    (site := tmp_path / "site.yml").write_text(
        "- {import_playbook: accel.nodes.burn_in, tags: [acceptance]}\n"
        "- {hosts: all, roles: [{role: accel.nodes.burn_in, tags: [acceptance]}]}\n"
    )

    def tasks(tags):
        command = [Path(sys.executable).with_name("ansible-playbook"), "-i", "n1,", "--list-tasks", "-t", tags, site]
        output = subprocess.run(command, cwd=Path(__file__).parents[4], check=True, capture_output=True, text=True)
        return [line for line in output.stdout.splitlines() if line.startswith(" " * 6) and "Validating" not in line]

    assert tasks("users") == []
    assert len(tasks("acceptance")) == 5
