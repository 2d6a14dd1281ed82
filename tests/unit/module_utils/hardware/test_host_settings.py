"""The kernel's settings from a made-up sysfs, and the adapters' from programs that print what the real ones do."""

import time

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._hardware import host_settings, pci
from ansible_collections.accel.nodes.plugins.module_utils._system import timeouts
from ansible_collections.accel.nodes.plugins.module_utils._system.commands import Output
from ansible_collections.accel.nodes.plugins.module_utils._vendors import mellanox_settings

from tests.unit.sysfs import add_function, put

GPU, FIRST, SECOND = "0000:11:00.0", "0000:21:00.0", "0000:31:00.0"
CPU = "devices/system/cpu"
# mstflint 4.21 leaves no space after a name of 36 characters or more, or after a value of just 16.
OLD_TABLE = """
Device #1:
----------

Device type:    ConnectX7
Description:    NVIDIA ConnectX-7 HHHL Adapter card; 400GbE / NDR IB (default mode)
Device:         0000:21:00.0

Configurations:                              Default         Current         Next Boot
         MEMIC_SIZE_LIMIT                    _256KB(1)       _256KB(1)       _256KB(1)
*        LINK_TYPE_P1                        IB(1)           ETH(2)          ETH(2)
*        NUM_OF_VFS                          16              16              8
         P2P_ORDERING_MODE                   DEVICE_DEFAULT(0) DEVICE_DEFAULT(0) DEVICE_DEFAULT(0)
         CRYPTO_POLICY                       UNRESTRICTED(10)UNRESTRICTED(10)UNRESTRICTED(10)
         ESWITCH_HAIRPIN_DESCRIPTORS         Array[0..7]     Array[0..7]     Array[0..7]
         VIRTIO_NET_EMULATION_SUBSYSTEM_VENDOR_ID6900            6900            6900
*        EXP_ROM_VIRTIO_NET_UEFI_x86_ENABLE_P1True(1)         False(0)        False(0)
         BOOT_PKEY_P1                        0               N/A             0
The '*' shows parameters with next value different from default/current value.
"""
NEW_TABLE = "\n".join(
    [
        f"{'Configurations:':<56}{'Default':<33} {'Current':<33} Next Boot",
        f"*       {'ATS_ENABLED':<48}{'False(0)':<33}{'True(1)':<33}False(0)",
        f"*RO     {'NUM_OF_PF':<48}{'1':<33}{'1':<33}2",
        f"        {'ROCE_CONTROL':<48}{'ROCE_ENABLE(2)':<33}{'ROCE_ENABLE(2)':<33}ROCE_ENABLE(2)",
        "The '*' shows parameters with next value different from default/current value.",
        "\nThe 'RO' shows parameters which are for read only and cannot be changed\n",
    ]
)
MLNX_QOS = """****** WARNING: lldpad service is running and may overwrite your settings ******

DCBX mode: OS controlled
Priority trust state: dscp
dscp2prio mapping:
\tprio:0 dscp:07,06,05,04,03,02,01,00,
\tprio:3 dscp:31,30,29,28,27,26,25,24,
\tprio:7 dscp:63,62,61,60,59,58,57,56,
\tprio:7 dscp:48,
Receive buffer size (bytes): 19872,220896,0,0,0,0,0,0,max_buffer_size=4151520
Cable len: 7
PFC configuration:
\tpriority    0   1   2   3   4   5   6   7
\tenabled     0   0   0   1   0   0   0   0
\tbuffer      0   1   0   1   0   0   0   0
tc: 0 ratelimit: unlimited, tsa: vendor
\t priority:  1
"""
DCB_PFC = "prio-pfc 0:off 1:off 2:off 3:on 4:off 5:off 6:off 7:off \n"
LOSSLESS = {"trust": "dscp", "DSCP map": "48:7", "PFC": "on priority 3"}


def kernel(root, files, adapters=()):
    put(root, files)
    devices = {"accelerators": [{"pci_address": GPU}], "rdma_adapters": [{"pci_address": each} for each in adapters]}
    return host_settings.kernel(devices, root, root / "proc")


def idle(cpu, **disabled):
    states = enumerate(disabled.items())
    pairs = (
        (index, part, value) for index, own in states for part, value in zip(("name", "disable"), own, strict=True)
    )
    return {f"{CPU}/cpu{cpu}/cpuidle/state{index}/{part}": value for index, part, value in pairs}


