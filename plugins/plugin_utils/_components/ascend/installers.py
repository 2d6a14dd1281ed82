"""The command lines of Huawei's installers, as steps of one job on the node, and what has to go before them.

Once a toolkit is installed, every default path has to lead to it. Before CANN 8.5, ascend-toolkit/latest is a
directory of links. From then on it is a link to `cann`, through which an older installer would write into the newer
release.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from ....module_utils._observation import Observation
from ....module_utils._state.journal import STATE
from ....module_utils._vendors import ascend_installers
from ....module_utils._vendors.ascend import HOME, PCI_MODULE, Toolkit
from ....module_utils._vendors.ascend_installers import MARKS, SCRATCH
from ..._core import versions
from ..._core.model import Change, Disruption
from ..._core.operations import JobStep, NodeOperation, RunFirmwareJob, RunJob
from ..._core.variables.cann import release
from ..._tools import ascend_files
from . import state
from .state import ROLE

_MEMBERS = {"driver": "*npu-driver*.run", "firmware": "*npu-firmware*.run", "toolkit": "*toolkit*.run"}
_LOG = "/var/log/ascend_seclog/ascend_install.log"
# The runtime's installer insists on editing a containerd configuration, and the real one has another owner.
_DECOY = STATE / "ascend-runtime.toml"
# Up to v26.0 it fails without the second table on cgroup v2 and the third on v1, and cannot edit version 3
# (Ascend/mind-cluster, component/ascend-docker-runtime/install/process/containerd_process.go).
_DECOY_LINES = (
    "version = 2",
    '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]',
    'runtime_type = "io.containerd.runc.v2"',
    '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]',
    'BinaryName = ""',
    '[plugins."io.containerd.runtime.v1.linux"]',
    'runtime = "runc"',
)
# Arguments: the mark, the installer's directory, a second exit code that means success, and the flags.
# `yes` answers the licence prompt, on which the runtime's installer would spin at the end of its input.
_RUN = f"""\
mark=$1 directory=$2 also=$3; shift 3
mkdir -p "${{mark%/*}}" && touch "$mark" && sync "$mark" || exit
yes 2>/dev/null | HOME=/root TMPDIR={SCRATCH} bash "$directory"/*.run "$@"
status=$?
[ $status = 0 ] || [ $status = "$also" ] || {{ echo "The installer exited with $status"; exit 1; }}
sync && rm "$mark"
"""
# Arguments: the mark, Huawei's directory, the uninstaller if any, and "unified" if the coming toolkit is.
# The default paths go even if the uninstaller fails, so that the next run does not meet it again.
_CLEAR = """\
mark=$1 home=$2 uninstaller=$3 layout=$4 status=0
mkdir -p "${mark%/*}" && touch "$mark" && sync "$mark" || exit
[ -z "$uninstaller" ] || HOME=/root bash "$uninstaller" </dev/null || status=1
cd "$home" 2>/dev/null || exit $status
for path in cann ascend-toolkit/set_env.sh ascend-toolkit/latest; do
    if [ -L $path ]; then
        rm $path || exit
    elif [ -e $path ] && [ $path != cann ] && [ "$layout" = unified ]; then
        mv -T --backup=numbered $path $path.old || exit
    fi
done
exit $status
"""


@dataclass(frozen=True)
class Unpack(NodeOperation):
    """Get an installer out of the file in which Huawei publishes it."""

    name = "ascend_unpack"
    file: str
    component: str
    pattern: str


@dataclass(frozen=True)
class InstallerRun:
    """One run of an installer, which installs or removes a component."""

    component: str
    version: str  # the driver's, for the firmware
    file: str  # on the node
    removes: bool = False
    clears: tuple[Clearance, ...] = ()  # before a toolkit's installer

    def __str__(self) -> str:
        return f"the firmware of {self.version}" if self.component == "firmware" else f"{self.component} {self.version}"


def installing(observed: Observation, component: str, version: str, file: str) -> InstallerRun:
    """Return the run that installs a component, after whatever is in its way has gone."""
    clears = toolkits_in_the_way(observed, version) if component == "toolkit" else ()
    return InstallerRun(component, version, file, clears=clears)


def unpack(run: InstallerRun) -> Change:
    """Return the change that gets a run's installer out of its file."""
    pattern = _MEMBERS.get(run.component, "*.run")
    return Change(ROLE, "", operation=Unpack(file=run.file, component=run.component, pattern=pattern))


def _flags(observed: Observation, run: InstallerRun, for_all: bool) -> list[str]:
    """Return the arguments with which the installer installs, upgrades or removes."""
    present = state.installed(observed).get(run.component)
    if run.component == "runtime":
        verb = "--uninstall" if run.removes else "--install"
        return [verb, "--install-scene=containerd", f"--config-file-path={_DECOY}"]
    if run.removes:
        action = ["--uninstall"]
    elif run.component == "firmware":
        action = ["--upgrade" if state.record(observed, "firmware") else "--full"]
    elif run.component == "driver":
        upgrades = present and for_all == state.installation(observed).get("for_all")  # --upgrade keeps the mode
        action = ["--upgrade"] if upgrades else ["--full"]
        if for_all and not upgrades:
            action.append("--install-for-all")
    elif (
        present and not run.clears and run.component != "kernels" and versions.key(present) < versions.key(run.version)
    ):
        action = ["--upgrade"]
    else:
        action = ["--install", "--install-for-all"]
    return ["--nox11", *action, "--quiet"]


def _clearing(run: InstallerRun) -> list[JobStep]:
    """Return the steps that remove or unlink the toolkits that are in the way."""
    script = ["sh", "-c", _CLEAR, "sh", f"{MARKS}/unfinished-{run.component}", str(HOME)]
    layout = "unified" if is_unified(run.version) else "separate"
    return [
        {"title": f"removing toolkit {each.name}", "argv": [*script, each.uninstaller or "", layout], "log": None}
        for each in sorted(run.clears, key=lambda each: not each.uninstaller)  # an uninstaller may need its links
    ]


def _steps(observed: Observation, run: InstallerRun, for_all: bool) -> list[JobStep]:
    """Return the steps of one run: the installer, with what has to come before and after it."""
    is_hdk = run.component in ("driver", "firmware")
    directory = ascend_installers.directory(run.file, run.component)
    script = ["sh", "-c", _RUN, "sh", f"{MARKS}/unfinished-{run.component}", str(directory), "2" if is_hdk else "0"]
    commands = [[*script, *_flags(observed, run, for_all)]]
    if run.component == "runtime":
        commands.insert(0, ["sh", "-c", 'echo "$1" > "$0"', str(_DECOY), "\n".join(_DECOY_LINES)])
        commands.append(["rm", str(_DECOY)])
    elif run.component == "driver":
        mark = ["install", "-D", "-m", "644", "/dev/null"] if for_all else ["rm", "-f"]
        commands.insert(0, [*mark, f"{MARKS}/for-all"])
        commands.append(["modinfo", "-k", observed["kernel"], "-F", "filename", PCI_MODULE])
    title = f"{'removing' if run.removes else 'installing'} {run}"
    return [*_clearing(run), *(JobStep(title=title, argv=argv, log=_LOG if is_hdk else None) for argv in commands)]


def summary(runs: Sequence[InstallerRun]) -> str:
    """Say what the runs remove and install."""
    verbs = {"remove": [run for run in runs if run.removes], "install": [run for run in runs if not run.removes]}
    parts = [f"{verb} {', '.join(map(str, some))}" for verb, some in verbs.items() if some]
    return "; ".join([*parts, *(str(each) for run in runs for each in run.clears)])


def job(observed: Observation, runs: Sequence[InstallerRun], *, for_all: bool) -> list[Change]:
    """Return the changes that unpack the installers and then run them all as one job."""
    steps = [step for run in runs for step in _steps(observed, run, for_all)]
    kind = RunFirmwareJob if any(run.component == "firmware" for run in runs) else RunJob
    return [*map(unpack, runs), Change(ROLE, summary(runs), Disruption.RESTART, kind(steps))] if runs else []


@dataclass(frozen=True)
class Clearance:
    """A toolkit that is in the way."""

    name: str
    uninstaller: str | None  # None leaves its files, and takes only the default paths from it

    def __str__(self) -> str:
        return f"remove toolkit {self.name}" if self.uninstaller else f"unlink toolkit {self.name}, whose files stay"


def is_unified(version: str) -> bool:
    """Tell whether the release lives in cann-VERSION, and has ops in place of kernels."""
    return versions.within(version, "8.5..")


def _toolkit_version(toolkit: Toolkit) -> str | None:
    facts = ascend_files.parse_version(toolkit["record"]).facts
    return release(facts["version"]) if facts else None


def _in_other_layout(toolkit: Toolkit, wanted: str) -> bool:
    version, place = _toolkit_version(toolkit), PurePosixPath(toolkit["directory"]).parent.name
    unified = is_unified(version) if version else place != "ascend-toolkit"
    return unified != is_unified(wanted)


def has_stray_toolkit(observed: Observation, wanted: str) -> bool:
    """Tell whether a default path leads to a toolkit of the other layout, which no installer of this one changes."""
    return any(_in_other_layout(each, wanted) for each in state.of(observed)["toolkits"])


def toolkits_in_the_way(observed: Observation, wanted: str) -> tuple[Clearance, ...]:
    """List the toolkits that have to go before the wanted one is installed.

    Only the toolkit that is being replaced is removed. Another may be someone else's.
    """
    present, found = state.installed(observed).get("toolkit"), []
    for each in state.of(observed)["toolkits"]:
        version = _toolkit_version(each)
        uninstaller = each["uninstaller"] if version and version == present else None
        is_newer = version is not None and versions.key(version) > versions.key(wanted)
        if _in_other_layout(each, wanted) or (uninstaller and is_newer):
            found.append(Clearance(version or each["directory"], uninstaller))
    return tuple(found)
