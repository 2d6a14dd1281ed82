"""What a node finds running on it, and what the plan makes of that. /proc and Slurm's answers are synthetic."""

import os
from pathlib import Path

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._system import activity, slurm
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.pods import Pod
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import occupants
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.occupants import lasting_holders, refuse_unmanaged

from tests.unit.observations import bare, settings, situation

UID = "0a1b2c3d-1111-2222-3333-444455556666"
IDLE = {"joined": False, "containers": 0, "control_plane": False, "holders": [], "slurm": None}
NODE = "NodeName={} CPUAlloc=0 NodeHostName={} OS=Linux 6.8 #1 SMP State={} Reason=was State=IDLE+DRAIN [root@now]\n"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Give a function that adds a process to /proc."""
    monkeypatch.setattr(activity, "_PROC", tmp_path)

    def add(pid, name, *words, cgroup="0::/system.slice/x.service", uid=0, exe=None, opens=None):
        directory = tmp_path / str(pid)
        (directory / "fd").mkdir(parents=True)
        files = {"comm": name, "cmdline": "\0".join(words), "cgroup": cgroup, "status": f"Uid:\t{uid}\t{uid}\t0\t0\n"}
        for file, text in (files | {"stat": f"{pid} (a) b) S" + " 0" * 40}).items():
            (directory / file).write_text(text)
        for link, target in {"root": "/", "exe": exe or f"/nowhere/sbin/{name}", "fd/3": opens or os.devnull}.items():
            (directory / link).symlink_to(target)

    return add


@pytest.fixture
def tools(monkeypatch):
    """Give the answers of Slurm's tools, by their first words, and the commands that were run."""
    answers = {"show aliases": "a1\n", "--all --oneliner": NODE.format("a1", "gpu1", "MIXED"), "--all --noheader": ""}
    commands = []

    def check(argv, timeout):
        commands.append(" ".join(argv))
        if (answer := next(text for words, text in answers.items() if words in commands[-1])) is None:
            raise Refusal("Unable to contact slurm controller", "", "")
        return answer

    monkeypatch.setattr(slurm, "check", check)
    monkeypatch.setattr(slurm.socket, "gethostname", lambda: "gpu1.example")
    return answers, commands


@pytest.mark.parametrize(
    ("cgroup", "pod"),
    [
        (f"11:devices:/kubepods/burstable/pod{UID}/abc", UID),
        (f"0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{UID.replace('-', '_')}.slice/x", UID),
        (f"0::/kubepods.slice/kubepods-pod{'f' * 32}.slice/x.scope", "f" * 32),
        (f"0::/kubepods/pod{UID}/abc/kubepods/pod{'f' * 32}/def", UID),
        ("0::/user.slice/podman-1.scope", ""),
    ],
)
def test_a_holder_is_traced_to_its_pod(start, cgroup, pod):
    start(7, "exporter", cgroup=cgroup, opens="/dev/nvidia0")
    start(8, "sshd")
    (holder,) = activity.observe()["holders"]
    assert (holder["pid"], holder["name"], holder["pod"], holder["age"] > 0) == (7, "exporter", pod, True)


@pytest.mark.parametrize(
    ("opens", "holds"),
    [
        *((f"/dev/{name}", True) for name in ("kfd", "nvidia0", "nvidia15", "davinci0", "davinci_manager")),
        *((f"/dev/{name}", False) for name in ("nvidiactl", "nvidia0x", "dri/renderD128", "infiniband/uverbs0")),
        ("/tmp/dev/kfd", False),
    ],
)
def test_a_compute_device_of_any_vendor_has_holders(start, opens, holds):
    start(7, "job", opens=opens)
    assert bool(activity.observe()["holders"]) == holds


def test_only_holders_that_a_drain_would_not_end_count_at_the_plan():
    static = Pod("kube-system", "static", uid="mirror", static_uid="hash", owner="Node")
    found = [{"name": "job", "pod": pod, "age": age} for pod, age in [("hash", 1), ("workload", 99), ("", 99), ("", 1)]]
    lasting = lasting_holders(situation(bare(activity__holders=found)))
    assert occupants.surviving(lasting, [static]) == [found[0], found[2]]


