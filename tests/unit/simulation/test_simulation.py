"""A fixed share of the simulation's histories, and the simulation's own promises."""

import re
from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.scheduler import Kubernetes

from tests.simulation import faults
from tests.simulation.history import MAINTENANCE, Fault, Fleet, History, Run, generate
from tests.simulation.playbook import PLUGINS, ROOT
from tests.simulation.runner import explain, live

INTRUDER = Fault("second controller", "drained", after=True)


@pytest.mark.parametrize("seed", range(25))
def test_a_history_breaks_no_rule(seed):
    history = generate(seed)
    violations = live(history).oracle.violations
    assert not violations, explain(seed, history, violations[0][0])


def test_the_histories_have_every_playbook_and_every_kind_of_fault():
    runs = [run for seed in range(500) for run in generate(seed).runs]
    assert {fault.kind for run in runs for fault in run.faults} == set(faults.KINDS)
    assert {run.playbook for run in runs} == {
        *("node_setup", "rolling_upgrade", "rollback", "recover", "burn_in", "uninstall", *MAINTENANCE)
    }


@pytest.mark.parametrize(
    ("name", "broken", "runs", "rule"),
    [
        (
            "hooks._fail",
            lambda *_: None,
            [Run("rolling_upgrade", 1, hooks=True, faults=(Fault("hook", "drained"),))],
            "hook",
        ),
        (
            "state.HostResult.skip_for",
            lambda *_: None,
            [Run("maintenance", state="drained"), Run("node_setup")],
            "maintenance",
        ),
        (
            "hooks.keep_locks_meanwhile",
            lambda *_: None,
            [Run("rolling_upgrade", 1, hooks=True, faults=(INTRUDER,))],
            "two runs",
        ),
    ],
)
def test_the_oracle_sees_a_broken_promise(monkeypatch, name, broken, runs, rule):
    monkeypatch.setattr(f"{PLUGINS}.plugin_utils._flow.{name}", broken)
    assert live(History(Fleet(("amd",)), tuple(runs))).oracle.violations[0][0] == rule


def test_the_shortcuts_change_nothing_that_happens():
    history = generate(1)
    hasty, thorough = (live(replace(history, hasty=each)).story() for each in (True, False))
    assert thorough.startswith(hasty)  # and then runs once more, to see that nothing is left to do


def test_a_failure_is_shrunk_to_its_cause(monkeypatch):
    history = History(
        Fleet(("amd", "amd")),
        (Run("recover"), Run("rolling_upgrade", target=1, pause=60, faults=(Fault("foreign hold"),)), Run("rollback")),
    )
    assert not live(history).oracle.violations  # which also sets the fleets up, before the drain is broken
    live(History(Fleet(("amd",)), ()))
    for name in ("evict", "evict_unless_waiting", "require_idle"):
        monkeypatch.setattr(Kubernetes, name, lambda *_, **__: None)
    text = explain(7, history, "undrained")
    assert text.startswith("seed 7 breaks the rule 'undrained'")
    assert repr(History(Fleet(("amd",)), (Run("rolling_upgrade", target=1),))) in text
    assert "VIOLATION undrained: packages on n1 under a workload" in text


def test_the_product_has_no_test_mode():
    """The seventh invariant: nothing that users run can tell the simulation or the lab from a real fleet."""
    sources = [path for part in ("plugins", "roles", "playbooks") for path in (ROOT / part).rglob("*.[py][ym]*")]
    knowing = re.compile(r"(from|import) tests\b|pytest|ACCEL_LAB|/run/lab|lab\.test|simulated_plugins")
    assert len(sources) > 300
    assert [path.name for path in sources if path.suffix != ".pyc" and knowing.search(path.read_text())] == []
