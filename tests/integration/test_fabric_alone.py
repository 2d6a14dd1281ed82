"""The fabric without a load, as after a change of cables, and then burn-in as a timer runs it."""

import json
import re
from pathlib import Path

import pytest

from tests.integration.burn_in_runs import AT_ONCE, bad, label, report

pytestmark = pytest.mark.long
PROFILES = ["ubuntu2204-mi210-ib"] * 3
HOSTS = ("n1", "n2", "n3")
ALONE = {"burn_in_skip": ["load", "ib_read_bw", "ib_write_lat"], **AT_ONCE}
TIMER = {"burn_in_only_expired": True, "burn_in_max_age": "1d", "accel_allow_drain": True}


def record(fleet, name):
    return json.loads(fleet.node(name)["metadata"]["annotations"]["accel.nodes/burn-in"])


def test_a_bad_port_is_named_without_any_load_and_its_folder_has_nothing_of_its_partners(fleet):
    for name in ("burn_in", "fabric"):
        fleet.lab.use(name)
    fleet.succeed("node_setup")
    fleet.lab.node("n2").fault("port-latency", value="mlx5_1")
    run = fleet.play("burn_in", **ALONE)
    assert run.verdicts == {"n1": "verified", "n2": "FAILED", "n3": "verified"}
    assert bad(run) == {("n2", "mlx5_1:1", check) for check in ("ib_read_lat", "ib_read_lat_loopback")}
    assert re.search(r"^  8 MiB +\d+", run.output, re.MULTILINE)
    assert re.fullmatch(r"On the hosts: ib_write_bw .* -a .*", report(run)["methods"]["ib_write_bw"])
    assert not {"stress-ng", "rocm-validation-suite"} & set(fleet.sh("n1", "dpkg-query -W").split())
    assert [label(fleet, name) for name in HOSTS] == [None] * 3

    folder = Path(re.search(r"^For the vendor: (\S+), with n2$", run.output, re.MULTILINE)[1]) / "n2"
    assert re.search(r"serial number MT\w+, part number MCX\S+, firmware", (folder / "summary.html").read_text())
    assert list(folder.glob("logs/ib_read_lat-mlx5_1-*.log"))
    text = "\n".join(path.read_text() for path in folder.rglob("*.*"))
    assert not re.search(r"\bn[13]\b|10\.77\.0\.1[13]|remote address", text)


def test_only_a_test_of_its_links_releases_the_node(fleet):
    fleet.lab.node("n2").repair()
    assert fleet.play("node_setup", "--limit", "n2").verdicts == {"n2": "FAILED"}
    assert fleet.play("burn_in", "--limit", "n2", **ALONE).verdicts == {"n2": "FAILED"}
    assert set(fleet.succeed("burn_in", "--limit", "n1,n2", **ALONE).verdicts.values()) == {"verified"}
    assert (fleet.is_gated("n2"), record(fleet, "n2")["outcome"]) == (False, "none")


def test_a_timer_takes_the_idle_node_that_is_due(fleet):
    fleet.deploy("serve", 1, gpus=1, nodeSelector=fleet.on("n1"))
    pods = fleet.pods("serve").keys()
    variables = {**TIMER, "burn_in_skip": ["host", "ib_read_bw", "ib_write_lat", "ib_read_lat"]}
    assert fleet.succeed("burn_in", "--limit", "n1,n2", **variables).verdicts == {"n1": "skipped", "n2": "verified"}
    run = fleet.succeed("burn_in", **variables)
    assert run.verdicts == {"n1": "skipped", "n2": "skipped", "n3": "verified"}
    assert fleet.pods("serve").keys() == pods
    assert [label(fleet, name) for name in HOSTS] == [None, "quick", "quick"]
