"""Rollbacks that meet interrupted runs, and runs that meet interrupted rollbacks, on the simulation."""

import json

import pytest

from tests.simulation.faults import CONFIG
from tests.simulation.history import Fault, Fleet, Run
from tests.simulation.node.profiles import NEW, OLD

ONE, UPGRADED = Fleet(("amd",)), Fleet(("amd",), upgraded=True)
IN_DRAIN = Fault("kill", "drain", on="eviction", after=True)
BEGUN = Fault("kill", "apply", on="begin", after=True)
BEFORE_VERIFY = Fault("kill", "verify")
EDIT = Fault("foreign edit")
JOURNAL = "/var/lib/accel-nodes/journal.json"


def killed(world, playbook, fault, **options):
    assert world.run(Run(playbook, faults=(fault,), **options)).status is None


def kernels(world):
    return [machine.stack()["kernel"] for machine in world.machines.values()]


def serves(world, host="n1"):
    world.timeline.advance(60)
    return bool(world.cluster.workloads(host))


@pytest.mark.parametrize("playbook", ["node_setup", "rolling_upgrade"])
@pytest.mark.parametrize("moment", [BEGUN, BEFORE_VERIFY])
def test_finishing_another_runs_rollback_is_no_success(simulate, playbook, moment):
    world = simulate(UPGRADED)
    killed(world, "rollback", moment)
    outcome = world.run(Run(playbook, target=3))
    assert (outcome.status, outcome.verdicts) == (2, {"n1": "ROLLED BACK"})
    assert "an earlier run" in outcome.reasons["n1"]
    assert world.run(Run(playbook, target=3)).verdicts == {"n1": "verified"}


def test_an_earlier_runs_failure_is_not_given_as_this_runs(simulate):
    world = simulate(ONE)
    faults = (Fault("failed build"), Fault("kill", "recover", on="begin", after=True))
    world.run(Run("rolling_upgrade", target=3, faults=faults, builds_late=True))
    killed(world, "rolling_upgrade", BEGUN, target=3)
    reason = world.run(Run("rolling_upgrade", target=3)).reasons["n1"]
    assert reason.count("an earlier run") == 1
    assert reason.index("an earlier run") < reason.index("failed")


@pytest.mark.parametrize(
    "faults",
    [
        (Fault("failed build"), Fault("kill", "recover", on="begin", after=True)),
        (Fault("panic", size=1), Fault("kill", "reboot", on="confirm_boot")),
    ],
    ids=["in an automatic rollback", "after a fallback"],
)
def test_a_rollback_that_was_asked_for_succeeds_whoever_began_it(simulate, faults):
    world = simulate(ONE)
    assert world.run(Run("rolling_upgrade", target=3, faults=faults, builds_late=True)).status is None
    assert (world.run(Run("rollback")).verdicts, kernels(world)) == ({"n1": "verified"}, [OLD])


def test_a_roll_out_that_was_killed_in_its_drain_is_the_last_one(simulate):
    world = simulate(Fleet(("amd", "amd"), upgraded=True))
    killed(world, "rolling_upgrade", IN_DRAIN, target=3)
    assert world.run(Run("rollback", target=1)).verdicts == {"n1": "verified", "n2": "skipped"}
    assert set(world.run(Run("rollback", target=1)).verdicts.values()) == {"skipped"}
    assert (kernels(world), serves(world)) == ([NEW, NEW], True)


def test_an_unfinished_first_set_up_is_not_passed_off_as_a_rollback(simulate):
    world = simulate(Fleet(("amd",), bare=True))
    killed(world, "node_setup", BEFORE_VERIFY)
    assert world.run(Run("rollback")).verdicts == {"n1": "skipped"}
    assert world.run(Run("node_setup")).verdicts == {"n1": "verified"}


def test_a_pool_that_finished_in_an_earlier_run_of_the_roll_out_goes_back(simulate):
    world = simulate(Fleet(("amd", "nvidia")))
    world.run(Run("rolling_upgrade", target=1))
    world.run(Run("rollback", limit=1))
    world.run(Run("rolling_upgrade", target=1))
    assert (world.run(Run("rollback", target=1)).status, kernels(world)) == (0, [OLD, OLD])


