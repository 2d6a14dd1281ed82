"""The cluster's lock, through the real client's code against the simulation's API server."""

import email.utils
import json
import os
from types import SimpleNamespace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._state import lock
from ansible_collections.accel.nodes.plugins.plugin_utils._core.errors import LockLost
from ansible_collections.accel.nodes.plugins.plugin_utils._core.holder import Holder, this_machine
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.api import Api
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.lease import Lease
from kubernetes.client import ApiException

from tests.simulation.clock import SimulatedClock
from tests.simulation.cluster import Cluster
from tests.simulation.cluster.admission import create
from tests.simulation.timeline import Timeline

ANN, BOB = Holder("run-a", "ann@one", "elsewhere", 1), Holder("run-b", "bob@two", "elsewhere", 2)
LEASES = "/apis/coordination.k8s.io/v1/namespaces/{}/leases"
NAMESPACES = pytest.mark.parametrize("namespace", ["kube-system", "default"])


class Client(Api):
    """A controller with the rights that 0.2.0 documents, unless it is an administrator."""

    def __init__(self, world, namespace, skew, admin):
        self.world, self.namespace, self.admin = world, namespace, admin
        super().__init__(None, 0, SimulatedClock(world.timeline))
        self.clock.skew = skew

    def _log_in(self):
        self._client = SimpleNamespace(request=self._exchange)

    def _exchange(self, method, path, body, *, serialize, **options):
        status, data = 403, b'{"message": "User cannot get resource leases"}'
        if self.admin or "/leases" not in path or path.startswith(LEASES.format(self.namespace)):
            status, data = self.world.cluster.request(method, path, body, **options)
        self.world.after_request()
        if status >= 400:
            error = ApiException(status=status)
            error.body = data
            raise error
        return SimpleNamespace(
            data=data, headers={"Date": email.utils.formatdate(self.world.timeline.now, usegmt=True)}
        )


class World:
    def __init__(self):
        self.timeline = Timeline()
        self.cluster = Cluster(self.timeline, lambda *_, **__: None)
        self.countdown, self.meanwhile = -1, None
        for name in ("n1", "n2"):
            self.register(name)

    def register(self, name):
        create(self.cluster.store, {"kind": "Node", "metadata": {"name": name}, "spec": {}})

    def after_request(self):
        self.countdown -= 1
        if self.countdown == 0:
            self.meanwhile()

    def lease(self, holder, namespace="kube-system", skew=0, admin=False):
        return Lease(Client(self, namespace, skew, admin), namespace, holder)

    def wait(self, seconds):
        self.timeline.now += seconds

    def store(self, details, spec):
        """Store a Lease as another release does."""
        metadata = {"name": "accel-nodes", "annotations": {"accel.nodes/holder": details}}
        assert (
            self.cluster.request("POST", LEASES.format("kube-system"), {"metadata": metadata, "spec": spec})[0] == 201
        )

    def traces(self):
        nodes = [node["metadata"] for node in self.cluster.store.all("nodes")]
        keys = [key for node in nodes for part in ("labels", "annotations") for key in node.get(part) or ()]
        return [*keys, *self.cluster.store.all("leases")]


@pytest.fixture
def world():
    return World()


@NAMESPACES
@pytest.mark.parametrize("takeover", [None, "run-c"])
def test_a_second_run_is_refused_with_the_holders_name(world, namespace, takeover):
    world.lease(ANN).acquire(None)
    for step in (Lease.require_free, Lease.acquire):
        with pytest.raises(LockLost, match=r"locked by ann@one.*accel_lock_takeover=run-a"):
            step(world.lease(BOB, namespace), takeover)
    world.lease(ANN).keep()
    world.lease(ANN).release()
    assert world.traces() == []


@NAMESPACES
def test_a_takeover_fences_the_old_holder(world, namespace):
    world.lease(ANN).acquire(None, "n1")
    world.lease(BOB, namespace).acquire("run-a", "n2")
    with pytest.raises(LockLost, match="bob@two"):
        world.lease(ANN).keep()
    world.lease(BOB, namespace).keep()
    world.lease(BOB, namespace).release()
    with pytest.raises(LockLost, match="gone"):
        world.lease(ANN).keep()
    world.lease(ANN).release()
    assert world.traces() == []


