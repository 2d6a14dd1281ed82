"""What a run tells its caller, and the user's hooks, on the simulation."""

import json

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import results

from tests.simulation.history import Fault, Fleet, Run
from tests.simulation.oracle import is_available

ONE, THREE = Fleet(("amd",)), Fleet(("amd", "amd", "nvidia"))
FAILS, CUT_OFF, REBOOTS = range(3)


def upgrade(*faults, **options):
    return Run("rolling_upgrade", target=1, hooks=True, faults=faults, **options)


def order(outcome, host="n1"):
    return [hook for hook, own, _ in outcome.hooks if own == host and hook != "finished"]


def events(world, host="n1"):
    found = [each for each in world.cluster.store.all("events") if each["involvedObject"]["name"] == host]
    return [each["reason"] for each in sorted(found, key=lambda each: int(each["metadata"]["resourceVersion"]))]


def test_a_node_that_was_out_for_repair_does_not_make_a_finished_roll_out_a_stopped_one(simulate):
    world = simulate(THREE)
    world.run(Run("recover", faults=(Fault("lost device", node=2, size=2),)))
    outcome = world.run(Run("rolling_upgrade", target=1, args="hugepages=4"))
    written = outcome.result_file
    assert (outcome.status, written["outcome"], written["already_out"], written["failed"]) == (
        2,
        "finished",
        ["n3"],
        [],
    )
    assert written["totals"] == {"verified": 2, "FAILED": 1}


def test_a_node_that_this_run_finds_faulty_is_not_already_out(simulate):
    written = simulate(THREE).run(Run("node_setup", faults=(Fault("lost device", node=2, size=2),))).result_file
    assert (written["outcome"], written["already_out"], written["failed"]) == ("stopped", [], ["n3"])


def test_a_recovery_that_fails_has_stopped_and_one_that_has_given_the_node_up_has_finished(simulate):
    world = simulate(ONE)
    world.run(Run("node_setup", faults=(Fault("lost device", node=0, size=2),)))
    assert [world.run(Run("recover")).result_file["outcome"] for _ in range(2)] == ["stopped", "finished"]


def test_the_last_hook_is_told_whether_its_node_was_drained(simulate):
    world = simulate(ONE)
    world.run(upgrade(Fault("kill", "drain", on="PATCH /api/v1/nodes", after=True)))
    given = [
        run.hooks[-2][2]["accel_result"] for run in (world.run(Run("node_setup", hooks=True)), world.run(upgrade()))
    ]
    assert [(each["node"], each["drained"]) for each in given] == [("n1", False), ("n1", True)]


def test_a_killed_run_leaves_a_file_that_says_so(simulate):
    written = simulate(ONE).run(upgrade(Fault("kill", "apply"))).result_file
    assert (written["outcome"], written["ended"], written["hosts"]) == ("running", None, {})


def test_a_run_in_which_no_host_can_be_observed_still_ends_with_its_file_and_its_hook(simulate):
    outcome = simulate(ONE).run(upgrade(), accel_pool="NOT A POOL")
    assert (outcome.result_file["failed"], [hook for hook, *_ in outcome.hooks]) == (["n1"], ["finished"])


def test_the_file_is_whole_or_refused(tmp_path):
    path = tmp_path / "new/result.json"
    results.write(path, {"format": 1})
    assert (json.loads(path.read_text()), list(path.parent.iterdir())) == ({"format": 1}, [path])
    for bad, cause in ((tmp_path, "no regular file"), (path / "below", "cannot be written")):
        with pytest.raises(Refusal, match=cause):
            results.write(bad, {})


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"accel_hooks": {"pre_drain": "x.yml"}}, "one of before_drain, drained"),
        ({"accel_hooks": {"drained": ["a.yml", "b.yml"]}}, "the path of one file"),
        ({"accel_roles": []}, "is empty"),
        ({"accel_roles": ["kernel", "cuda"]}, "holds 'cuda'"),
        ({"accel_maintenance": "drain"}, "one of drained, released"),
    ],
)
def test_bad_values_are_refused(variables, cause):
    with pytest.raises(Refusal, match=cause):
        settings.load(variables)


def test_a_key_behind_a_dot_is_refused_rather_than_ignored():
    with pytest.raises(Refusal, match="sets no key of accel_hooks"):
        settings.check_spelling({"accel_hooks.drained": "x.yml"})


