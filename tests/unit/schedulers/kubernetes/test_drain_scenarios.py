"""What a drain waits for, refuses and reports, in every playbook that drains, on the simulation."""

import json
import re

import pytest

from tests.simulation.history import Fault, Fleet, Run
from tests.simulation.node import PROFILES

ONE, TWO = Fleet(("amd",), upgraded=True), Fleet(("amd", "amd"), budget=2)
GPU = "amd.com/gpu"
ANY_TAINT = [{"operator": "Exists"}]
MARKS = [{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}, {"karpenter.sh/do-not-disrupt": "true"}]
PLAYBOOKS = ["node_setup", "rolling_upgrade", "rollback", "recover", "burn_in", "uninstall"]
RESTART = Run("rolling_upgrade", target=1, handler="extra")  # of containerd, on the upgraded fleet


def draining(world, playbook, *faults):
    """Give a run of this playbook that has to drain n1."""
    if playbook == "recover":
        world.machines["n1"].lose_device(until_reboot=True)
    return Run(playbook, target=1, handler="extra", pause=30, faults=faults)


def evicted(world):
    return [text.split()[2] for _, text in world.log if text.split()[1:2] == ["evict"]]


def in_service(world):
    return not world.cluster.node("n1")["spec"].get("unschedulable")


def deny(world, word):
    answer = world.cluster.request

    def request(method, path, *rest, **options):
        denied = json.dumps({"message": f'User "ops" cannot list resource "{word}"'}).encode()
        return (403, denied) if word in path and "kube-system" not in path else answer(method, path, *rest, **options)

    world.cluster.request = request


def report_from_the_host(world, since=0, **found):
    """Have n1 report this activity beside its own, from that many seconds on."""
    machine, start = world.machines["n1"], world.timeline.now
    own = machine.activity
    machine.activity = lambda: own() | (found if world.timeline.now >= start + since else {})


@pytest.mark.parametrize("playbook", PLAYBOOKS)
def test_a_job_without_a_retry_is_left_to_finish(simulate, playbook):
    world = simulate(ONE)
    world.cluster.deploy("train", kind="Job", node="n1", backoff_limit=0, seconds=2000)
    world.timeline.advance(10)
    outcome = world.run(draining(world, playbook))
    assert outcome.status == 0
    assert [name.rpartition("-")[0][:5] for name in evicted(world)] == ["serve"]
    assert re.search(r"waits for \S+/train-\S+ \(its Job has no retry left\)", outcome.output)
    assert len(re.findall(r"waiting for \S+/train-.* until \d{4}-\d\d-\d\d \d\d:\d\d UTC", outcome.output)) > 2000 / 180


def test_a_job_that_arrives_after_the_plan_is_left_to_finish(simulate):
    world = simulate(ONE)
    answer, due = world.cluster.request, ["train"]

    def request(method, path, *rest, **options):
        if due and (method, path) == ("PATCH", "/api/v1/nodes/n1"):  # the cordon, after the last look at the pods
            world.cluster.deploy(due.pop(), kind="Job", node="n1", backoff_limit=0, seconds=400)
            world.timeline.advance(5)
        return answer(method, path, *rest, **options)

    world.cluster.request = request
    outcome = world.run(draining(world, "rolling_upgrade"))
    assert (outcome.status, world.cluster.failed_jobs) == (0, [])
    assert "waiting for" in outcome.output


def test_a_job_with_a_retry_is_evicted_at_once(simulate):
    world = simulate(ONE)
    world.cluster.deploy("train", kind="Job", node="n1", backoff_limit=1, seconds=10**6)
    assert world.run(draining(world, "rolling_upgrade")).status == 0
    assert any(name.startswith("train") for name in evicted(world))


def test_two_drains_do_not_spend_one_retry_twice(simulate):
    world = simulate(TWO)
    world.cluster.deploy(
        "train", kind="Job", replicas=2, resource=GPU, count=PROFILES["amd"].devices - 1, backoff_limit=1, seconds=3000
    )
    outcome = world.run(Run("rolling_upgrade", handler="extra", pause=30))
    assert (outcome.status, world.cluster.failed_jobs) == (0, [])
    assert "may have to wait for" in outcome.output