def test_a_label_is_proposed_only_if_it_pauses_nothing_else():
    def daemon(name, *keys):
        return Pod("operator", name, uid=name, owner="DaemonSet", node_selector=dict.fromkeys(keys, "true"))

    running = [
        daemon("exporter", "a/gpu", "accel.nodes/pool", "b/exporter", "kubernetes.io/os"),
        daemon("cni", "a/gpu"),
    ]
    observed = bare(activity__holders=[{"pid": 7, "name": "exporter", "pod": "exporter", "age": 99}])
    assert occupants.labels_to_pause(settings(), observed, running) == ["b/exporter"]


def test_slurm_is_not_asked_where_it_does_not_run(start, tools):
    start(7, "slurmstepd", "/usr/sbin/slurmstepd", "infinity")
    assert (activity.observe()["slurm"], tools[1]) == (None, [])


@pytest.mark.parametrize("name", ["slurmd", "slurmd-wlm"])
def test_a_host_with_slurmd_reports_its_state_and_jobs(start, tools, name):
    start(7, name, name, "-D")
    tools[0]["--all --noheader"] = "12\n13\n"
    assert activity.observe()["slurm"] == {"states": {"a1": "MIXED"}, "jobs": ["12", "13"], "error": "", "pods": []}


def test_a_job_is_found_after_its_daemon_has_stopped(start):
    start(7, "slurmstepd", "slurmstepd: [12.batch]")
    assert activity.observe()["slurm"]["jobs"] == ["12"]


def test_a_dynamic_node_is_found_by_its_host_name(start, tools):
    start(7, "slurmd", "slurmd", "-Z")
    nodes = NODE.format("d1", "gpu1", "IDLE") + NODE.format("d2", "gpu2", "IDLE+DRAIN")
    tools[0].update({"show aliases": "", "--all --oneliner": nodes})
    assert activity.observe()["slurm"]["states"] == {"d1": "IDLE"}


@pytest.mark.parametrize("answer", [None, "No nodes in the system\n"])
def test_no_answer_is_an_error(start, tools, answer):
    start(7, "slurmd", "slurmd")
    tools[0]["--all --oneliner"] = answer
    assert activity.observe()["slurm"]["error"]


@pytest.mark.parametrize(("uid", "trusted"), [(0, True), (1000, False)])
def test_only_roots_daemon_chooses_the_tools_and_their_configuration(start, tools, tmp_path, uid, trusted):
    tool = tmp_path / "slurm/bin/scontrol"
    tool.parent.mkdir(parents=True)
    tool.touch()
    start(7, "slurmd", "slurmd", "-Dsf", "/x.conf", "-Na9", uid=uid, exe=tmp_path / "slurm/sbin/slurmd")
    activity.observe()
    own = f"env SLURM_CONF=/x.conf {tool} --all --oneliner show node a9"
    assert tools[1][0] == (own if trusted else "env scontrol show aliases")


def test_a_daemon_in_a_pod_counts_only_if_the_pod_stays():
    found = IDLE | {"slurm": slurm.observe({Path("/nowhere"): ("slurmd", UID)})}
    occupants.refuse(found, [], [])
    with pytest.raises(Refusal, match="slurmd runs in hpc/worker"):
        occupants.refuse(found, [], [Pod("hpc", "worker", uid=UID, owner="DaemonSet")])


def judge(state="IDLE+DRAIN", jobs=(), error="", *, in_cluster=False):
    found = {"states": {"a1": state}, "jobs": list(jobs), "error": error, "pods": []}
    if in_cluster:
        occupants.refuse(IDLE | {"slurm": found}, [], [])
    else:
        refuse_unmanaged(IDLE | {"slurm": found}, [])


@pytest.mark.parametrize("in_cluster", [False, True])
@pytest.mark.parametrize(
    "found",
    [
        *(
            {"state": state}
            for state in ("IDLE", "DOWN", "MIXED+DRAIN", "ALLOCATED+DRAIN", "IDLE+COMPLETING+DRAIN", "")
        ),
        {"jobs": ["12"]},  # suspended
        {"error": "Unable to contact slurm controller"},
    ],
)
def test_a_slurm_node_that_may_have_work_is_refused(found, in_cluster):
    with pytest.raises(Refusal, match="Slurm to show it drained and without jobs"):
        judge(**found, in_cluster=in_cluster)
    for state in ("IDLE+DRAIN", "DOWN+DRAIN", "DOWN+DRAIN+NOT_RESPONDING", "IDLE*+DRAIN"):
        judge(state, in_cluster=in_cluster)
