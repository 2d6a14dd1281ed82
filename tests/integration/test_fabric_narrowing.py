"""burn_in.yml on four nodes that all pass in pairs: a sweep beside a DaemonSet, and the search for one bad node."""

import re

import pytest

from tests.integration.burn_in_runs import AT_ONCE, bad, results
from tests.lab.kits import fabric as kit

pytestmark = pytest.mark.long

PROFILES = ["ubuntu2204-mi210-ib"] * 4
HOSTS = ("n1", "n2", "n3", "n4")
LEFT_OUT = ["host", "ib_read_bw", "ib_write_lat"]


@pytest.fixture(scope="module", autouse=True)
def _set_up(fleet):
    for name in ("burn_in", "fabric"):
        fleet.lab.use(name)
    fleet.succeed("node_setup")
    for node in fleet.lab.nodes:
        kit.install_all_reduce(node)


def hold_rdma(fleet, name):
    """Start a DaemonSet whose pod holds the RDMA resource on one node, and return that pod's name."""
    template = fleet.pod_template("storage", nodeSelector=fleet.on(name), tolerations=[{"operator": "Exists"}])
    template["spec"]["containers"][0]["resources"] = {"limits": {"rdma/ib": 1}}
    spec = {"selector": {"matchLabels": {"app": "storage"}}, "template": template}
    fleet.apply({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "storage"}, "spec": spec})
    fleet.lab.kubectl("rollout", "status", "daemonset/storage", "--timeout=120s")
    (pod,) = fleet.pods("storage").values()
    return f"default/{pod['metadata']['name']}"


def test_a_sweep_prints_its_figures_and_names_the_other_user_of_the_adapters(fleet):
    pod = hold_rdma(fleet, "n2")
    options = {"ib_write_bw": "-a", "ib_read_lat": "-n 50"}
    run = fleet.succeed("burn_in", "--limit=n1,n2", **AT_ONCE, burn_in_skip=LEFT_OUT, burn_in_fabric_options=options)
    fleet.clear_workloads()
    assert pod in run.output.partition("[fabric round 1]")[0]
    assert [(r["host"], pod in r["summary"]) for r in results(run) if r["check"] == "rdma_users"] == [("n2", True)]
    assert re.search(r"^  ib_write_bw \(Gb/s\) .* 4 ports$", run.output, re.MULTILINE)
    assert re.search(r"^  8 MiB +\d+", run.output, re.MULTILINE)
    swept = [r for r in results(run) if r["check"] == "ib_write_bw"]
    assert [f"\n1048576 {r['value']:g}\n" in r["evidence"] for r in swept] == [True] * 4


def test_a_node_that_spoils_only_larger_groups_is_named_and_the_others_pass(fleet):
    fleet.lab.node("n2").fault("all-reduce-crowded")
    skipped = [*LEFT_OUT, "ib_write_bw", "ib_read_lat"]
    variables = {"burn_in_skip": skipped, "burn_in_paths": [], "burn_in_fabric_all_reduce": kit.ALL_REDUCE}
    run = fleet.play("burn_in", **AT_ONCE, **variables)
    assert bad(run) == {("n2", "", "all_reduce_nodes_all")}
    (found,) = (r for r in results(run) if r["status"] == "fail")
    assert "Avg bus bandwidth" in found["evidence"]
    assert [fleet.is_gated(name) for name in HOSTS] == [False, True, False, False]
