"""The verdict on NVIDIA GPUs, on real captures and on synthetic faults."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._hardware import kernel_log
from ansible_collections.accel.nodes.plugins.module_utils._system.commands import Output
from ansible_collections.accel.nodes.plugins.module_utils._vendors import nvidia

from tests.unit.captures import capture
from tests.unit.nvidia_nodes import PROVIDER, bare, listing, query, running
from tests.unit.observations import settings

XID = "[ 9.1] NVRM: Xid (PCI:0000:11:00): {}, pid=7, name=python3, Ch 00000008"


def judge(observed, count=None, **variables):
    return PROVIDER.judge(settings(**variables), observed, count or len(observed["accelerators"]))


def offered(observed, strategy):
    return PROVIDER.kubernetes.offers(settings(device_plugins_nvidia_mig_strategy=strategy), observed, 0).offers


def checks(observed, **variables):
    return {fault.check for fault in judge(observed, **variables).faults}


def smi(name):
    """As it leaves the node."""
    return nvidia._PADDING.sub("", capture(f"nvidia/nvidia-smi/{name}"))


@pytest.fixture
def logged(monkeypatch):
    def observe(text):
        monkeypatch.setattr(kernel_log.commands, "run", lambda *_, **__: Output(0, text, ""))
        return running(own__kernel_log=kernel_log.read(["NVRM", "nvidia"]))

    return observe


@pytest.mark.parametrize(
    ("name", "count", "expected"),
    [
        ("qx-8xh100-580.xml", 8, set()),
        ("qx-8xb200-580.xml", 8, set()),
        ("qx-a100-570.xml", 1, set()),
        ("qx-a10g-515-idle-gen1-x8.xml", 1, set()),
        ("qx-l40s-595-x8.xml", 1, set()),
        ("qx-a100-535-mig.xml", 1, {"gpus", "mig"}),  # cut to one GPU of four, and no instance is listed here
        ("q-8xh100-535-power-brake.txt", 8, {"slowdown"}),
        ("q-a10-535-remap-pending.txt", 1, {"remap"}),
    ],
)
def test_captured_queries(name, count, expected):
    observed = running(smi(name), machine__virtual="x8" in name)  # those two are from cloud guests
    assert (checks(observed), judge(observed).allocatable) == (expected, count)


def test_captured_links():
    healthy = running(query(device_id="20B2"), links=smi("nvlink-8xa100-ok.txt"))
    assert not checks(healthy)
    assert checks(running(links=smi("nvlink-8xa100-ok.txt"))) == {"nvlink"}  # an H100 has 18
    inactive = smi("nvlink-a100-all-inactive.txt").replace("GPU 6", "GPU 0")
    assert checks(running(query(device_id="20B2"), links=inactive)) == {"nvlink"}
    assert not checks(running(query(device_id="20B5"), links=inactive, own__fabric=None))  # a card without a bridge


def test_the_captured_mig_listing_gives_the_resources():
    observed = running(smi("qx-a100-535-mig.xml"))
    observed["vendors"]["nvidia"]["smi"]["listing"]["text"] = smi("list-h200-590-mig.txt")
    offers = {offer.resource: offer.allocatable for offer in offered(observed, "mixed")}
    assert (offers["nvidia.com/mig-1g.18gb"], offers["nvidia.com/mig-2g.35gb"]) == (2, 1)
    assert "nvidia.com/gpu" not in offers


@pytest.mark.parametrize(
    ("name", "fatal"),
    [("xid-13-43-application", None), ("xid-119-gsp-timeout", 119), ("xid-48-63-94-double-bit-ecc", 48)],
)
def test_captured_kernel_logs(logged, name, fatal):
    found = judge(logged(capture(f"nvidia/kernel-log/{name}.log")))
    assert [f"): {fatal}," in fault.message for fault in found.faults] == ([True] if fatal else [])
    assert found.faults or found.warnings


def test_a_flood_of_application_xids_hides_no_fatal_one(logged):
    flood = [XID.format(43).replace("python3", f"job{'x' * (n % 200)}{'y' * (n // 200)}") for n in range(2000)]
    (fault,) = judge(logged("\n".join([XID.format(95), *flood]))).faults
    assert "): 95," in fault.message


def test_the_xid_policy(logged):
    assert checks(logged(XID.format(94)), nvidia_xid_verdicts={94: "fault"}) == {"kernel_log"}
    assert not checks(logged(XID.format(109)), nvidia_xid_verdicts={"109": "warning"})


def answered(text, rc=0):
    return {"query": {"rc": rc, "text": text}}


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        (running(), set()),
        (bare(), {"driver"}),
        (running(own__smi=answered("Failed to initialize NVML: Driver/library version mismatch", 18)), {"driver"}),
        (running(own__smi=answered("nvidia-smi: no answer in 120 s", 124)), {"driver"}),
        (running(own__smi=answered("")), {"driver"}),
        (running(own__smi=answered(query()[:-40])), {"driver"}),
        (running(own__smi=answered(query())), {"gpus", "nvlink"}),
        (running(packages__versions={"nvidia-dkms-open": "590.48.01-0ubuntu1"}), {"driver"}),
        (running(packages__versions={"nvidia-fabricmanager": "580.95.05-1"}), {"fabric"}),
        (running(own__units={"nvidia-fabricmanager.service": "failed"}), {"fabric"}),
        (running(own__units={}, own__other_owner="operator"), set()),
        (running(own__units={"accel-nodes-nvidia-mig.service": "failed"}, own__fabric=None), {"service"}),
        (running(query(width=8)), {"pcie"}),
        (running(query(device_id="2901"), links=listing(2, ["Link 0: 50 GB/s", "Link 1: <inactive>"])), {"nvlink"}),
        (running(query(mig="Enabled")), {"mig"}),
        (running(instances=["1g.10gb"], links="Not Supported"), set()),
        (running(files={"/etc/modules-load.d/accel-nodes-nvidia.conf": "nvidia-peermem\n"}), {"peermem"}),
        (running(own__runtime=None), {"toolkit"}),
        (running(own__kernel_log__source=None), {"kernel_log"}),
    ],
)
def test_faults(observed, expected):
    assert checks(observed) == expected


def test_direct_links_to_a_sliced_gpu_are_not_missed():
    xml = query().replace("<current_mig>Disabled", "<current_mig>Enabled", 1)
    links = listing(2, [f"Link {n}: 26.562 GB/s" for n in range(12)])
    assert "nvlink" not in checks(running(xml, links=links, own__fabric=None))
    assert "nvlink" in checks(running(xml, links=links))


def test_counts():
    assert [fault.check for fault in judge(running(), 3).faults] == ["count"]
    observed = running()
    observed["accelerators"].append(observed["accelerators"][0] | {"pci_address": "0000:13:00.0"})
    assert [(fault.check, fault.device) for fault in judge(observed).faults] == [("gpus", "0000:13:00.0")]


def test_the_single_strategy_counts_instances_as_gpus():
    (offer,) = offered(running(instances=["3g.40gb"] * 2), "single")
    assert (offer.resource, offer.allocatable) == ("nvidia.com/gpu", 4)
