"""Stand-ins for the queries of mstconfig, mlnx_qos and dcb. They log each call, and take no command that sets.

mstconfig   Mellanox/mstflint@d3544651 (4.21, as Debian 12 has it) mlxconfig/mlxcfg_ui.cpp
mlnx_qos    Mellanox/mlnx-tools@8fbfd9c python/mlnx_qos, and `printAppSelector` of its dcbnetlink.py
dcb         iproute2/iproute2@83699d3d (6.1) dcb/dcb_pfc.c and dcb/dcb_app.c

The errors of mstconfig and dcb for an absent device are those that Debian 12's programs gave.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from .kit_rdma import adapters
from .model import RUNTIME, Machine, load_faults

CALLS = RUNTIME / "adapter-tools.log"
_DEVICES = Path("/sys/bus/pci/devices")
_MLX_CFG_ERROR = 3
_BOOLEAN = ("False", "True")
# Each setting's default, with the names of its values where it has any
_FIRMWARE: dict[str, tuple[int, tuple[str, ...]]] = {
    "NUM_OF_VFS": (0, ()),
    "SRIOV_EN": (0, _BOOLEAN),
    "LINK_TYPE_P1": (2, ("", "IB", "ETH")),
    "ATS_ENABLED": (0, _BOOLEAN),
    "PCI_WR_ORDERING": (0, ("per_mkey", "force_relax")),
    "P2P_ORDERING_MODE": (0, ("DEVICE_DEFAULT", "SECURE_NONE", "SECURE_TRUST", "SECURE_ALL")),
    "CNP_DSCP_P1": (48, ()),
    "VIRTIO_NET_EMULATION_SUBSYSTEM_VENDOR_ID": (6900, ()),
}


def _parser() -> argparse.ArgumentParser:
    with CALLS.open("a") as log:
        print(Path(sys.argv[0]).name, *sys.argv[1:], file=log)
    return argparse.ArgumentParser()


def _faults(pattern: str) -> list[tuple[str, str]] | None:
    """The faults of the adapter that has this path in sysfs, or None if no adapter has it."""
    found = [path.name for own in _DEVICES.glob(pattern) for path in own.parent.parent.glob("infiniband/*")]
    if not found:
        return None
    is_first = adapters(Machine.load())[0].name in found
    return [(fault.kind, fault.value) for fault in load_faults() if is_first]


def _row(name: str, faults: list[tuple[str, str]]) -> str:
    default, words = _FIRMWARE[name]
    given = {kind: int(value.partition("=")[2]) for kind, value in faults if value.startswith(f"{name}=")}
    current = given.get("firmware-setting", default)
    following = given.get("firmware-pending", current)
    texts = [f"{words[number]}({number})" if words else str(number) for number in (default, current, following)]
    columns = "".join(f"{text:<16}" + " " * (len(text) > 16) for text in texts)
    return f"{' ' if default == current == following else '*'}        {name:<36}{columns}"


def mstconfig() -> None:
    parser = _parser()
    parser.add_argument("-d", "--dev", required=True)
    parser.add_argument("-e", "--enable_verbosity", action="store_true", required=True)
    parser.add_argument("command", choices=("q", "query"))
    address = parser.parse_args().dev
    faults = _faults(f"{address}/infiniband/*")
    if faults is None or "firmware-locked" in dict(faults):
        print("-E- Failed to open the device")
        sys.exit(_MLX_CFG_ERROR)
    print(f"\nDevice #1:\n----------\n\n{'Device type:':<16}{'ConnectX7':<16}\n{'Device:':<16}{address:<16}\n")
    print(f"{'Configurations:':<16}{'Default':>36}{'Current':>16}{'Next Boot':>18}")
    rows = [_row(name, faults) for name in _FIRMWARE]
    print(*rows, sep="\n")
    if any(row.startswith("*") for row in rows):
        print("The '*' shows parameters with next value different from default/current value.")


def _is_lossless(interface: str, error: str) -> bool:
    """Tell whether the interface trusts DSCP and has PFC on priority 3. Exit with the error if there is none such."""
    if (faults := _faults(f"*/net/{interface}")) is None:
        sys.exit(error)
    return "qos-lost" not in dict(faults)


def mlnx_qos() -> None:
    parser = _parser()
    parser.add_argument("-i", "--interface", required=True)
    lossless = _is_lossless(parser.parse_args().interface, "ETS features are not supported on your system")
    print(f"DCBX mode: OS controlled\nPriority trust state: {'dscp' if lossless else 'pcp'}")
    if lossless:
        print("dscp2prio mapping:")
        for priority in range(8):
            print(f"\tprio:{priority} dscp:" + "".join(f"{8 * priority + 7 - each:02}," for each in range(8)))
    print("Receive buffer size (bytes): 19872,220896,0,0,0,0,0,0,max_buffer_size=4151520\nCable len: 7")
    flags = "".join(f"{int(lossless and priority == 3)}   " for priority in range(8))
    print(f"PFC configuration:\n\tpriority    0   1   2   3   4   5   6   7\n\tenabled     {flags}")
    print(f"\tbuffer      {flags}")
    for priority in range(8):
        print(f"tc: {priority} ratelimit: unlimited, tsa: vendor\n\t priority:  {priority}")


def dcb() -> None:
    parser = _parser()
    parser.add_argument("-N", "--Numeric", action="store_true", required=True)
    for name, choices in {"object": ("pfc", "app"), "verb": ("show",), "dev": ("dev",), "interface": None}.items():
        parser.add_argument(name, choices=choices)
    parser.add_argument("attribute", choices=("prio-pfc", "dscp-prio"))
    given = parser.parse_args()
    lossless = _is_lossless(given.interface, "Attribute read: No such device")
    if given.object == "pfc":
        print("prio-pfc " + "".join(f"{each}:{'on' if lossless and each == 3 else 'off'} " for each in range(8)))
    elif lossless:
        print("dscp-prio " + "".join(f"{dscp}:{dscp // 8} " for dscp in range(64)))