@pytest.mark.parametrize(("declared", "expected"), [(0, [OLD, OLD]), (1, [NEW, OLD])])
def test_a_pool_that_was_upgraded_apart_goes_back_if_the_inventory_does(simulate, declared, expected):
    world = simulate(Fleet(("amd", "nvidia")))
    world.run(Run("rolling_upgrade", target=1, limit=0))
    world.run(Run("rolling_upgrade", target=1, limit=1))
    assert (world.run(Run("rollback", target=declared)).status, kernels(world)) == (0, expected)


def test_a_target_that_comes_round_again_is_another_roll_out(simulate):
    world = simulate(Fleet(("amd", "amd"), upgraded=True))
    world.run(Run("rolling_upgrade", target=3, limit=0))
    world.run(Run("rolling_upgrade", target=1, limit=0))
    assert world.run(Run("rollback")).verdicts == {"n1": "verified", "n2": "skipped"}


def test_a_slow_clock_does_not_make_the_last_roll_out_look_older(simulate):
    world = simulate(Fleet(("amd", "amd")))
    world.run(Run("rolling_upgrade", target=1))
    world.run(Run("rolling_upgrade", target=3, faults=(Fault("skewed clock", size=2), BEFORE_VERIFY)))
    assert world.run(Run("rollback", target=1, pause=400)).verdicts == {"n1": "verified", "n2": "skipped"}


def upgrade_with_handler(*faults, handler="third"):
    return Run("rolling_upgrade", target=1, handler=handler, faults=faults)


WRITTEN = Fault("kill", "apply", on="_containerd_config", after=True)


@pytest.mark.parametrize(
    "runs",
    [
        pytest.param([upgrade_with_handler(BEGUN)], id="before our own edit"),
        pytest.param([upgrade_with_handler(WRITTEN)], id="just after it"),
        pytest.param([upgrade_with_handler(BEFORE_VERIFY)], id="in the trial"),
        pytest.param([upgrade_with_handler(BEFORE_VERIFY), upgrade_with_handler(EDIT)], id="before the rerun"),
        pytest.param([upgrade_with_handler(Fault("foreign edit", "reboot"))], id="during the run"),
        pytest.param(
            [upgrade_with_handler(WRITTEN), upgrade_with_handler(EDIT, handler="fourth")], id="between two of ours"
        ),
    ],
)
def test_a_rollback_keeps_someone_elses_edit(simulate, runs):
    world = simulate(ONE)
    for run in runs:
        world.run(run)
    world.run(Run("rollback", faults=() if "foreign edit" in world.struck else (EDIT,)))
    assert "the site's own line" in world.machines["n1"].read(CONFIG)
    assert kernels(world) == [OLD]


@pytest.mark.parametrize("moment", [WRITTEN, BEFORE_VERIFY])
def test_a_rollback_undoes_the_edits_of_two_killed_runs(simulate, moment):
    world = simulate(ONE)
    original = world.machines["n1"].read(CONFIG)
    world.run(upgrade_with_handler(moment))
    world.run(upgrade_with_handler(BEGUN, handler="fourth"))
    assert world.machines["n1"].read(CONFIG) != original
    assert (world.run(Run("rollback")).status, world.machines["n1"].read(CONFIG)) == (0, original)


def test_giving_up_a_target_keeps_the_previous_kernel_and_removes_the_abandoned_one(simulate):
    world = simulate(ONE)
    machine = world.machines["n1"]
    holds, packages = set(machine.holds), set(machine.dpkg.versions)
    killed(world, "rolling_upgrade", Fault("kill", "reboot"), target=1)
    assert world.run(Run("rolling_upgrade")).verdicts == {"n1": "verified"}
    assert machine.holds == holds
    assert set(machine.dpkg.versions) == packages
    assert world.run(Run("rolling_upgrade")).verdicts == {"n1": "ok"}


def as_0_2_0_left_it(machine):
    """Take out of the journal every key that 0.2.0 did not write."""
    journal = json.loads(machine.read(JOURNAL))
    change = journal["change"]
    del change["intended"], journal["ports"]
    for attempt in (journal["last_attempt"], change["before"]["replaced_by"], journal["previous"]["replaced_by"]):
        del attempt["planned"], attempt["after"]
    machine.write(JOURNAL, json.dumps(journal), 0o600)


