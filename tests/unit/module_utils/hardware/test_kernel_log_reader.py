"""The node's reader of the kernel log, with shell scripts for journalctl and dmesg."""

import os
import time

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._hardware import kernel_log as node_log
from ansible_collections.accel.nodes.plugins.module_utils._system import commands
from ansible_collections.accel.nodes.plugins.plugin_utils._tools import kernel_log
from ansible_collections.accel.nodes.plugins.plugin_utils._tools._report import verdict

START = "echo '[    0.000000] Linux version 6.8.0'"
RESET = "echo '[  100.000000] amdgpu 0000:33:00.0: amdgpu: GPU reset begin!'"
NOISE = "yes '[  200.000000] [UFW BLOCK] IN=eno1' | head -n 3000"
# journalctl's --lines keeps the newest.
LINES = 'for each; do case $each in --lines=*) keep="${each#*=}";; esac; done'
FLOODED = f'{LINES}; {{ {START}; {RESET}; {NOISE}; }} | tail -n "${{keep:-+1}}"'


@pytest.fixture
def judge(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def with_programs(journalctl, dmesg=START):
        for name, script in (("journalctl", journalctl), ("dmesg", dmesg)):
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        log = node_log.read(["amdgpu"])
        return verdict(list(kernel_log.findings(log, kernel_log.events("\n".join(log["lines"])))))

    return with_programs


@pytest.mark.parametrize(("module", "limit"), [(commands, "SIZE_LIMIT"), (node_log, "MAX_READ")])
def test_a_flood_of_other_lines_hides_no_fault(judge, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1000)
    health = judge(FLOODED)
    assert (["GPU reset begin" in fault.message for fault in health.faults], health.warnings) == ([True], ())


def test_a_long_and_clean_journal_passes(judge, monkeypatch):
    monkeypatch.setattr(commands, "SIZE_LIMIT", 1000)
    assert judge(f"{START}; {NOISE}") == verdict([])


@pytest.mark.parametrize(
    ("journalctl", "reason"),
    [
        (f"while {START}; do sleep 0.05; done", "not finished"),
        (f"{START}; echo 'Failed to get next entry: Bad message' >&2; exit 1", "Bad message"),
    ],
)
def test_a_journal_that_breaks_off_is_not_made_good_by_a_ring_that_has_wrapped(judge, monkeypatch, journalctl, reason):
    monkeypatch.setattr(node_log, "_TIMEOUT", 1)
    monkeypatch.setattr(node_log, "_LONG_TIMEOUT", 1)
    assert [reason in fault.message for fault in judge(journalctl, NOISE).faults] == [True]
    assert judge(journalctl, START) == verdict([])


@pytest.mark.parametrize("before", ["true", START])
def test_a_silent_journal_is_given_up_long_before_a_slow_one(judge, monkeypatch, before):
    monkeypatch.setattr(node_log, "_TIMEOUT", 0.3)
    began = time.monotonic()
    (fault,) = judge(f"{before}; exec sleep 10", NOISE).faults
    assert time.monotonic() - began < 8
    assert "no answer" in fault.message


def test_a_slow_journal_is_read_to_its_end(judge, monkeypatch):
    monkeypatch.setattr(node_log, "_TIMEOUT", 1)
    (fault,) = judge(f"for each in $(seq 12); do {START}; sleep 0.1; done; {RESET}").faults
    assert "GPU reset begin" in fault.message


@pytest.mark.parametrize("journalctl", ["true", "echo '-- No entries --'"])
def test_without_a_journal_the_ring_serves_and_warns_when_it_has_wrapped(judge, journalctl):
    assert len(judge(journalctl, f"{START}; {RESET}").faults) == 1
    health = judge(journalctl, NOISE)
    assert (health.faults, len(health.warnings)) == ((), 1)


def test_a_journal_that_has_lost_its_beginning_warns(judge):
    health = judge(NOISE, NOISE)
    assert (health.faults, len(health.warnings)) == ((), 1)


@pytest.mark.parametrize("dmesg", ["true", "echo 'dmesg: read kernel buffer failed' >&2; exit 1"])
def test_no_log_at_all_is_a_fault(judge, dmesg):
    (fault,) = judge("true", dmesg).faults
    assert "cannot be read" in fault.message
