"""The state of a node's Ascend NPUs."""

from __future__ import annotations

import contextlib
import grp
import pwd
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Iterable, Mapping, Sequence, TypedDict, TypeVar

from .._hardware import pci
from .._state import artifacts
from .._system import job
from .._system.commands import read, run, which
from . import ascend_installers
from .declaration import Support

_T = TypeVar("_T")

ACCOUNT = "HwHiAiUser"
HOME = Path("/usr/local/Ascend")
RUNTIME = HOME / "Ascend-Docker-Runtime/ascend-docker-runtime"
HCCN_CONF = "/etc/hccn.conf"
PCI_MODULE = "drv_pcie_host"
SHARED_NODES = ("/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc")
LOG_DIRECTORIES = {"/var/log/mindx-dl": 0o755, "/var/log/mindx-dl/devicePlugin": 0o750}
DKMS_MODULE = "davinci_ascend"
PIP = "python3-pip"  # for the toolkit's wheels; the other tools are for the driver
# What the installers run and a minimal system lacks, by package: any one of its programs will do. The names hold in
# both families, but for `which` and `chkconfig`, whose programs every Debian system has.
TOOLS = {
    **{name: (name,) for name in ("dkms", "gcc", "make", "which")},
    "net-tools": ("ifconfig",),
    "pciutils": ("lspci",),
    "e2fsprogs": ("chattr",),
    "chkconfig": ("chkconfig", "update-rc.d"),
    PIP: ("pip3",),
}
# Before CANN 8.5, and from it on.
_RECORDS = {
    "toolkit": ("ascend-toolkit/latest/*/ascend_toolkit_install.info", "cann/*/ascend_toolkit_install.info"),
    "kernels": ("ascend-toolkit/latest/opp_kernel/version.info", "cann/*/ascend_ops_install.info"),
    "toolbox": ("toolbox/latest/ascend_toolbox_install.info", "toolbox/latest/*/ascend_toolbox_install.info"),
    "runtime": ("Ascend-Docker-Runtime/ascend_docker_runtime_install.info",),
}


class Account(TypedDict):
    uid: int | None
    gid: int | None  # of the group that owns the devices
    uid_owner: str | None  # who has the wanted ids
    gid_owner: str | None


class Toolkit(TypedDict):
    directory: str
    record: str  # empty for one that is half installed, or half removed
    uninstaller: str | None


class AscendState(TypedDict):
    subsystems: dict[str, str]  # by PCI address
    install_info: str
    records: dict[str, str]  # the version file of each installed component
    toolkits: list[Toolkit]  # those that a default path leads to
    built_for: list[str]  # kernels
    dkms_conf: str
    npu_smi: dict[str, str]  # by query: info, mapping, board CARD, ecc CARD and health CARD/CHIP
    hccn_tool: str
    hccn_conf: str
    hccn: dict[str, str]  # by query: ip PORT, link PORT, speed PORT and net_health PORT
    inodes: dict[str, list[int]]  # uid, gid and mode of the device nodes and log directories
    account: Account
    missing_packages: list[str]
    marks: list[str]
    kept: dict[str, list[str]]


def _setting(text: str, key: str, default: str) -> str:
    found = re.search(rf"^{key}=(\S+)", text, re.MULTILINE)
    return found[1] if found else default


def _records(root: Path) -> dict[str, str]:
    """Return the version file of each installed component."""
    paths = {name: root / name / "version.info" for name in ("driver", "firmware")}
    for name, patterns in _RECORDS.items():
        # Both layouts can be there, and the one that was installed last counts.
        found = [path for pattern in patterns for path in HOME.glob(pattern) if path.exists()]
        if found:
            paths[name] = max(found, key=lambda path: path.stat().st_ctime_ns)
    return {name: text for name, path in paths.items() if (text := read(path))}


def toolkits() -> list[Toolkit]:
    """Follow the default paths of both layouts. From CANN 8.5 on they lead to one directory."""
    found = {}
    old, new = HOME / "ascend-toolkit/latest", HOME / "cann"
    for default in (path for path in (old, new) if path.is_symlink() or (path == old and path.exists())):
        records = [path.resolve() for path in default.glob("*/ascend_toolkit_install.info") if path.exists()]
        directory = records[0].parent.parent if records else default.resolve()
        uninstaller = directory / "cann_uninstall.sh"
        found[directory] = Toolkit(
            directory=str(directory),
            record=(read(records[0]) or "") if records else "",
            uninstaller=str(uninstaller) if uninstaller.exists() else None,
        )
    return list(found.values())


def _answer(argv: Sequence[str]) -> str:
    """Return what a tool says. Its exit codes are not documented, so the text decides. A busy one is asked again."""
    for pause in (0, 1, 2):
        time.sleep(pause)
        output = run(argv, timeout=60)
        if "try again" not in (output.stdout + output.stderr).lower():
            break
    if output.rc < 0:  # what it printed until then is not its answer
        return f"{argv[0]}: killed by signal {-output.rc}"
    return "\n".join(filter(None, (output.stdout, output.stderr if output.rc or not output.stdout else "")))


