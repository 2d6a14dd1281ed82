"""The controller gives up a silent call, and waits for one that is alive."""

import contextvars
import subprocess
import threading
import time

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._system import timeouts
from ansible_collections.accel.nodes.plugins.plugin_utils._core.errors import Hung
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import deadline


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr(deadline, "SILENCE", 0.5)
    monkeypatch.setattr(deadline, "PROBE_EVERY", 0.05)


def test_the_node_speaks_first_and_both_within_two_minutes():
    assert timeouts.SECONDS < deadline.SILENCE < 120


@pytest.mark.parametrize("probe", [lambda: 3600, lambda: 1 / 0, lambda: threading.Event().wait(5)])
def test_a_silent_call_is_given_up_and_its_program_ended(hurried, probe):
    started = []

    def call():
        ssh = subprocess.Popen(["sleep", "600"])
        started.append(ssh)
        ssh.wait()

    with pytest.raises(Hung, match="sign of life"):
        deadline.bounded(call, quiet_for=probe)
    assert started[0].wait(5) < 0


def test_a_slow_call_that_is_alive_is_waited_for(hurried):
    notices = []
    assert deadline.bounded(lambda: time.sleep(1) or "done", quiet_for=lambda: 0, waiting=notices.append) == "done"
    assert notices


def test_life_does_not_lift_a_limit(hurried):
    with pytest.raises(Hung, match="not finished"):
        deadline.bounded(lambda: time.sleep(5), quiet_for=lambda: 0, limit=0.2)


def test_a_quick_call_costs_no_probe_and_keeps_its_context_and_its_errors():
    probes, task = [], contextvars.ContextVar("task")
    task.set("observe")
    assert deadline.bounded(task.get, quiet_for=lambda: probes.append(1)) == "observe"
    with pytest.raises(ZeroDivisionError):
        deadline.bounded(lambda: 1 / 0)
    assert not probes