def test_a_server_shows_each_setting(tmp_path):
    put(add_function(tmp_path, GPU, "1002:74a1", "1200"), {"iommu_group/type": "identity"})
    put(add_function(tmp_path, FIRST, "15b3:1021", "0200"), {"iommu_group/type": "DMA-FQ"})
    pools = {"2048kB": (520, 8), "1048576kB": (4, 0), "64kB": (3, 3)}
    files = {
        "proc/sys/kernel/numa_balancing": 1,
        f"{CPU}/cpufreq/boost": 1,
        f"{CPU}/cpufreq/policy0/scaling_governor": "schedutil",
        f"{CPU}/cpufreq/policy1/scaling_governor": "performance",
        f"{CPU}/cpufreq/policy2/affected_cpus": "",
        **idle(0, POLL=0, C1=0, C1E=0, C6=1),
        **idle(1, POLL=0, C1=0, C1E=1, C6=1),
        **idle(2, POLL=0, C1=0, C1E=0, C6=0),
        f"{CPU}/cpu2/online": 0,
        "kernel/mm/transparent_hugepage/enabled": "[always] madvise never",
        "kernel/mm/transparent_hugepage/defrag": "always defer [defer+madvise] madvise never",
        **{f"kernel/mm/hugepages/hugepages-{size}/nr_hugepages": own[0] for size, own in pools.items()},
        **{f"kernel/mm/hugepages/hugepages-{size}/surplus_hugepages": own[1] for size, own in pools.items()},
        "devices/system/memory/auto_online_blocks": "online_movable",
    }
    assert kernel(tmp_path, files, [FIRST]) == {
        "IOMMU": "passthrough",
        "IOMMU for the adapters": "translated",
        "NUMA balancing": "enabled",
        "governor": "performance and schedutil",
        "C-states": "POLL, C1, C1E on some CPUs",
        "transparent huge pages": "always",
        "huge page defrag": "defer+madvise",
        "reserved huge pages": "512 x 2048kB, 4 x 1048576kB",
        "hot-plugged memory": "online_movable",
    }


def test_a_guest_has_no_iommu_governor_or_idle_state(tmp_path):
    add_function(tmp_path, GPU, "10de:2330", "0302")
    found = kernel(tmp_path, {f"{CPU}/cpu0/online": 1})
    assert [found[name] for name in ("IOMMU", "governor", "C-states")] == ["disabled", "none", "none"]


def test_without_sysfs_nothing_is_taken_for_off(tmp_path):
    assert set(kernel(tmp_path, {}).values()) == {None}


def firmware(text, rc=0):
    return mellanox_settings.parse_firmware("mstconfig", Output(rc, text, ""))


def test_the_old_table_gives_the_current_values_even_where_columns_touch():
    found = firmware(OLD_TABLE)
    assert found["current"] == {
        "MEMIC_SIZE_LIMIT": "_256KB(1)",
        "LINK_TYPE_P1": "ETH(2)",
        "NUM_OF_VFS": "16",
        "P2P_ORDERING_MODE": "DEVICE_DEFAULT(0)",
        "CRYPTO_POLICY": "UNRESTRICTED(10)",
        "VIRTIO_NET_EMULATION_SUBSYSTEM_VENDOR_ID": "6900",
        "EXP_ROM_VIRTIO_NET_UEFI_x86_ENABLE_P1": "False(0)",
    }
    assert found["changed"] == ["LINK_TYPE_P1", "EXP_ROM_VIRTIO_NET_UEFI_x86_ENABLE_P1"]
    assert (found["pending"], found["problem"]) == ({"NUM_OF_VFS": "8"}, "")


def test_the_new_table_has_read_only_rows_which_are_never_pending():
    found = firmware(NEW_TABLE)
    assert found["current"] == {"ATS_ENABLED": "True(1)", "NUM_OF_PF": "1", "ROCE_CONTROL": "ROCE_ENABLE(2)"}
    assert found["pending"] == {"ATS_ENABLED": "False(0)"}


def test_a_table_with_failed_queries_is_kept_with_its_problem():
    error = "-E- Failed to query some of the TLVs:\n    Failed to query the next values of the following TLVs:\n"
    found = firmware(f"{NEW_TABLE}{error}    nv_a nv_b nv_c nv_d \n", 3)
    assert found["current"] == firmware(NEW_TABLE)["current"]
    assert found["problem"] == "mstconfig exited with 3: -E- Failed to query some of the TLVs:"


@pytest.mark.parametrize(
    ("text", "rc", "problem"),
    [
        ("-E- Failed to open the device\n", 3, "mstconfig exited with 3: -E- Failed to open the device"),
        ("Configurations:      Next Boot\n         SRIOV_EN    True(1)\n", 0, "does not tell its current settings"),
        (OLD_TABLE, 124, "mstconfig gave no answer in 40 s"),
        ("", 0, "mstconfig printed no settings"),
    ],
)
def test_an_answer_without_current_values_is_a_problem(text, rc, problem):
    found = firmware(text, rc)
    assert not found["current"]
    assert problem in found["problem"]


