"""What the playbooks print, on the simulation."""

import re

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import report
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import HostResult, Verdict

from tests import console
from tests.simulation import controller
from tests.simulation.history import Fleet, Run
from tests.simulation.playbook import Playbook


def last_cell(output):
    """Give the stack and the changes of a table with one row."""
    header, *rows = output[output.rindex("NODE  ") :].partition("\n\n")[0].splitlines()
    stack, _, changed = " ".join(row[header.index("STACK") :] for row in rows).partition(" changed: ")
    return stack, changed


@pytest.fixture
def tasks(monkeypatch):
    """Give a list that gets each task's step and result."""
    seen = []

    def playbook(hosts, run_task, *others):
        def watched(plugin, args, *rest):
            seen.append((args["step"], run_task(plugin, args, *rest)))
            return seen[-1][1]

        return Playbook(hosts, watched, *others)

    monkeypatch.setattr(controller, "Playbook", playbook)
    return seen


def test_like_nodes_share_their_plan_though_their_pods_differ(simulate):
    world = simulate(Fleet(("amd", "amd", "amd")))
    world.cluster.deploy("web", replicas=2, node="n1")
    world.cluster.budget("web", 1)
    world.timeline.advance(60)
    output = world.run(Run("rolling_upgrade", target=1, check=True)).output
    assert "Plan: 3 nodes in 3 waves, 3 to drain, 3 to reboot, 5 pods to evict, 1 drain may be held up.\n" in output
    assert "\nn[1-3]: gate, drain, reboot, verify\n  kernel 6.8.0-60-generic -> 6.8.0-64-generic\n" in output
    assert console.waves(output) == [["n1"], ["n2"], ["n3"]]
    assert "\n  n2: evicts work/serve-n2-0\n" in output
    assert output.count("PodDisruptionBudget work/web would block") == 1
    assert console.verdicts(output) == dict.fromkeys(["n1", "n2", "n3"], "would change")


def test_the_plan_says_why_a_node_is_left_out_and_the_table_what_to_do(simulate):
    world = simulate(Fleet(("amd", "amd")))
    world.cluster.deploy("notebook", node="n2", tolerations=[{"operator": "Exists"}])
    world.timeline.advance(60)
    plan, _, table = world.run(Run("node_setup", target=1, check=True)).output.partition("\nNODE ")
    assert re.search(r"\n  n2: REFUSED: work/notebook-\S+ would come straight back", plan)
    assert "Narrow its tolerations" in table and "Narrow" not in plan


def test_parts_that_are_only_held_again_do_not_count_as_changed(simulate):
    stack, changed = last_cell(simulate(Fleet(("nvidia",))).run(Run("rolling_upgrade", target=1)).output)
    assert stack.startswith("kernel 6.8.0-60-generic -> 6.8.0-64-generic, nvidia 570.211.01, ")
    assert changed == "drain, packages, reboot, labels"


def test_a_new_mig_layout_is_named_and_the_kernel_is_not(simulate, monkeypatch):
    """The simulated GPUs cannot be partitioned, so the plan is taken as carried out."""
    world, results, table = simulate(Fleet(("nvidia",))), [], report.table
    monkeypatch.setattr(report, "table", lambda seen: results.extend(seen) or "")
    mig = {"nvidia_mig_layout": {"all": {"3g.40gb": 2}}, "device_plugins_nvidia_mig_strategy": "single"}
    world.run(Run("rolling_upgrade", check=True), **mig)
    results[0].end(Verdict.VERIFIED)
    results[0].done = [change.role for change in results[0].state.plan.changes]
    stack, changed = last_cell(table(results))
    assert "kernel" in results[0].done and "kernel" not in changed and "->" not in stack
    assert re.search(r"nvidia \(write \S+mig", changed)


def test_kernel_arguments_are_told_from_the_kernel(simulate):
    stack, changed = last_cell(simulate(Fleet(("amd",))).run(Run("rolling_upgrade", args="hugepages=16")).output)
    assert "->" not in stack
    assert changed == "drain, kernel arguments, reboot"


def test_a_fault_keeps_its_checks_name_and_the_last_task_does_not_repeat_it(simulate, tasks):
    world = simulate(Fleet(("amd",)))
    world.machines["n1"].lose_device(until_reboot=False)
    table = world.run(Run("node_setup")).output.partition("\nNODE ")[2]
    assert table.count("n1: Verification failed: count: ") == 1
    assert "Expected" not in table
    assert tasks[-1] == ("verdict", {"failed": True, "msg": "See the report above.", "verdict": "FAILED"})


@pytest.mark.parametrize("verdict", [*Verdict, None])
def test_only_a_good_verdict_passes_and_all_others_have_one_message(verdict):
    result = report.task_result(HostResult("n1", verdict, "the reason"))
    assert result.get("failed", False) is not bool(verdict and verdict.good)
    assert not result.get("failed") or result["msg"] == "See the report above."
    assert "the reason" not in str(result)


@pytest.mark.parametrize(("playbook", "closing_step"), [("rolling_upgrade", "report"), ("uninstall", "finish")])
def test_the_diffs_of_a_check_name_their_host_and_come_before_the_results(simulate, tasks, playbook, closing_step):
    world = simulate(Fleet(("amd", "amd")))
    tasks.clear()
    world.run(Run(playbook, target=1, check=True))
    end = [step for step, _ in tasks].index(closing_step)
    headers = [
        diff["after_header"] for _, result in tasks[:end] if result.get("changed") for diff in result.get("diff", ())
    ]
    assert {header.split()[0] for header in headers} == {"[n1]", "[n2]"}
    assert [(result["changed"], "diff" in result) for _, result in tasks[end + 1 :]] == [(True, False)] * 2
