"""The fabric tests of burn_in.yml on three nodes with two rails, and fewer forks than nodes."""

import re

import pytest

from tests.integration.burn_in_runs import AT_ONCE, report
from tests.lab import images
from tests.lab.kits import fabric as kit

pytestmark = pytest.mark.long

PROFILES = ["ubuntu2204-mi210-ib"] * 3
HOSTS = ("n1", "n2", "n3")
LEFT_OUT = ["host", "ib_read_bw", "ib_write_lat"]
UNIT = "accel-nodes-fabric-server"


@pytest.fixture(scope="module", autouse=True)
def _set_up(fleet):
    for name in ("burn_in", "fabric"):
        fleet.lab.use(name)
    fleet.succeed("node_setup")
    kit.serve_pods(fleet.lab)
    for node in fleet.lab.nodes:
        kit.install_all_reduce(node)


def start(fleet, **variables):
    return fleet.start("burn_in", "--forks=2", **AT_ONCE, burn_in_skip=LEFT_OUT, burn_in_paths=[], **variables)


def bad(run):
    found = report(run)["results"]
    return {(r["host"], r["device"], r["check"], r["status"]) for r in found if r["status"] not in ("pass", "warn")}


def test_after_a_killed_run_the_all_reduce_blames_the_node_on_sockets(fleet):
    fleet.lab.node("n3").fault("all-reduce-slow")
    process = start(fleet, burn_in_fabric_all_reduce=kit.ALL_REDUCE)
    fleet.kill(process, fleet.read_until(process, "Start the servers") + fleet.read_until(process, r"ok: \[n1\]"))
    assert "ib_write_bw" in fleet.sh("n1", f"systemctl status {UNIT}")
    assert re.fullmatch(r"\dmin.*", fleet.sh("n1", f"systemctl show {UNIT} -P RuntimeMaxUSec"))

    run = fleet.finish(start(fleet, burn_in_fabric_all_reduce=kit.ALL_REDUCE))
    assert bad(run) == {("n3", "", "all_reduce_nodes", "fail")}
    assert [fleet.is_gated(name) for name in HOSTS] == [False, False, True]
    pairs = {frozenset((x["host"], x["peer"])) for x in report(run)["links"] if x["check"] == "ib_write_bw"}
    assert len(pairs) == 3
    for name in HOSTS:
        left = "pgrep -l '^ib_|mpirun|orted'; ls -d /var/lib/accel-nodes/fabric /root/.ssh/id_* 2>/dev/null; true"
        assert fleet.sh(name, left) == ""


def test_a_wrong_address_or_image_shows_before_the_load(fleet):
    before = fleet.everything("n1")
    run = fleet.play("burn_in", "--limit", "n1", burn_in_fabric_address="10.77.0.12", **AT_ONCE)
    assert (run.verdicts, fleet.everything("n1")) == ({"n1": "REFUSED"}, before)

    variables = {"burn_in_images": {"perftest": images.BUSYBOX}, "burn_in_fabric": "loopback"}
    run = fleet.play("burn_in", "--limit", "n1", **variables, **AT_ONCE)
    assert run.verdicts == {"n1": "FAILED"}
    assert f"{images.BUSYBOX} lacks ib_write_bw, ib_read_bw, ib_write_lat, ib_read_lat. Name another" in run.output
    assert "burn-in (quick" not in run.output
    assert "accel-nodes-fabric" not in fleet.lab.kubectl("get", "pods", "-A").stdout


def test_pods_blame_the_port_with_high_latency(fleet):
    fleet.lab.node("n3").repair()
    fleet.lab.node("n2").fault("port-latency", value="mlx5_1")
    for name in HOSTS:
        fleet.sh(name, "dpkg --remove perftest")
    run = fleet.finish(start(fleet, burn_in_images={"perftest": kit.IMAGE}))
    assert bad(run) == {("n2", "mlx5_1:1", check, "fail") for check in ("ib_read_lat", "ib_read_lat_loopback")}
    assert [fleet.is_gated(name) for name in HOSTS] == [False, True, False]
    assert fleet.sh("n1", "command -v ib_write_bw || true") == ""
    assert "accel-nodes-fabric" not in fleet.lab.kubectl("get", "pods", "-A").stdout