def test_both_tools_say_the_same_of_one_port():
    assert mellanox_settings.parse_mlnx_qos(MLNX_QOS) == LOSSLESS
    assert mellanox_settings.parse_dcb(DCB_PFC, "dscp-prio 26:3 48:7 \n") == LOSSLESS
    plain = {"trust": "pcp", "DSCP map": "default", "PFC": "disabled"}
    assert mellanox_settings.parse_dcb(DCB_PFC.replace(":on", ":off"), "") == plain


class Server:
    """Adapters in sysfs, and the only programs that the reader finds."""

    def __init__(self, root, monkeypatch):
        self.sysfs, self.bin, self.log = root / "sys", root / "bin", root / "calls"
        self.bin.mkdir()
        monkeypatch.setenv("PATH", f"{self.bin}:/usr/bin:/bin")
        monkeypatch.setattr(mellanox_settings, "which", lambda name: (self.bin / name).exists())

    def adapter(self, address, name, layer="Ethernet", state="4: ACTIVE", **more):
        function = add_function(self.sysfs, address, "15b3:1021", "0200")
        device = function / "infiniband" / name
        put(device / "ports/1", {"link_layer": layer, "state": state, "gid_attrs/ndevs/0": "bond0"})
        put(function, {f"net/eth{name[-1]}/dev_port": 0, **more})
        (device / "device").symlink_to(function)
        (self.sysfs / "class/infiniband").mkdir(parents=True, exist_ok=True)
        (self.sysfs / "class/infiniband" / name).symlink_to(device)
        return function

    def program(self, name, text, then=""):
        (self.bin / f"{name}.txt").write_text(text)
        (self.bin / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {self.log}\ncat "$0.txt"\n{then}\n')
        (self.bin / name).chmod(0o755)

    def read(self):
        return mellanox_settings.observe(pci.discover({}, self.sysfs)["rdma_adapters"], self.sysfs).values()


@pytest.fixture
def server(tmp_path, monkeypatch):
    return Server(tmp_path, monkeypatch)


def test_each_card_is_asked_once_and_only_active_roce_ports_for_qos(server):
    ecn = {f"net/eth0/ecn/roce_rp/enable/{each}": int(each == 3) for each in range(8)}
    rules = "Global tclass=106\nsrc_ip=10.0.0.1,tclass=8"
    server.adapter(FIRST, "mlx5_0", **ecn, **{"infiniband/mlx5_0/tc/1/traffic_class": rules})
    server.adapter("0000:21:00.1", "mlx5_1", state="1: DOWN")
    server.adapter("0000:21:01.2", "mlx5_2", physfn="")
    server.adapter(SECOND, "mlx5_3", layer="InfiniBand")
    server.adapter("0000:41:00.0", "mlx5_4", layer="InfiniBand", vpd="SMDL=SW_MNG")
    server.program("mlxconfig", OLD_TABLE)
    server.program("mlnx_qos", MLNX_QOS)
    (table,), (port,) = server.read()
    assert (table["addresses"], table["pending"]) == ([FIRST, SECOND], {"NUM_OF_VFS": "8"})
    own = {"ECN as a sender": "on priority 3", "ECN as a receiver": None, "traffic class": "106"}
    assert (port["values"], port["problem"]) == (LOSSLESS | own, "")
    queries = [f"mlxconfig -d {address} -e query" for address in (FIRST, SECOND)]
    assert sorted(server.log.read_text().splitlines()) == ["mlnx_qos -i eth0", *queries]


def test_missing_and_failing_tools_are_named(server):
    server.adapter(FIRST, "mlx5_0")
    (table,), (port,) = server.read()
    assert table["problem"] == "neither mlxconfig nor mstconfig is installed"
    assert port["problem"] == "neither mlnx_qos nor dcb is installed"
    server.program("dcb", DCB_PFC, '[ "$2" = pfc ] || { echo "Attribute read: Operation not supported" >&2; exit 1; }')
    _, (port,) = server.read()
    assert port["problem"] == "dcb exited with 1: Attribute read: Operation not supported"
    assert set(port["values"].values()) == {None}


def test_slow_tools_wait_together_and_may_clean_up(server, monkeypatch):
    monkeypatch.setattr(mellanox_settings, "SECONDS", 0.3)
    for number in range(8):
        server.adapter(f"0000:2{number}:00.0", f"mlx5_{number}", layer="InfiniBand")
    server.program("mstconfig", "", f"trap 'echo unlocked >> {server.log}; exit' TERM; sleep 30 & wait")
    started = time.monotonic()
    (table,), _ = server.read()
    assert time.monotonic() - started < 8 * 0.3
    assert table["problem"] == "mstconfig gave no answer in 0.3 s"
    assert "unlocked" in server.log.read_text()


def test_no_tool_is_started_on_a_node_that_hangs(server):
    server.adapter(FIRST, "mlx5_0", layer="InfiniBand")
    server.program("mstconfig", OLD_TABLE)
    with timeouts.inquiring(wary=True):
        (table,), _ = server.read()
    assert "hangs" in table["problem"]
    assert not server.log.exists()
