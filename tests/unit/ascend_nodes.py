"""Synthetic observations of a node with two 910B3. No real node produced any of this."""

from __future__ import annotations

from tests.unit import observations
from tests.unit.observations import OLD, merged

ADDRESSES = ("0000:21:00.0", "0000:31:00.0")
INVENTORY = {"cann_version": "8.2.RC1", "cann_allow_firmware": True, "rocm_version": None}
STACK = {"driver": "25.2.0", "runtime": "7.1.RC1", "toolkit": "8.2.RC1", "kernels": "8.2.RC1", "toolbox": "7.1.RC1"}
NODES = [f"/dev/{name}" for name in ("davinci0", "davinci1", "davinci_manager", "devmm_svm", "hisi_hdc")]


def devices(model, pci_id, addresses):
    npu = {"vendor": "ascend", "model": model, "pci_id": pci_id, "numa_node": 1, "driver": None}
    return [{**npu, "pci_address": address} for address in addresses]


def mapping(pairs):
    rows = (f"{card} {chip} {logic} Ascend X" for logic, (card, chip) in enumerate(pairs))
    return "\n".join(("NPU ID Chip ID Chip Logic ID Chip Name", *rows))


def npu_smi(driver="25.2.0", firmware="7.7.0.6.1"):
    rows = [
        f"| {card} 910B3 | OK | 90.0 40 0 / 0 |\n| 0 | {address} | 0 0 / 0 1 / 65536 |\n+===+\n"
        for card, address in enumerate(ADDRESSES)
    ]
    headings = (
        "| NPU Name | Health | Power(W) Temp(C) Hugepages-Usage(page) |\n"
        "| Chip | Bus-Id | AICore(%) Memory-Usage(MB) HBM-Usage(MB) |\n"
    )
    answers = {"info": f"| npu-smi {driver} Version: {driver} |\n+---+\n{headings}+===+\n{''.join(rows)}"}
    answers["mapping"] = mapping([(0, 0), (1, 0)])
    for card in "01":
        head = f"NPU ID : {card}\nChip Count : 1\n"
        versions = f"Software Version : {driver}\nFirmware Version : {firmware}\n"
        answers[f"board {card}"] = f"{head}{versions}Serial Number : S{card}\n"
        answers[f"ecc {card}"] = f"{head}HBM Single Bit Error Count : 0\nHBM Double Bit Error Count : 0\nChip ID : 0\n"
    return answers


def edited(observed, changes):
    """Keys that start with `npu__` are below the vendor's own state."""
    return merged(observed, {key.replace("npu__", "vendors__ascend__", 1): value for key, value in changes.items()})


def bare(**changes):
    state = {
        **{"subsystems": {}, "install_info": "", "records": {}, "built_for": [], "inodes": {}, "kept": {}},
        **{"hccn_tool": "hccn_tool", "hccn_conf": "", "hccn": {}, "missing_packages": [], "marks": []},
        **{"dkms_conf": "", "toolkits": []},
        "npu_smi": {"info": "npu-smi: No such file or directory"},
        "account": dict.fromkeys(("uid", "gid", "uid_owner", "gid_owner")),
    }
    npus = devices("910B", "19e5:d802", ADDRESSES)
    return edited(observations.bare(accelerators=npus, modules={}, vendors={"ascend": state}), changes)


def install_info(for_all="no", user="HwHiAiUser"):
    return f"UserName={user}\nUserGroup={user}\nDriver_Install_For_All={for_all}\n"


def working(**changes):
    """With INVENTORY's stack, installed through DKMS."""
    records = {name: f"version={version}\n" for name, version in STACK.items()}
    logs = {"/var/log/mindx-dl": [0, 0, 0o755], "/var/log/mindx-dl/devicePlugin": [0, 0, 0o750]}
    observed = bare(
        npu__records=records | {"firmware": "Version=7.7.0.6.1\npackage_version=25.2.0\n"},
        npu__install_info=install_info(),
        npu__built_for=[OLD],
        npu__dkms_conf='MAKE[0]="make KERNEL_UNAME=$kernelver"',
        npu__npu_smi=npu_smi(),
        npu__inodes={path: [1000, 1000, 0o660] for path in NODES} | logs,
        npu__account={"uid": 1000, "gid": 1000, "uid_owner": "HwHiAiUser", "gid_owner": "HwHiAiUser"},
        dkms=[{"name": "davinci_ascend", "version": "1.0", "kernel": OLD}],
    )
    return edited(observed, changes)


MAP_950 = "NPU ID Slot ID Chip ID Chip Phy-ID Chip Name\n0 4 0 0 Ascend950PR\n1 5 0 1 Ascend950PR\n"


def table_950(addresses=ADDRESSES):
    rows = "".join(
        f"| {card} | Ascend950PR | OK | 201.5 {50 + card} 0 / 0 |\n"
        f"| | | {address} | 0 0 / 0 {4000 + 100000 * card}/ 114688 |\n+===+\n"
        for card, address in enumerate(addresses)
    )
    return (
        "+---+\n| npu-smi 25.7.rc1 Version: 25.7.rc1 |\n+---+\n"
        "| NPU ID | Name | Health | Power(W) Temp(C) Hugepages-Usage(page) |\n"
        f"| | | Bus-Id | NPU Util(%) Memory-Usage(MB) HBM-Usage(MB) |\n+===+\n{rows}+---+\n"
        "| NPU ID | Process id | Process name | Process memory(MB) | Process id in container |\n+===+\n"
        "| No running processes found in NPU 0 |\n+===+\n| 1 | 977 | python | 99000 | 12 |\n+===+\n"
    )


def ecc_950(card, errors=0):
    kinds = ("Error Count", "Aggregate Total Err Cnt", "Isolated Pages Count")
    counters = "".join(f"HBM Single Bit {kind} : 0\nHBM Double Bit {kind} : {errors}\n" for kind in kinds)
    return f"NPU ID : {card}\n{counters}"


def working_950(**changes):
    answers = npu_smi() | {"info": table_950(), "mapping": MAP_950, "ecc 0": ecc_950(0), "ecc 1": ecc_950(1)}
    observed = working(accelerators=devices("Atlas350", "19e5:d806", ADDRESSES), npu__npu_smi=answers)
    del observed["vendors"]["ascend"]["inodes"]["/dev/devmm_svm"]
    return edited(observed, changes)


def situation(observed, **variables):
    return observations.situation(observed, **INVENTORY | variables)
