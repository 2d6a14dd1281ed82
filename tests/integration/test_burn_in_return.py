"""The evidence for a return, about a GPU that has vanished, a slow one and one with memory errors."""

import json
import re
from pathlib import Path

import pytest

from tests.integration.burn_in_runs import AT_ONCE, NO_FABRIC, report

pytestmark = pytest.mark.long
PROFILES = ["debian12-mi300x", "ubuntu2204-h100"]
SLOW, ECC = "0000:43:00.0", "0000:33:00.0"
PASSWORD = "correct-horse-7"


def test_each_failed_node_gets_a_folder_that_names_its_devices(fleet):
    fleet.lab.use("burn_in")
    fleet.succeed("node_setup")
    lost = fleet.sh("n1", "ls /sys/bus/pci/devices/*/serial_number").split()[3].split("/")[5]
    serials = {("n1", lost): fleet.sh("n1", f"cat /sys/bus/pci/devices/{lost}/serial_number")}
    for address, serial in re.findall(r'(?s)<gpu id="0000(.*?)">.*?<serial>(\d+)<', fleet.sh("n2", "nvidia-smi -q -x")):
        serials["n2", address.lower()] = serial
    servers = {name: fleet.sh(name, "cat /sys/class/dmi/id/product_serial") for name in ("n1", "n2")}
    fleet.lab.node("n1").fault("gpu-missing", gpu=3)
    fleet.lab.node("n2").fault("slow", gpu=2, value=70)
    fleet.lab.node("n2").fault("under-load", gpu=1, value="ecc")
    fleet.sh("n2", f"echo 'machine mirror login me password {PASSWORD}' >/etc/apt/auth.conf")
    talkative = f"#!/bin/sh\necho using {PASSWORD}; cd /opt/site/bin; exec ./gpu_burn $@"
    fleet.sh("n2", f"mkdir /opt/first; echo '{talkative}' >/opt/first/gpu_burn; chmod +x /opt/first/gpu_burn")

    variables = {
        "burn_in_level": "standard",
        "burn_in_duration": "10s",
        "burn_in_paths": ["/opt/first", "/opt/site/bin"],
    }
    run = fleet.play("burn_in", **variables, **NO_FABRIC, **AT_ONCE)
    print(run.output[run.output.index("Burn-in (level") :])
    assert run.verdicts == {"n1": "FAILED", "n2": "FAILED"}
    found = {(r["host"], r["device"], r["check"]): r for r in report(run)["results"] if r["status"] == "fail"}
    nodes = Path(re.search(r"^For the vendor: (\S+), with n1, n2", run.output, re.MULTILINE)[1])
    for host, address, check, slot in (
        ("n1", lost, "missing", 4),
        ("n2", SLOW, "compute", 3),
        ("n2", ECC, "ecc_uncorrectable", 2),
    ):
        identity = found[host, address, check]["identity"]
        pattern = (
            rf".*serial number {serials[host, address]}, .*slot {slot}, .*part number .*, firmware .* {servers[host]}"
        )
        assert re.fullmatch(pattern, identity)
        assert identity in (nodes / host / "summary.html").read_text()

    assert "after the load: " in found["n2", ECC, "ecc_uncorrectable"]["evidence"]
    assert "GPU 0: OK" not in found["n2", SLOW, "compute"]["evidence"]
    assert re.search(r"(?s)using \[removed\].*Gflop/s", (nodes / "n2/logs/load-0000_43_00.0.log").read_text())
    assert PASSWORD not in json.dumps(report(run))
    assert "NVRM" in (nodes / "n2/logs/kernel.log").read_text()
    assert "amdgpu" in (nodes / "n1/logs/kernel.log").read_text()
    for host, other in (("n1", "n2"), ("n2", "n1")):
        text = "\n".join(path.read_text() for path in (nodes / host).rglob("*.*") if path.is_file())
        foreign = [servers[other], *(serial for (name, _), serial in serials.items() if name == other)]
        assert not re.search("|".join([rf"\b{other}\b", PASSWORD, *foreign]), text)
    print(nodes)