@NAMESPACES
@pytest.mark.parametrize(("hers", "his"), [(0, 0), (-360, 0), (0, 600), (7200, 0), (0, -7200)])
def test_a_lock_lasts_five_minutes_from_its_renewal_whatever_the_controllers_clocks_say(world, namespace, hers, his):
    ann, bob = world.lease(ANN, skew=hers), world.lease(BOB, namespace, skew=his)
    ann.acquire(None)
    for _ in range(3):
        ann.keep()
        world.wait(290)
        with pytest.raises(LockLost, match="ann@one"):
            bob.acquire(None)
    world.wait(20)
    bob.acquire(None)
    with pytest.raises(LockLost, match="bob@two"):
        ann.keep()


def succeeds(step):
    try:
        step()
    except LockLost:
        return False
    return True


@NAMESPACES
@pytest.mark.parametrize("node", ["n1", "n2"])
@pytest.mark.parametrize("renewing", [False, True])
def test_of_two_runs_exactly_one_goes_on_wherever_the_second_cuts_in(namespace, node, renewing):
    for moment in range(1, 10):
        world = World()
        ann, bob = world.lease(ANN), world.lease(BOB, namespace)
        if renewing:
            ann.acquire(None, "n1")
            world.wait(400)
        won = []
        world.countdown = moment
        world.meanwhile = lambda won=won, bob=bob: won.append(succeeds(lambda: bob.acquire(None, node)))
        first = succeeds(ann.keep if renewing else lambda ann=ann: ann.acquire(None, "n1"))
        assert [first, any(won)].count(True) == 1, moment
        assert (succeeds(ann.keep), succeeds(bob.keep)) == (first, any(won)), moment


@pytest.mark.parametrize("returns", [False, True])
def test_the_lock_outlives_the_node_that_carries_its_mark(world, returns):
    world.lease(ANN).acquire(None, "n1")
    world.cluster.delete_node("n1")
    if returns:
        world.register("n1")
    world.lease(ANN).keep()
    assert not succeeds(lambda: world.lease(BOB, "default").acquire(None))


@pytest.mark.parametrize(("namespace", "admin"), [("kube-system", False), ("default", True)])
@pytest.mark.parametrize("renewed", ["2001-01-01T00:00:00.000000Z", "2099-01-01T00:00:00.000000Z"])
def test_a_lease_of_0_2_0_counts_from_when_the_server_stored_it(world, namespace, admin, renewed):
    details = {"format": 1, "id": "run-a", "name": "ann@one", "machine": "elsewhere", "pid": 1}
    world.store(json.dumps(details), {"holderIdentity": "run-a", "leaseDurationSeconds": 300, "renewTime": renewed})
    with pytest.raises(LockLost, match="ann@one"):
        world.lease(BOB, namespace, admin=admin).acquire(None)
    world.wait(301)
    world.lease(BOB, namespace, admin=admin).acquire(None)


@pytest.mark.parametrize(
    "details",
    [
        '{"format": 2, "id": "abc", "who": "x"}',
        '{"format": 1, "id": "abc"',
        '{"format": 1, "id": "abc", "name": "x", "machine": "m", "pid": "1"}',
        "[]",
    ],
)
def test_a_lease_that_cannot_be_read_is_honoured_until_it_expires(world, details):
    world.store(details, {"holderIdentity": "abc", "renewTime": "2026-01-01T00:00:00.000000Z"})
    with pytest.raises(LockLost, match=r"the run abc, whose record .* cannot read.*accel_lock_takeover=abc"):
        world.lease(BOB).acquire(None)
    world.wait(301)
    world.lease(BOB).acquire(None)


def test_a_lease_without_a_holder_is_free(world):
    world.store("", {})
    world.lease(BOB).acquire(None)
    world.lease(BOB).keep()


@pytest.mark.parametrize("text", ["{", '{"holder": {"id": "a"}, "at": 1}'])
def test_a_damaged_lock_on_a_node_is_named(tmp_path, monkeypatch, text):
    monkeypatch.setattr(lock, "_HOLDER", tmp_path / "holder.json")
    lock._HOLDER.write_text(text)
    with pytest.raises(Refusal, match=r"holder\.json is damaged"):
        lock.observe()


def test_only_a_run_on_this_machine_is_known_to_be_dead():
    beyond_pid_max = 2**22 + 1
    assert Holder("a", "a", this_machine(), beyond_pid_max).dead
    assert not Holder("a", "a", this_machine(), os.getpid()).dead
    assert not Holder("a", "a", "elsewhere", beyond_pid_max).dead