def test_listed_roles_narrow_the_plan(simulate):
    outcome = simulate(ONE).run(Run("node_setup", target=3, check=True), accel_roles="accel.nodes.kernel, monitoring")
    assert outcome.results["n1"]["changes"].keys() == {"kernel"}


@pytest.mark.parametrize(
    ("hook", "verdict", "serves", "ran"),
    [
        ("before_drain", "REFUSED", True, ["before_drain"]),
        ("drained", "FAILED", False, ["before_drain", "drained"]),
        ("before_release", "FAILED", False, ["before_drain", "drained", "before_release"]),
    ],
)
@pytest.mark.parametrize("mishap", [FAILS, CUT_OFF])
def test_a_failing_hook_fails_its_node_and_stops_the_roll_out(simulate, hook, verdict, serves, ran, mishap):
    world = simulate(Fleet(("amd", "amd")))
    outcome = world.run(upgrade(Fault("hook", hook, size=mishap)))
    assert outcome.verdicts == {"n1": verdict, "n2": "NOT STARTED"}
    assert f"The hook {hook} " in outcome.reasons["n1"]
    assert (order(outcome), order(outcome, "n2")) == ([*ran, "on_failure"], [])
    assert is_available(world.cluster.node("n1")) == serves
    assert world.run(upgrade()).verdicts == {"n1": "verified", "n2": "verified"}


def test_a_failing_on_failure_is_a_note_beside_the_first_reason(simulate):
    host = simulate(ONE).run(upgrade(Fault("panic", node=0, size=1), Fault("hook", "on_failure"))).results["n1"]
    assert host["verdict"] == "ROLLED BACK" and "hook" not in host["reason"]
    assert any(note.startswith("The hook on_failure failed") for note in host["notes"])


@pytest.mark.parametrize("hook", ["drained", "before_release"])
def test_a_hook_may_reboot_its_node(simulate, hook):
    assert simulate(ONE).run(upgrade(Fault("hook", hook, size=REBOOTS))).verdicts == {"n1": "verified"}


def test_a_device_that_is_lost_in_the_last_hook_keeps_the_node_out(simulate):
    world = simulate(ONE)
    assert world.run(upgrade(Fault("lost device", "before_release", size=2))).verdicts == {"n1": "FAILED"}
    assert not is_available(world.cluster.node("n1"))


def test_no_other_run_gets_in_during_a_hook_that_outlasts_the_lock(simulate):
    world = simulate(ONE)
    outcome = world.run(upgrade(Fault("second controller", "drained", after=True)))
    assert (world.outcomes[0][1].verdicts, outcome.verdicts) == ({"n1": "REFUSED"}, {"n1": "verified"})


def test_a_change_with_no_drain_runs_no_hook_that_expects_one(simulate):
    outcome = simulate(ONE).run(Run("node_setup", hooks=True), node_labels_extra={"rack": "r2"})
    assert (outcome.changed["n1"], order(outcome)) == (["node_labels"], [])


@pytest.mark.parametrize("run", [Run("burn_in", hooks=True), upgrade(burn_in=True)])
def test_a_burn_in_comes_between_the_drain_and_the_release(simulate, run):
    outcome = simulate(ONE).run(run)
    assert (outcome.verdicts, order(outcome)) == ({"n1": "verified"}, ["before_drain", "drained", "before_release"])


def test_events_tell_a_nodes_story(simulate):
    world = simulate(ONE)
    before = len(events(world))
    world.run(Run("rolling_upgrade", target=1))
    world.run(Run("rollback"))
    world.run(Run("node_setup", faults=(Fault("lost device", node=0, size=2),)))
    assert events(world)[before:] == ["Gated", "Released", "Gated", "RolledBack", "Released", "Gated", "Quarantined"]


def test_an_event_that_cannot_be_posted_only_leaves_a_note(simulate):
    world = simulate(ONE)
    answer = world.cluster.request
    denied = 403, b'{"message": "User ops cannot create resource events"}'
    world.cluster.request = lambda *request, **options: (
        denied if "events" in request[1] else answer(*request, **options)
    )
    host = world.run(Run("rolling_upgrade", target=1)).results["n1"]
    assert host["verdict"] == "verified"
    assert sum("an Event could not be posted" in note for note in host["notes"]) == 1
