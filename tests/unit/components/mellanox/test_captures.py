"""The node side and the verdict, on sysfs trees rebuilt from what real nodes printed."""

import re
import struct

import pytest
from ansible_collections.accel.nodes.plugins.filter.tool_result import FilterModule
from ansible_collections.accel.nodes.plugins.module_utils._hardware import pci, rdma_ports, rdma_topology
from ansible_collections.accel.nodes.plugins.module_utils._vendors.shipped_models import MODELS

from tests.unit import sysfs
from tests.unit.captures import capture
from tests.unit.rdma_nodes import failing, judge, node, port

EIGHT = {"mofed_fabric_port_count": 8}
ACTIVE = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec (4X NDR)", "link_layer": "InfiniBand"}


def add_device(root, function, name, files):
    device = function / "infiniband" / name
    sysfs.put(device, files)
    (device / "device").symlink_to(function)
    (root / "class/infiniband").mkdir(parents=True, exist_ok=True)
    (root / "class/infiniband" / name).symlink_to(device)


def from_dump(root):
    devices = {}
    for line in capture("rdma/sysfs/8xndr-link-downed-255.txt").splitlines():
        path, _, value = line.partition(":")
        devices.setdefault(path.partition("/")[0], {})[path.partition("/")[2]] = value
    for index, (name, files) in enumerate(devices.items()):
        pci_id = f"15b3:{int(files['hca_type'][2:]):04x}"
        add_device(root, sysfs.add_function(root, f"0000:{index + 1:02x}:00.0", pci_id, "0207"), name, files)
    ids = {adapter["pci_address"]: adapter["pci_id"] for adapter in pci.discover(MODELS, root)["rdma_adapters"]}
    return node(*({**state, "pci_id": ids[state["pci_address"]]} for state in rdma_ports.ports(root)))


def from_ibstat(name):
    result = FilterModule().filters()["tool_result"](capture(f"rdma/ibstat/{name}.txt"), "ibstat")
    rates = {each["device"]: each["value"] for each in result["measurements"] if each["name"] == "link_rate"}
    return node(
        *(
            port(
                index,
                device=key.partition("/")[0],
                state=facts["state"].upper(),
                link_layer=facts["link_layer"],
                rate_gbps=rates.get(key, 40.0),
                pci_id=f"15b3:{facts['device_id']}",
            )
            for index, (key, facts) in enumerate(result["devices"].items())
        )
    )


def test_the_sysfs_dump_has_eight_ports_of_which_one_flaps(tmp_path):
    observed = from_dump(tmp_path)
    assert failing(observed, **EIGHT, mofed_fabric_rate=400) == [("rdma_errors", "mlx5_1:1")]
    assert sum("port_rcv_errors 14" in text for text in judge(observed, **EIGHT).warnings) == 7
    assert ("rdma_link", None) in failing(observed, mofed_fabric_port_count=9)  # the bond is no fabric port
    counters = rdma_ports.counters(tmp_path)
    assert (len(counters), counters["mlx5_1:1"]["link_downed"], counters["mlx5_0:1"]["roce_adp_retrans"]) == (9, 255, 3)


@pytest.mark.parametrize(
    ("name", "rate"), [("8xndr-plus-bond-ok", 400), ("8xndr-ok-3-ethernet-down", 400), ("8xhdr-ibpanic-exit255", 200)]
)
def test_healthy_fabrics_pass(name, rate):
    assert failing(from_ibstat(name), **EIGHT, mofed_fabric_rate=rate) == []


def test_two_roce_ports_of_eight_are_down():
    (fault,) = judge(from_ibstat("roce-2-of-8-down"), **EIGHT).faults
    assert fault.message.startswith("6 fabric ports are active, expected 8")
    assert sorted(re.findall(r"mlx5_\d+", fault.message)) == ["mlx5_11", "mlx5_5"]


def acs_space(control):
    return (
        bytes(0x100) + struct.pack("<I", 0x140 << 20 | 1).ljust(0x40, b"\0") + struct.pack("<IHH", 0xD, 0x5F, control)
    )


