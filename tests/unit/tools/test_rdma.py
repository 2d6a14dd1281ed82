"""perftest, the port tools, ofed_info and lspci when they fail. The texts are synthetic, in their sources' words."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._tools.registry import tool_result

TABLE = """\
 Device : mlx5_0
 #bytes  #iterations  BW peak[Gb/sec]  BW average[Gb/sec]  MsgRate[Mpps]
 65536  5000  370.00  368.00  0.701904
---------------------------------------------------------------------------------------
"""
PORT = "Port 1:\n\tState: Active\n\tPhysical state: LinkUp\n\tRate: 400\n\tLink layer: InfiniBand\n"
ADAPTER = f"CA 'mlx5_0'\n\tCA type: MT4129\n\tNumber of ports: 1\n\t{PORT}"
DEVINFO = (
    "hca_id:\tmlx5_0\n\tphys_port_cnt:\t1\n\t\tport:\t1\n\t\t\tstate:\tPORT_ACTIVE (4)\n\t\t\tlink_layer:\tInfiniBand\n"
)
CARD = "19:00.0 Infiniband controller: Mellanox Technologies MT2910 Family [ConnectX-7]\n"
GOOD = {"ib_write_bw": TABLE, "ibstat": ADAPTER, "ibv_devinfo": DEVINFO}


def counts(result):
    return {row["name"]: row["value"] for row in result["measurements"] if row["unit"] == "count"}


@pytest.mark.parametrize(
    ("tool", "line"),
    [
        ("ib_write_bw", "VALIDATION: FAILED - 3 error(s), 5000 chunks"),
        ("ib_write_bw", "poll CQ failed -1"),
        ("ib_write_bw", "Poll send CQ error status=12 qp 0"),
        ("ib_write_bw", "Bad wc status 12"),
        ("ib_write_bw", "Test exited with Error"),
        ("ib_write_bw", "Error occurred while running! aborting ..."),
        ("ib_write_bw", "Completion with wc_flags mismatch at client"),
        ("ib_write_bw", "Unexpected CM event bl blka 8"),
        ("ib_write_bw", "Received 10 times ADDR_ERROR"),
        ("ib_write_bw", "rdma_resolve_route failed"),
        ("ib_write_bw", "Function ibv_post_send failed"),
        ("ib_write_bw", "failed to create mr"),
        ("ib_write_bw", "Did not detect devices"),
        ("ib_write_bw", "cuMemAlloc error=2"),
        ("ib_write_bw", "cuInit(0) returned 802"),
        ("ibstat", "ibwarn: [4711] main: stat of IB device 'mlx5_1' failed"),
        ("ibstat", "ibwarn: [4711] ca_stat: CA: 'mlx5_1' has no port number 2 - max (1)"),
        ("ibv_devinfo", "libibverbs: Warning: no userspace device-specific driver found for uverbs1"),
        ("ibv_devinfo", "libibverbs: Warning: Driver mlx5 does not support the kernel ABI of 2 (supports 1 to 1)"),
        ("ibv_devinfo", "libibverbs: Fatal: couldn't allocate device for uverbs1"),
        ("ibv_devinfo", "Invalid port requested for device"),
    ],
)
def test_a_failure_counts_alone_and_beside_good_output(tool, line):
    assert tool_result(GOOD[tool], tool)["status"] == "ok"
    for text in (line, GOOD[tool] + line):
        result = tool_result(text, tool)
        assert (result["status"], result["faults"][0]["message"]) == ("fault", line)
    assert tool_result(line, tool)["measurements"] == []


@pytest.mark.parametrize(
    ("tool", "line"),
    [
        ("ib_write_bw", "Warning: Failed to migrate memory to node 1"),
        ("ib_write_bw", "VALIDATION: WARNING - no data validated"),
        ("ibv_devinfo", "libibverbs: Warning: couldn't load driver 'libefa-rdmav34.so': cannot open shared object"),
        ("ibv_devinfo", "libibverbs: Warning: RLIMIT_MEMLOCK is 32768 bytes."),
    ],
)
def test_a_warning_is_passed_on_and_fails_nothing(tool, line):
    result = tool_result(f"{line}\n{GOOD[tool]}", tool)
    assert (result["status"], [warning["message"] for warning in result["warnings"]]) == ("ok", [line])


@pytest.mark.parametrize("line", ["Parser function exited with Error", "DMA-BUF is not supported on this GPU"])
def test_options_that_perftest_turns_down_say_nothing_about_the_link(line):
    result = tool_result(line, "ib_write_bw")
    assert result["status"] == "unreadable"
    assert line in result["faults"][0]["message"]


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ("ib_write_bw", TABLE.replace("BW average", "BW mean")),
        ("ibstat", "Infiniband device 'mlx5_0' port 1 status:\n\tstate: 4: ACTIVE\n"),
        ("ibv_devinfo", "1 HCA found:\n\tmlx5_0\n"),
        ("lspci", '19:00.0 "3D controller" "NVIDIA Corporation" "GH100" -ra1 "" ""'),
        ("lspci", "00:01.0 PCI bridge: Intel Corporation X\n00:01.0/00.0 3D controller: NVIDIA Corporation GH100\n"),
    ],
)
def test_a_layout_that_is_not_known_is_called_that_and_counts_nothing(tool, text):
    result = tool_result(text, tool)
    assert (result["status"], result["measurements"]) == ("unreadable", [])
    assert "layout that is not known" in result["faults"][0]["message"]


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ("ibstat", f"CA: 'mlx5_0'\n{PORT}"),  # ibstat mlx5_0 1
        ("ibstat", f"{ADAPTER}Switch 'sx_ib_0'\n\tNumber of ports: 36\n\t{PORT.replace('Port 1', 'Port 0')}"),
        ("ibstat", ADAPTER.replace("CA ", "iWARP RNIC ").replace("InfiniBand", "Ethernet")),
        ("ibv_devinfo", DEVINFO.replace("InfiniBand", "Unspecified")),
    ],
)
def test_other_kinds_of_device_and_a_single_port_are_read(tool, text):
    result = tool_result(text, tool)
    assert (result["status"], counts(result)) == ("ok", {"device_count": 1, "active_ports": 1})


def test_a_port_that_waits_for_a_subnet_manager_is_not_blamed_on_its_cable():
    assert "subnet manager" in tool_result(ADAPTER.replace("Active", "Initializing"), "ibstat")["faults"][0]["message"]


@pytest.mark.parametrize("text", ["24.10-1.1.4.0\n", "mlnx-en-24.10-1.1.4.0:", "OFED-internal-24.10-1.1.4.0:"])
def test_each_form_of_ofed_info_gives_the_version(text):
    assert tool_result(text, "ofed_info")["facts"] == {"version": "24.10-1.1.4.0"}


@pytest.mark.parametrize(
    "form",
    ["{} {}: {}", "{} Class {}: Device {}", "{} Class [{}]: Device [{}]"],
    ids=["-n", "no pci.ids", "-nn and no pci.ids"],
)
def test_lspci_without_names_counts_by_ids(form):
    functions = [("0302", "10de:2330"), ("0680", "10de:22a3"), ("1200", "19e5:a250"), ("0207", "15b3:1021")]
    text = "\n".join(form.format(f"{bus}:00.0", *function) for bus, function in enumerate(functions, 10))
    result = tool_result(text, "lspci")
    assert counts(result) == {"device_count": 1, "adapter_count": 1}
    assert result["devices"]["0000:10:00.0"] == {"vendor": "nvidia", "device_id": "2330"}


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (f"{CARD}\t!!! Unknown header type 7f\n", "fault"),
        ("19:00.0 Unassigned class [ffff]: NVIDIA Corporation GH100 (rev ff)\n", "fault"),
        (f"{CARD}\tCapabilities: <chain broken>\n", "unreadable"),
        (f"{CARD}\tCapabilities: <access denied>\n", "unreadable"),
        # Releases that do not say "downgraded"
        (
            f"{CARD}\tLnkCap:\tPort #0, Speed 32GT/s, Width x16, ASPM L1\n\tLnkSta:\tSpeed 32GT/s, Width x8, TrErr-\n",
            "fault",
        ),
        (f"{CARD}\tLnkCap:\tPort #0, Speed 32GT/s, Width x16, ASPM L1\n\tLnkSta:\tSpeed 32GT/s, Width x16\n", "ok"),
        # A virtual function has no link of its own.
        (f"{CARD}\tLnkSta:\tSpeed unknown (downgraded), Width x0 (downgraded)\n", "ok"),
    ],
)
def test_a_link_that_lspci_could_not_see_is_no_pass(text, status):
    assert tool_result(text, "lspci")["status"] == status