@pytest.mark.parametrize("mark", MARKS)
def test_a_marked_job_is_left_to_finish(simulate, mark):
    world = simulate(ONE)
    world.cluster.deploy("train", kind="Job", node="n1", annotations=mark, seconds=600)
    assert world.run(draining(world, "rolling_upgrade")).status == 0
    assert not any(name.startswith("train") for name in evicted(world))


def test_without_the_right_to_read_jobs_they_are_waited_for_and_it_is_named(simulate):
    world = simulate(ONE)
    world.cluster.deploy("train", kind="Job", node="n1", seconds=600)
    deny(world, "jobs")
    outcome = world.run(draining(world, "rolling_upgrade"))
    assert outcome.status == 0
    assert "may not list jobs" in outcome.output
    assert not any(name.startswith("train") for name in evicted(world))


def test_a_wait_that_runs_out_costs_nothing(simulate):
    world = simulate(ONE)
    world.cluster.deploy("train", kind="Job", node="n1", backoff_limit=0, seconds=5000)
    outcome = world.run(draining(world, "rolling_upgrade"), accel_drain_wait_timeout=300)
    assert (outcome.verdicts, evicted(world), in_service(world)) == ({"n1": "REFUSED"}, [], True)
    assert "accel_drain_wait_timeout" in outcome.reasons["n1"]


@pytest.mark.parametrize("playbook", PLAYBOOKS)
def test_a_marked_pod_that_never_finishes_needs_consent(simulate, playbook):
    world = simulate(ONE)
    world.cluster.deploy("notebook", node="n1", annotations=MARKS[0])
    run = draining(world, playbook)
    for check in (True, False):
        outcome = world.run(run, check=check)
        assert (outcome.verdicts, evicted(world), in_service(world)) == ({"n1": "REFUSED"}, [], True)
        assert re.search("notebook-.*accel_drain_force", outcome.reasons["n1"])
    assert world.run(run, accel_drain_force=True).status == 0


@pytest.mark.parametrize("playbook", PLAYBOOKS)
def test_a_pod_that_is_sure_to_come_back_is_refused_at_the_plan(simulate, playbook):
    world = simulate(ONE)
    world.cluster.deploy("tol", node="n1", tolerations=ANY_TAINT)
    outcome = world.run(draining(world, playbook), check=True)
    assert outcome.verdicts == {"n1": "REFUSED"}
    assert re.search("tol-.*tolerations", outcome.reasons["n1"])


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_pod_that_comes_back_stops_the_drain_before_it_costs_another(simulate, kind):
    world = simulate(ONE)
    world.cluster.deploy("tol", kind=kind, tolerations=ANY_TAINT)
    outcome = world.run(draining(world, "rolling_upgrade"))
    (lost,) = evicted(world)
    assert (outcome.verdicts, in_service(world)) == ({"n1": "INTERRUPTED"}, True)
    assert "drain" in outcome.changed["n1"]
    assert lost.startswith("tol")
    assert "tolerates the cordon" in outcome.reasons["n1"]


def test_a_pod_that_tolerates_the_cordon_and_goes_elsewhere_is_no_obstacle(simulate):
    world = simulate(TWO)
    world.cluster.deploy("tol", resource=GPU, count=PROFILES["amd"].devices - 1, tolerations=ANY_TAINT)
    world.timeline.advance(30)
    place = next(place for place, name in enumerate(world.machines) if len(world.cluster.workloads(name)) == 2)
    assert world.run(Run("rolling_upgrade", handler="extra", limit=place)).status == 0
    assert [name.split("-")[0] for name in evicted(world)] == ["tol", "serve"]


def with_a_budget(world):
    world.cluster.deploy("web", replicas=2, node="n1")
    world.cluster.budget("web", 1)


