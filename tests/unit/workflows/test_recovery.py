import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core import recoveries
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Fault, Health
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import Situation, Target
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node, State
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import RECOVER
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.recover import advice, planning, steps

from tests.unit.observations import BOOT, bare, settings
from tests.unit.placements import placed

NOW, DAY = 1_000_000_000, 86400
FAULTY = Health(faults=(Fault("ecc", "2 errors"),), serials=("A",))


def past(*attempts):
    return [{"at": NOW - days * DAY, "faults": [], "outcome": outcome} for days, outcome in attempts]


def decide(health=FAULTY, *, gated=False, variables=None, **journal):
    node = Node("n", boot_id=BOOT)
    node.state = State(gated=gated)
    observed = bare(**{f"journal__{key}": value for key, value in {"evidence": "e", **journal}.items()})
    chosen, target = settings(**variables or {}), Target.unchanged(observed)
    situation = Situation(chosen, frozenset(), observed, target, policy=RECOVER.policy, observed_at=NOW)
    return planning.decide(situation, placed(node), health)


@pytest.mark.parametrize(
    ("history", "gated", "attempt"),
    [
        (past(), False, True),
        (past((1, "returned")), False, True),
        (past((6, "returned"), (1, "returned")), False, False),
        (past((8, "returned"), (1, "returned")), False, True),
        (past((30, "kept out")), True, False),
        (past((30, "kept out")), False, True),  # repaired and released since
        (past((2, "returned"), (1, "returned"), (0, None)), True, True),  # a killed run is resumed
    ],
)
def test_the_history_decides_between_an_attempt_and_staying_out(history, gated, attempt):
    decision = decide(recoveries=history, gated=gated)
    assert (decision.attempt, decision.quarantine_reason is None) == (attempt, attempt)
    assert decide(recoveries=history, gated=gated, variables={"accel_retry_failed": True}).attempt


@pytest.mark.parametrize(
    ("message", "attempt"),
    [
        ("remapped_rows.failure is 'Yes', expected 'No'; replace the GPU", False),
        ("RAS records:9 exceed threshold:8 (its memory is worn out; replace the GPU)", False),
        ("2 uncorrectable errors in umc, expected none; reboot the node, and replace the GPU if they return", True),
    ],
)
def test_a_worn_out_device_is_neither_reset_nor_rebooted_unless_asked(message, attempt):
    health = Health(faults=(Fault("ecc", message),))
    decision = decide(health)
    assert (decision.attempt, decision.quarantine_reason is None) == (attempt, attempt)
    assert decide(health, variables={"accel_retry_failed": True}).attempt
    assert advice.next_step(bare(), health.faults).startswith("Cold power cycle" if attempt else "Replace the device")


def test_a_cable_is_not_blamed_on_the_device():
    step = advice.next_step(bare(), [Fault("hccn", "the link last went down, expected up; check the cable")])
    assert step.startswith("Check the cable")


@pytest.mark.parametrize("journal", [{"evidence": None}, {"change": {"phase": "apply"}}])
def test_a_node_that_another_playbook_owes_work_is_left_alone(journal):
    decision = decide(**journal)
    assert (decision.attempt, decision.quarantine_reason, bool(decision.note)) == (False, None, True)


def test_a_gate_without_a_fault_is_lifted_only_to_finish_a_recovery():
    assert not decide(Health(), gated=True).attempt
    assert decide(Health(), gated=True, recoveries=past((0, None))).attempt


def test_a_resumed_attempt_counts_once():
    observed = bare(journal__recoveries=past((0, None)))
    assert len(recoveries.begun(observed, FAULTY.faults, NOW)) == 1


def test_a_device_that_no_longer_answers_is_named_by_its_recorded_serial():
    assert steps.for_repair(bare(journal__serials=["A", "B"]), FAULTY).endswith("A. Not answering: B.")
