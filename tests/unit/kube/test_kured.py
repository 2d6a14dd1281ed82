"""kured's lock, in the forms of kubereboot/kured@51220cc pkg/daemonsetlock/daemonsetlock.go. All are synthetic."""

import json
from datetime import datetime, timedelta, timezone

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core.clock import SYSTEM
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Change, Disruption
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import HostPlan, Plan
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import store, wave_gate
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import Verdict
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.lease import Lease
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import obstacles

from tests.unit.controllers import run_of
from tests.unit.flow.test_gates import entry
from tests.unit.observations import OLD

LOCK = "weave.works/kured-node-lock"
MANUAL = {"nodeID": "manual"}
RESTART = Plan(HostPlan(OLD, changes=(Change("kernel", "change", Disruption.RESTART),)))


def taken(node, minutes_ago=0, ttl_minutes=0):
    created = datetime.now(timezone.utc) - timedelta(minutes=minutes_ago)
    return {"nodeID": node, "created": created.strftime("%Y-%m-%dT%H:%M:%S.%f123Z"), "TTL": ttl_minutes * 60 * 10**9}


class Cluster:
    clock = SYSTEM

    def __init__(self, lock, key=LOCK, **container):
        annotations = {} if lock is None else {key: lock if isinstance(lock, str) else json.dumps(lock)}
        self.kured = {
            "metadata": {"namespace": "k", "name": "kured", "annotations": annotations},
            "spec": {"template": {"spec": {"containers": [{"command": ["/usr/bin/kured"], **container}]}}},
        }

    def items(self, path):
        return [self.kured] if path.endswith("daemonsets") else []

    def get(self, path):
        return {"kind": "Node"} if path == "/api/v1/nodes/gpu2" else None


def planned(cluster):
    host = entry("a", RESTART)
    obstacles.review([host.state], cluster)
    return host


@pytest.fixture
def open_wave(tmp_path, monkeypatch):
    """Give a function that opens the one wave of a run that holds the cluster's lock, and returns its host."""
    monkeypatch.setattr(store, "directory", lambda: tmp_path)
    for method in ("require_free", "acquire", "keep"):
        monkeypatch.setattr(Lease, method, lambda *_: None)

    def opened(cluster):
        host = entry("a", RESTART)
        run = run_of([host], cluster, waves=(("a",),))
        scheduler = run.scheduler_of(host.state)
        scheduler.begin([host.state], run.holder)
        scheduler.lock([host.state])
        store.save(host)
        wave_gate.open_wave(run, ["a"], SYSTEM)
        return store.load("a")

    return opened


@pytest.mark.parametrize(
    ("cluster", "asks_for_a_pause"),
    [
        (Cluster(MANUAL), False),
        (Cluster(taken("deleted-node")), False),
        (Cluster(None), True),
        (Cluster(taken("gpu2", minutes_ago=31, ttl_minutes=30)), True),
        (Cluster({"maxOwners": 2, "locks": []}, args=["--concurrency=2"]), True),
        # Where several nodes may reboot at once, kured reads only the list, and a place that is free will do.
        (Cluster(MANUAL, args=["--concurrency", "2"]), True),
        (Cluster({"locks": [MANUAL]}, env=[{"name": "KURED_CONCURRENCY", "value": "2"}]), True),
        (Cluster({"locks": [MANUAL, MANUAL]}, args=["--concurrency=2"]), False),
    ],
)
def test_a_lock_that_is_no_reboot_lets_the_run_go_on(open_wave, cluster, asks_for_a_pause):
    host = planned(cluster)
    assert host.verdict is None
    assert any("kured" in note for note in host.notes) is asks_for_a_pause
    assert open_wave(cluster).verdict is None


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        (Cluster(taken("gpu2", minutes_ago=600)), "reboots gpu2"),
        (Cluster(taken("gpu2", minutes_ago=29, ttl_minutes=90)), "reboots gpu2"),
        (Cluster({"maxOwners": 2, "locks": [MANUAL, taken("gpu2")]}, args=["--concurrency=2"]), "reboots gpu2"),
        (Cluster(taken("gpu2"), "example.com/lock", args=["--lock-annotation=example.com/lock"]), "reboots gpu2"),
        (Cluster("{nodeID:manual}"), "cannot be read"),
        (Cluster(["gpu2"]), "cannot be read"),
    ],
)
def test_a_reboot_in_progress_stops_the_plan_and_each_wave(open_wave, cluster, message):
    assert planned(cluster).verdict is Verdict.REFUSED
    host = open_wave(cluster)
    assert host.verdict is Verdict.NOT_STARTED
    assert message in host.reason