@pytest.mark.parametrize("playbook", PLAYBOOKS)
def test_a_drain_that_times_out_says_what_it_cost(simulate, playbook):
    world = simulate(ONE)
    with_a_budget(world)
    outcome = world.run(draining(world, playbook), accel_drain_timeout=40)
    assert outcome.verdicts == {"n1": "INTERRUPTED"}
    assert playbook == "uninstall" or "drain" in outcome.changed["n1"]
    assert sorted(re.findall(r"/([^\s,]+)", re.findall("evicted (.*)", outcome.output)[-1])) == sorted(evicted(world))
    assert len(evicted(world)) == 2
    assert in_service(world) is (playbook != "recover")


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("kind", ["API errors", "lost SSH", "foreign uncordon"])
def test_a_drain_that_is_cut_short_says_what_it_cost(simulate, kind, after):
    world = simulate(ONE)
    world.cluster.deploy("web", node="n1")
    fault = Fault(kind, "drain", on="eviction", call=int(not after), after=after, size=2)
    outcome = world.run(draining(world, "rolling_upgrade", fault))
    assert outcome.verdicts == {"n1": "INTERRUPTED"}
    assert "drain" in outcome.changed["n1"]
    assert evicted(world)
    assert all(name in re.findall("n1: .*?evicted (.*)", outcome.output, re.DOTALL)[-1] for name in evicted(world))


def test_the_plan_lists_the_evictions_and_a_budget_that_allows_only_some(simulate):
    world = simulate(ONE)
    with_a_budget(world)
    output = world.run(draining(world, "rolling_upgrade"), check=True).output
    assert re.search(r"PodDisruptionBudget \S+/web would block the eviction of all but 1 of", output)
    assert len(re.findall("evicts (.*)", output)[0].split(", ")) == 3


def with_an_exporter(world, selector=None):
    """Start another owner's DaemonSet that opens the devices and asks for none."""
    label = {"site.example/exporter": "on"}
    world.cluster.store.patch(world.cluster.node("n1"), {"metadata": {"labels": {"exporter": "on"}}})
    spec = {"nodeSelector": selector or {"exporter": "on"}, "containers": [{"name": "c", "image": "exporter"}]}
    body = {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": "their-exporter"},
        "spec": {"selector": {"matchLabels": label}, "template": {"metadata": {"labels": label}, "spec": spec}},
    }
    assert world.cluster.request("POST", "/apis/apps/v1/namespaces/default/daemonsets", body)[0] == 201
    world.timeline.advance(30)
    machine = world.machines["n1"]
    own = machine.holders
    machine.holders = lambda: [
        *own(),
        *(p["metadata"] for p in world.cluster.store.pods_on("n1") if p["metadata"]["name"].startswith("their-")),
    ]


@pytest.mark.parametrize("playbook", PLAYBOOKS)
def test_a_daemon_set_with_an_open_device_is_named_before_any_eviction(simulate, playbook):
    world = simulate(ONE)
    with_an_exporter(world)
    run = draining(world, playbook)
    outcome = world.run(run, check=playbook != "recover")  # which gates a faulty node all the same
    assert (outcome.verdicts, evicted(world)) == ({"n1": "REFUSED"}, [])
    assert re.search("default/their-exporter-.*DaemonSet their-exporter by listing exporter in", outcome.reasons["n1"])
    assert world.run(run, accel_drain_pause_labels=["exporter"]).status == 0


def test_a_daemon_set_that_selects_verified_nodes_leaves_with_the_gate(simulate):
    world = simulate(ONE)
    with_an_exporter(world, {"accel.nodes/verified": "true"})
    assert len(world.machines["n1"].holders()) == 2
    assert world.run(RESTART).verdicts == {"n1": "verified"}


