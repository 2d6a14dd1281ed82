"""Three like nodes with RoCE adapters, of which one has other settings. The tests run in order."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.hand_built import install, player, write_inventory
from tests.lab.guest.adapter_tools import CALLS

pytestmark = pytest.mark.long

PROFILES = ["ubuntu2204-mi210-tuned"] * 3
NODES = ("n1", "n2", "n3")
CHECKS = ("host settings", "adapter settings", "RoCE QoS")
GRUB = "echo 'GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX iommu=pt\"' > /etc/default/grub.d/site.cfg && update-grub"
# The node's own /sys and /proc/sys, from their writable side
SETTINGS = "find /run/lab/sys /run/lab/sysctl /var/lib/lab/faults.json -xdev -printf '%p %s %T@\\n' | sort"


@pytest.fixture(scope="module")
def audit(fleet, tmp_path_factory):
    """Build the nodes by hand, and give a function that audits them. n2 has dcb, and no mlnx_qos."""

    def build(name):
        fleet.sh(name, f"{install('6.4.3')} && {GRUB}")
        fleet.lab.node(name).reboot()

    def run(**variables):
        done = player(fleet, home)("audit", **variables)
        results = json.loads((home / "audit.json").read_text())["results"]
        return done, [each for each in results if each["check"] in CHECKS]

    home = write_inventory(fleet, tmp_path_factory.mktemp("audit"))
    with ThreadPoolExecutor() as pool:
        list(pool.map(build, NODES))
    fleet.sh("n2", "rm /usr/local/sbin/mlnx_qos")
    return run


def remarks(results):
    return sorted((each["host"], each["status"], each["summary"]) for each in results if each["status"] != "pass")


def test_like_nodes_pass_with_their_values(audit, tmp_path):
    run, results = audit(audit_kinds=tmp_path / "kinds.json")
    assert (run.status, remarks(results)) == (0, [])
    assert [sum(each["check"] == check for each in results) for check in CHECKS] == [3, 6, 6]
    assert {each["evidence"] for each in results} == {"Compared with 2 like nodes"}
    summaries = " ".join(each["summary"] for each in results if each["host"] == "n2")
    for shown in ("IOMMU: passthrough", "C-states: POLL, C1;", "8 settings", "PFC: on priority 3", "class: 106"):
        assert shown in summaries
    assert "host_settings" not in (tmp_path / "kinds.json").read_text()


def test_the_odd_node_is_named_and_nothing_is_written(fleet, audit):
    odd = fleet.lab.node("n3")
    for kind in ("powersave", "deep-idle", "huge-pages-never", "iommu-translates", "qos-lost"):
        odd.fault(kind)
    odd.fault("firmware-setting", value="ATS_ENABLED=1")
    odd.fault("firmware-pending", value="NUM_OF_VFS=8")
    fleet.sh("n3", "sysctl -w kernel.numa_balancing=0")
    before = {name: (fleet.everything(name), fleet.sh(name, SETTINGS)) for name in NODES}
    for name in NODES:
        fleet.sh(name, f"rm -f {CALLS}")

    run, results = audit()

    like = "where 2 of 3 like nodes have"
    expected = [
        "IOMMU: translated, and the MI210 requires passthrough or disabled, which iommu=pt on the kernel's command"
        " line has not brought about",
        f"IOMMU for the adapters: translated, {like} passthrough",
        f"NUMA balancing: disabled, {like} enabled",
        f"governor: powersave, {like} performance",
        f"C-states: POLL, C1, C2, {like} POLL, C1",
        f"transparent huge pages: never, {like} madvise",
        f"ATS_ENABLED: True(1), {like} False(0)",
        "The next boot changes NUM_OF_VFS from 0 to 8",
        f"trust: pcp, {like} dscp",
        f"PFC: disabled, {like} on priority 3",
        f"traffic class: unset, {like} 106",
    ]
    assert remarks(results) == [("n3", "warn", summary) for summary in sorted(expected)]
    assert (run.status, run.changed) == (0, 0)
    assert {name: (fleet.everything(name), fleet.sh(name, SETTINGS)) for name in NODES} == before
    queries = [f"mstconfig -d 0000:{bus}:00.0 -e query" for bus in (25, 35)]
    parts = ("app", "dscp-prio"), ("pfc", "prio-pfc")
    with_dcb = [f"dcb -N {part} show dev ens2f{rail} {attribute}" for part, attribute in parts for rail in (0, 1)]
    assert sorted(fleet.sh("n2", f"cat {CALLS}").splitlines()) == [*with_dcb, *queries]
    assert sorted(fleet.sh("n3", f"cat {CALLS}").splitlines()) == ["mlnx_qos -i ens3f0", "mlnx_qos -i ens3f1", *queries]


def test_what_cannot_be_read_is_said_and_is_no_drift(fleet, audit):
    fleet.lab.node("n3").repair()
    fleet.sh("n3", "sysctl -w kernel.numa_balancing=1")
    fleet.lab.node("n1").fault("firmware-locked")
    fleet.sh("n2", "rm /usr/local/sbin/dcb /usr/local/sbin/mstconfig")  # the real dcb finds no such interface
    run, results = audit()
    assert run.status == 0
    assert sorted(set(remarks(results))) == [
        ("n1", "warn", "Not readable here: mstconfig exited with 3: -E- Failed to open the device"),
        ("n2", "warn", "Not readable here: neither mlxconfig nor mstconfig is installed"),
        ("n2", "warn", "Partly readable here: dcb exited with 1: Attribute read: No such device"),
    ]