@pytest.mark.parametrize("finished", [False, True])
def test_a_change_that_0_2_0_left_open_is_undone_and_loses_no_edit(simulate, finished):
    world = simulate(ONE)
    machine = world.machines["n1"]
    sources = "/etc/apt/sources.list.d/accel-nodes-rocm.sources"
    original = machine.read(sources)
    killed(world, "rolling_upgrade", BEFORE_VERIFY, target=3, handler="third")
    as_0_2_0_left_it(machine)
    machine.edit(CONFIG, "# a mirror")
    assert machine.read(sources) != original
    if finished:
        assert world.run(Run("rolling_upgrade", target=3, handler="third")).verdicts == {"n1": "verified"}
    assert world.run(Run("rollback")).verdicts == {"n1": "verified"}
    assert (kernels(world), machine.read(sources)) == ([OLD], original)
    assert "# a mirror" in machine.read(CONFIG)


def test_undoing_an_unfinished_change_of_configuration_is_not_undoing_the_roll_out(simulate):
    world = simulate(Fleet(("amd", "amd"), upgraded=True))
    killed(world, "rolling_upgrade", WRITTEN, target=1, handler="third")
    outcome = world.run(Run("rollback"))
    assert (outcome.verdicts, kernels(world)) == ({"n1": "ROLLED BACK", "n2": "NOT STARTED"}, [NEW, NEW])
    assert (world.run(Run("rollback")).status, kernels(world)) == (0, [OLD, OLD])


def test_a_rollback_drops_the_arguments_of_a_trial_two_targets_ago(simulate):
    world = simulate(ONE)
    before = world.machines["n1"].stack()
    world.run(Run("rolling_upgrade", faults=(BEFORE_VERIFY,)), kernel_args=["nosmt"])
    world.run(Run("rolling_upgrade", faults=(BEGUN,)), kernel_args=["quiet"])
    assert (world.run(Run("rollback")).verdicts, world.machines["n1"].stack()) == ({"n1": "verified"}, before)


def test_a_rollback_that_never_got_going_does_not_lengthen_the_next_one(simulate):
    world = simulate(UPGRADED)
    before = world.machines["n1"].stack()
    assert world.run(Run("rollback", faults=(Fault("read-only disk", "apply", size=1),))).status == 2
    world.machines["n1"].repair()
    assert world.run(Run("rolling_upgrade", target=3)).status == 0
    assert (world.run(Run("rollback")).status, world.machines["n1"].stack()) == (0, before)


@pytest.mark.parametrize("declared", [1, 2])
def test_a_canary_that_is_down_does_not_let_the_others_go_back_too_far(simulate, declared):
    world = simulate(Fleet(("amd", "amd"), budget=2, upgraded=True))
    stack = world.machines["n2"].stack()
    world.run(Run("rolling_upgrade", target=2, faults=(Fault("lost SSH", "reboot", size=2),)))
    outcome = world.run(Run("rollback", target=declared))
    assert (outcome.verdicts, world.machines["n2"].stack()) == ({"n1": "UNREACHABLE", "n2": "REFUSED"}, stack)
    assert "--limit" in outcome.reasons["n2"]


def test_the_others_go_back_without_it_where_the_inventory_has_been_set_back(simulate):
    world = simulate(Fleet(("amd", "amd"), upgraded=True))
    outcome = world.run(Run("rollback", target=0, faults=(Fault("lost SSH", node=0, size=2),)))
    assert (outcome.verdicts, world.oracle.violations) == ({"n1": "UNREACHABLE", "n2": "verified"}, [])


@pytest.mark.parametrize("playbook", ["rollback", "node_setup"])
def test_ascends_firmware_goes_back_from_between_the_two_boots_where_no_driver_runs(simulate, playbook):
    world = simulate(Fleet(("ascend",)))
    machine = world.machines["n1"]
    before = machine.stack(), machine.devices.firmware
    killed(world, "rolling_upgrade", Fault("kill", "reboot", on="is booting"), target=3)
    world.timeline.advance(120)
    assert (machine.kernel, bool(machine.devices.loaded)) == (NEW, False)
    assert world.run(Run(playbook)).verdicts == {"n1": "verified"}
    assert (machine.stack(), machine.devices.firmware) == before


def test_a_rollback_of_two_boots_neither_runs_nor_reports_the_burn_in_of_the_failed_upgrade(simulate):
    world = simulate(Fleet(("ascend",)))
    outcome = world.run(Run("rolling_upgrade", target=3, burn_in=True, faults=(Fault("lost device", "verify"),)))
    assert outcome.output.count("reboot into") > 2 and outcome.verdicts == {"n1": "ROLLED BACK"}
    assert "burn_in" not in outcome.changed["n1"] and "burn-in (" not in outcome.output