def test_a_young_process_of_the_host_is_found_before_any_eviction(simulate):
    world = simulate(ONE)
    report_from_the_host(world, holders=[{"pid": 7, "name": "python", "pod": "", "age": 1}])
    assert world.run(RESTART, check=True).status == 0
    outcome = world.run(RESTART)
    assert (outcome.verdicts, evicted(world), in_service(world)) == ({"n1": "REFUSED"}, [], True)
    assert "python (pid 7)" in outcome.reasons["n1"]


def slurm(state, *jobs):
    return {"states": {"gpu1": state}, "jobs": list(jobs), "error": "", "pods": []}


@pytest.mark.parametrize("playbook", PLAYBOOKS)
def test_a_slurm_node_is_disrupted_only_when_it_is_drained(simulate, playbook):
    world = simulate(ONE)
    run = draining(world, playbook)
    report_from_the_host(world, slurm=slurm("MIXED+DRAIN", "12"))
    outcome = world.run(run, check=True)
    assert outcome.verdicts == {"n1": "REFUSED"}
    assert "scontrol update nodename=gpu1 state=drain" in outcome.reasons["n1"]
    report_from_the_host(world, slurm=slurm("IDLE+DRAIN"))
    assert world.run(run).status == 0


def test_a_node_that_slurm_has_resumed_is_not_rebooted(simulate):
    world = simulate(ONE)
    machine, boot = world.machines["n1"], world.machines["n1"].boot_id
    own = machine.activity
    installed = lambda: any("packages" in text for _, text in world.log)  # noqa: E731
    machine.activity = lambda: own() | {"slurm": slurm("IDLE" if installed() else "IDLE+DRAIN")}
    outcome = world.run(Run("rolling_upgrade", target=3))
    assert (outcome.verdicts, machine.boot_id) == ({"n1": "INTERRUPTED"}, boot)
    assert "Slurm shows gpu1 as IDLE" in outcome.reasons["n1"]


@pytest.mark.parametrize("queued", [False, True])
def test_a_name_that_goes_away_is_refused_while_a_workload_asks_for_it(simulate, queued):
    world = simulate(Fleet(("nvidia",)))
    if queued:
        world.cluster.remove("serve-n1")
        world.cluster.deploy("serve-big", resource="nvidia.com/gpu", count=64)
    sliced = {"nvidia_mig_layout": {"all": {"1g.10gb": 7}}, "device_plugins_nvidia_mig_strategy": "mixed"}
    run = Run("rolling_upgrade", pause=60)
    outcome = world.run(run, check=True, **sliced)
    assert outcome.verdicts == {"n1": "REFUSED"}
    assert re.search("serve-.* asks for nvidia.com/gpu.*nvidia.com/mig-1g.10gb", outcome.reasons["n1"])
    outcome = world.run(run, check=True, **sliced, accel_drain_force=True)
    assert outcome.status == 0
    assert "nvidia.com/gpu goes away" in outcome.output
    assert world.run(run, check=True, **sliced | {"device_plugins_nvidia_mig_strategy": "single"}).status == 0


def test_a_workload_that_arrives_after_the_plan_keeps_its_resource_name(simulate):
    world = simulate(Fleet(("nvidia",)))
    world.cluster.remove("serve-n1")
    world.timeline.advance(60)
    answer, due = world.cluster.request, ["late"]

    def request(method, path, *rest, **options):
        if due and path.endswith("/poddisruptionbudgets"):  # the plan has listed the pods by then
            world.cluster.deploy(due.pop(), node="n1", resource="nvidia.com/gpu")
            world.timeline.advance(5)
        return answer(method, path, *rest, **options)

    world.cluster.request = request
    sliced = {"nvidia_mig_layout": {"all": {"1g.10gb": 7}}, "device_plugins_nvidia_mig_strategy": "mixed"}
    outcome = world.run(Run("rolling_upgrade"), **sliced)
    assert (outcome.verdicts, evicted(world), in_service(world)) == ({"n1": "REFUSED"}, [], True)
    assert "Wave 1 of 1" in outcome.output
    assert re.search("late-.* asks for nvidia.com/gpu", outcome.reasons["n1"])