def from_lspci(root):
    """The capture leaves out most root ports, so each switch hangs from a host bridge of its own."""
    kinds = {"2330": ("10de:2330", "0302"), "ConnectX-7": ("15b3:1021", "0207"), "ConnectX-6 Dx": ("15b3:101d", "0200")}
    above = {}
    blocks = re.split(
        r"\n(?=[0-9a-f]{2}:[0-9a-f]{2}\.\d )", capture("rdma/lspci/vvv-8xh100-cx7-harmless-downgrades.txt")
    )
    for block in blocks:
        title, bus = block.partition("\n")[0], block[:2]
        pci_id, kind = next((ids for text, ids in kinds.items() if text in title), ("1000:c030", "0604"))
        parent = above.get(bus, root / f"devices/pci0000:{bus}")
        function = sysfs.add_function(root, f"0000:{block[:7]}", pci_id, kind, parent=parent)
        if secondary := re.search(r"secondary=(\w\w)", block):
            above[secondary[1]] = function
        if flags := re.search(r"ACSCtl:\s+(.*)", block):
            control = sum(1 << bit for bit, flag in enumerate(flags[1].split()) if flag.endswith("+"))
            (function / "config").write_bytes(acs_space(control))
        if links := re.findall(r"Lnk(?:Cap|Sta):.*?Speed ([\d.]+)GT/s.*?Width x(\d+)", block):
            (top_speed, top_width), (speed, width) = links
            sysfs.put(function, sysfs.link_files(float(speed), int(width), float(top_speed), int(top_width)))
        if pci_id == "15b3:1021":
            add_device(root, function, f"ib{bus}", {f"ports/1/{name}": value for name, value in ACTIVE.items()})
    return pci.discover(MODELS, root)


def test_the_h100_server_has_a_port_beside_each_gpu_and_no_acs_between_them(tmp_path):
    hardware = from_lspci(tmp_path)
    facts = rdma_topology.facts(hardware, tmp_path)
    assert [len(each["ports"]) for each in facts["rdma_topology"]] == [1] * 8
    assert {each["ports"][0]["distance"] for each in facts["rdma_topology"]} <= {"PIX", "PXB"}
    assert re.fullmatch(r"=ib\w\w:1(,ib\w\w:1){7}", facts["nccl_ib_hca"])
    acs = rdma_topology.acs(hardware["accelerators"], hardware["rdma_adapters"], tmp_path)
    assert len(acs) >= 16
    assert not any(acs.values())
    observed = node(*({**state, "pci_id": ""} for state in rdma_ports.ports(tmp_path)), host={"acs": acs})
    observed["rdma_adapters"] = hardware["rdma_adapters"]
    found = judge(observed, **EIGHT)
    assert (found.faults, found.warnings) == ((), ())

    (tmp_path / "bus/pci/devices" / min(acs) / "config").write_bytes(acs_space(0x1D))
    after = rdma_topology.acs(hardware["accelerators"], hardware["rdma_adapters"], tmp_path)
    assert [address for address, redirects in after.items() if redirects] == [min(acs)]


def test_a_synthetic_roce_port_gives_its_gid_index_and_skips_unreadable_counters(tmp_path):
    function = sysfs.add_function(tmp_path, "0000:01:00.0", "15b3:1021", "0200")
    files = {**ACTIVE, "link_layer": "Ethernet", "counters/link_downed": "N/A (no PMA)", "gid_attrs/ndevs/0": "ens1"}
    for index, kind in ((4, "IB/RoCE v1"), (5, "RoCE v2"), (11, "RoCE v2")):
        files |= {f"gids/{index}": "0000:0000:0000:0000:0000:ffff:c000:020b", f"gid_attrs/types/{index}": kind}
    add_device(tmp_path, function, "mlx5_0", {f"ports/1/{name}": value for name, value in files.items()})
    (found,) = rdma_ports.ports(tmp_path)
    assert (found["gid_index"], found["netdev"], found["errors"]) == (5, "ens1", {})