def _answers(queries: Mapping[str, Sequence[str]]) -> dict[str, str]:
    with ThreadPoolExecutor(4) as pool:
        return dict(zip(queries, pool.map(_answer, queries.values())))


def _npu_smi(program: str) -> dict[str, str]:
    first = _answers({"info": [program, "info"], "mapping": [program, "info", "-m"]})
    chips = re.findall(r"^\s*(\d+)\s+(-?\d+)\s+\d+\s", first["mapping"], re.MULTILINE)
    has_chip_ids = "Chip Logic ID" in first["mapping"]  # the 950 generation has a slot there, and refuses -c
    queries = {
        f"{topic} {card}": [program, "info", "-t", topic, "-i", card] for card, _ in chips for topic in ("board", "ecc")
    }
    if len(re.findall(r"\| +OK +\|", first["info"])) < len(chips):
        for card, chip in chips:
            name, choice = (chip, ["-c", chip]) if has_chip_ids else ("0", [])
            queries[f"health {card}/{name}"] = [program, "info", "-t", "health", "-i", card, *choice]
    return {**first, **_answers(queries)}


def _hccn(program: str, configuration: str, chips: Iterable[str]) -> dict[str, str]:
    """Ask for the link of each chip's port, and for the address and health of those that are configured."""
    addressed = re.findall(r"^(?:IPv6)?address_(\d+)=", configuration, re.MULTILINE)
    asked = [(each, port) for port in addressed for each in ("ip", "net_health")]
    asked += [(each, port) for port in dict.fromkeys([*addressed, *chips]) for each in ("link", "speed")]
    return _answers({f"{each} {port}": [program, "-i", port, f"-{each}", "-g"] for each, port in asked})


def _inodes(paths: Iterable[Path]) -> dict[str, list[int]]:
    found = {}
    for path in paths:
        with contextlib.suppress(OSError):
            status = path.stat()
            found[str(path)] = [status.st_uid, status.st_gid, status.st_mode & 0o777]
    return found


def _if_known(look_up: Callable[[], _T]) -> _T | None:
    """Return the answer of the user or group database, or None where it has no such entry."""
    try:
        return look_up()
    except KeyError:
        return None


def missing_packages() -> list[str]:
    """List the packages whose programs Huawei's installers run and the node lacks."""
    return [package for package, programs in TOOLS.items() if not any(map(which, programs))]


def observe(devices: list[pci.PciDevice], *, portless: list[str], uid: int = 1000, gid: int = 1000) -> AscendState:
    """Read the installed components and ask the tools.

    `portless` names the models that have no network ports. `uid` and `gid` are those that the account is to have.
    """
    install_info = read("/etc/ascend_install.info") or ""
    hccn_conf = read(HCCN_CONF) or ""
    root = Path(_setting(install_info, "Driver_Install_Path_Param", str(HOME)))
    hccn_tool = str(root / "driver/tools/hccn_tool")
    idle = not job.running()  # a tool that opens the devices would make a running installer fail
    modules = (Path("/lib/modules").glob(f"*/{place}/**/{PCI_MODULE}.ko*") for place in ("updates", "extra"))
    chips = [path for path in Path("/dev").glob("davinci*") if re.fullmatch(r"davinci\d+", path.name)]
    has_ports = not any(device["model"] in portless for device in devices)
    ported = [path.name[len("davinci") :] for path in sorted(chips)] if has_ports else []
    return AscendState(
        subsystems={
            device["pci_address"]: pci.identifier(pci.function_at(device["pci_address"]), "subsystem_device")
            for device in devices
        },
        install_info=install_info,
        records=_records(root),
        toolkits=toolkits(),
        built_for=sorted({path.parts[3] for paths in modules for path in paths}),
        dkms_conf="".join(read(path) or "" for path in Path("/usr/src").glob(f"{DKMS_MODULE}-*/dkms.conf")),
        npu_smi=_npu_smi(which("npu-smi") or str(root / "driver/tools/npu-smi")) if idle else {},
        hccn_tool=hccn_tool,
        hccn_conf=hccn_conf,
        hccn=_hccn(hccn_tool, hccn_conf, ported) if idle else {},
        inodes=_inodes([*sorted(chips), *map(Path, (*SHARED_NODES, *LOG_DIRECTORIES))]),
        account=Account(
            uid=_if_known(lambda: pwd.getpwnam(ACCOUNT).pw_uid),
            gid=_if_known(lambda: grp.getgrnam(_setting(install_info, "UserGroup", ACCOUNT)).gr_gid),
            uid_owner=_if_known(lambda: pwd.getpwuid(uid).pw_name),
            gid_owner=_if_known(lambda: grp.getgrgid(gid).gr_name),
        ),
        missing_packages=missing_packages(),
        marks=sorted(path.name for path in ascend_installers.MARKS.glob("*")),
        kept=artifacts.kept(),
    )


def support() -> Support:
    return Support(
        commands={"npu-smi": ["npu-smi", "info"]},
        devices=("/dev/davinci*",),
        files=("/var/log/ascend_seclog/ascend_install.log",),
    )
