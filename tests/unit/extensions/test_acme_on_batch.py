"""A made-up vendor and a made-up scheduler go through the real playbooks, with no change to the product."""

import pickle
from itertools import accumulate

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._hardware import pci
from ansible_collections.accel.nodes.plugins.plugin_utils._core.holder import Holder

from tests.unit import sysfs
from tests.unit.extensions.acme_site import Site
from tests.unit.extensions.acme_vendor import Acme
from tests.unit.extensions.batch_scheduler import Worker

NODES = ("n1", "n2", "n3")
_SITE = {"accel_device_count": 2, "accel_allow_drain": True}
OLD = {**_SITE, "kernel_version": "6.8.0-60-generic", "acme_version": "1.0"}
NEW = {**_SITE, "kernel_version": "6.8.0-64-generic", "acme_version": "2.0"}


def everywhere(verdict):
    return dict.fromkeys(NODES, verdict)


def start_jobs(site):
    for node in NODES:
        site.queue.update(node, jobs=(f"job-{node}",))


def assert_serves(site, inventory):
    """Require that each machine runs this stack and would boot it again, and that the queue has it open and passed."""
    for node, worker in site.queue.workers.items():
        assert site.machines[node].matches(inventory) == []
        assert "acme-dkms" in site.machines[node].holds
        assert worker.state == "open" and worker.evidence
    assert site.queue.locked_by is None


def assert_while_drained(site, *events):
    """Require that just this happened to each machine, after its gate and eviction and before its release."""
    for node in NODES:
        assert site.events_of(node) == ["gated", "evicted", *events, "open"]


def most_down_at_once(site):
    return max(accumulate({"gated": 1, "open": -1}.get(kind, 0) for _, kind in site.events))


@pytest.fixture(scope="module")
def after_setup(acme):
    site = Site(len(NODES), max_down=2)
    assert site.play("node_setup", OLD).verdicts == everywhere("verified")
    start_jobs(site)
    return pickle.dumps(site)


@pytest.fixture
def site(after_setup):
    """Give a site that node_setup.yml has brought to the old stack, with a job on each node."""
    return pickle.loads(after_setup)


def test_the_declaration_finds_the_cards_on_the_bus(acme, tmp_path):
    sysfs.add_function(tmp_path, "0000:11:00.0", "ac3e:0001", "1200")
    (card,) = pci.discover({"acme": Acme().reader_arguments(None)["models"]}, tmp_path)["accelerators"]
    assert (card["vendor"], card["model"]) == ("acme", "Anvil")


def test_a_second_setup_changes_nothing(site):
    assert_serves(site, OLD)
    before = [machine.fingerprint() for machine in site.machines.values()]
    assert site.play("node_setup", OLD).verdicts == everywhere("ok")
    assert site.events == []
    assert [machine.fingerprint() for machine in site.machines.values()] == before


def test_an_upgrade_and_its_rollback_drain_each_node_first(site):
    assert site.play("rolling_upgrade", NEW).verdicts == everywhere("verified")
    assert_serves(site, NEW)
    assert_while_drained(site, "packages", "reboot", "booted")
    assert most_down_at_once(site) == 2  # the queue's limit; accel_max_unavailable is 1

    start_jobs(site)
    assert site.play("rollback", NEW).verdicts == everywhere("verified")
    assert_serves(site, OLD)
    assert_while_drained(site, "packages", "reboot", "booted", "packages")  # the new kernel goes last


def test_a_worker_that_is_down_counts_against_the_budget(site):
    site.queue.workers["other"] = Worker(state="quarantined")
    assert site.play("rolling_upgrade", NEW).verdicts == everywhere("verified")
    assert most_down_at_once(site) == 1


def test_the_audit_finds_drift_and_the_vendors_fault(site):
    assert site.play("audit", OLD).verdicts == everywhere("clean")

    assert "acme 1.0 is installed instead of 2.0" in site.play("audit", OLD | {"acme_version": "2.0"}).output

    site.machines["n2"].devices.set_self_test("cracked")
    outcome = site.play("audit", OLD)
    assert outcome.reasons == {"n1": "", "n2": "health", "n3": ""}
    assert "self_test: cracked" in outcome.output
    assert site.events == []


def test_a_failing_check_quarantines_the_node_until_a_reset_mends_it(site):
    site.machines["n2"].devices.set_self_test("cracked")
    assert site.play("node_setup", OLD).verdicts == {"n1": "ok", "n2": "FAILED", "n3": "ok"}
    worker = site.queue.workers["n2"]
    assert (worker.state, worker.evidence) == ("quarantined", "")
    assert "self_test: 0000:11:00.0: cracked" in worker.reason

    assert site.play("recover", OLD).verdicts["n2"] == "verified"
    assert site.events_of("n2") == ["evicted", "reset", "open"]
    assert_serves(site, OLD)


def test_a_job_that_cannot_be_evicted_stops_the_change(site):
    site.queue.pinned_jobs.add("job-n1")
    outcome = site.play("rolling_upgrade", NEW)
    assert outcome.verdicts == {"n1": "REFUSED", "n2": "NOT STARTED", "n3": "NOT STARTED"}
    assert "cannot requeue job-n1" in outcome.reasons["n1"]
    assert site.events == [("n1", "gated"), ("n1", "open")]
    assert_serves(site, OLD)


def test_another_runs_lock_stops_the_change(site):
    site.queue.locked_by = Holder("other", "a colleague")
    outcome = site.play("rolling_upgrade", NEW)
    assert outcome.verdicts == everywhere("REFUSED")
    assert "locked by a colleague" in outcome.reasons["n1"]
    assert site.events == []
