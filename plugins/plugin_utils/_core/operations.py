"""What the controller can ask of a node.

An operation's fields are its arguments on the node. Its class states what the executor has to know to run it safely.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypedDict, TypeVar

from ...module_utils._build_ahead.specification import Progress
from ...module_utils._bundle.images import Image
from ...module_utils._bundle.system import System
from ...module_utils._observation import Observation
from ...module_utils._packages.model import Request, Selector, Transaction
from ...module_utils._packages.release import Release
from ...module_utils._state.journal import Snapshot
from ...module_utils._system.activity import Activity
from ...module_utils._system.job import JobStatus

Answer = TypeVar("Answer")


class Operation:
    """Anything that a change can run. The defaults suit one that needs no precaution."""

    is_job: ClassVar[bool] = False  # it runs in a unit that outlives SSH, and has to be waited for
    needs_package_lock: ClassVar[bool] = False
    moves_boot: ClassVar[bool] = False  # it changes the boot default, which a rollback then has to restore
    installs_software: ClassVar[bool] = False
    flashes_firmware: ClassVar[bool] = False  # so the boot after it is never cut short
    directories: ClassVar[tuple[str, ...]] = ()  # that have to be writable, beside those of `files`

    @property
    def files(self) -> tuple[str, ...]:
        """The files that it writes, which the journal saves for a rollback."""
        return ()

    @property
    def writes(self) -> tuple[Mapping[str, object], ...]:
        """What it writes to those files, where that is known. A rollback tells others' edits from it."""
        return ()

    @property
    def rolls_out(self) -> Mapping[str, object]:
        """The settings that make its change a roll-out, which rollback.yml undoes although no software has moved."""
        return {}


@dataclass(frozen=True)
class ModuleCall(Operation):
    """A call of an Ansible module, such as ansible.builtin.group."""

    module: str
    arguments: Mapping[str, object]
    is_rehearsed: ClassVar[bool] = False  # in check mode before the drain, since only the node can judge it


class NodeOperation(Operation):
    """A function of the collection's own module on the node. Several of them can share one call."""

    name: ClassVar[str]
    module: ClassVar[str] = "accel.nodes._node"

    @property
    def arguments(self) -> dict[str, object]:
        return dict(vars(self))

    def serialise(self) -> dict[str, object]:
        """Return the form in which the module takes it."""
        return {"name": self.name, "args": self.arguments}


class Query(NodeOperation, Generic[Answer]):
    """An operation whose answer is used."""


class Job(Query[JobStatus]):
    is_job = True


# Files and commands


@dataclass(frozen=True)
class FileOperation(NodeOperation):
    path: str

    @property
    def files(self) -> tuple[str, ...]:
        return (self.path,)


@dataclass(frozen=True)
class WriteFile(FileOperation):
    name = "file"
    content: str | None  # None removes the file

    @property
    def writes(self) -> tuple[Mapping[str, object], ...]:
        return (self.arguments,)


@dataclass(frozen=True)
class RunCommands(NodeOperation):
    name = "commands"
    commands: Sequence[Sequence[str]]


class _StepOptions(TypedDict, total=False):
    optional: bool
    log: str | None  # a file that explains a failure


class JobStep(_StepOptions):
    title: str
    argv: list[str]


@dataclass(frozen=True)
class RunJob(Job):
    """Long commands, such as a vendor's installer."""

    name = "job"
    installs_software = True
    directories = ("/etc", "/usr", "/var/lib")
    steps: Sequence[JobStep]


class RunFirmwareJob(RunJob):
    flashes_firmware = True


class WaitForJob(Query[JobStatus]):
    name = "wait_for_job"


@dataclass(frozen=True)
class RequireWritable(NodeOperation):
    name = "require_writable"
    paths: Sequence[str]


# Packages


class TrustKey(FileOperation):
    """Install a repository's key, which `SolvePackages` has downloaded and checked."""

    name = "key"


@dataclass(frozen=True)
class WaitForPackageLock(NodeOperation):
    name = "wait_for_apt"
    seconds: int


@dataclass(frozen=True)
class ListKernelsOnOffer(Query[list[str]]):
    name = "kernels_on_offer"
    release: Release | None = None  # if not the node's own


@dataclass(frozen=True)
class SolvePackages(Query[Transaction]):
    name = "prepare"
    request: Request
    download: bool


@dataclass(frozen=True)
class PackageTransaction(Job):
    """Install and remove packages, from the files that the node has stored."""

    name = "transaction"
    needs_package_lock = True
    installs_software = True
    directories = ("/etc", "/usr", "/var/lib")
    install: Mapping[str, str]
    remove: Sequence[str]
    lock_timeout: int
    may_remove: Sequence[str] = ()
    automatic: Sequence[str] = ()
    initramfs_follows: str | None = None  # of this kernel, so the packages' scripts need not make it


@dataclass(frozen=True)
class Hold(NodeOperation):
    """Make the selected packages the ones that a role holds."""

    name = "hold"
    needs_package_lock = True
    owner: str
    selectors: Sequence[Selector]
    lock_timeout: int


@dataclass(frozen=True)
class RequireStoredPackages(NodeOperation):
    name = "require_stored"
    install: Mapping[str, str]


class PrunePackages(NodeOperation):
    name = "prune"


class ClosePackageStore(NodeOperation):
    name = "close_store"


# Installers that the controller delivers


@dataclass(frozen=True)
class ListLackingArtifacts(Query[list[str]]):
    name = "lacking_artifacts"
    paths: Sequence[str]


@dataclass(frozen=True)
class MakeRoom(NodeOperation):
    name = "make_room"
    paths: Sequence[str]
    size: int


@dataclass(frozen=True)
class TagArtifacts(NodeOperation):
    name = "tag_artifacts"
    tags: Sequence[Sequence[str]]  # each a path, a key of the stack and its version


@dataclass(frozen=True)
class PruneArtifacts(NodeOperation):
    name = "prune_artifacts"
    stack: Mapping[str, str]


# Offline bundles


class DescribeSystem(Query[System]):
    name = "describe_system"


@dataclass(frozen=True)
class LoadImage(NodeOperation):
    name = "load_image"
    base: str  # the bundle's URL
    image: Image


# The boot


@dataclass(frozen=True)
class Build(Job):
    """Build DKMS modules and the initramfs for a kernel."""

    name = "build"
    directories = ("/etc", "/boot")
    names: Sequence[str]
    kernel: str
    fallback: str
    rebuilt: Sequence[str]


@dataclass(frozen=True)
class BuildAhead(Query[Progress]):
    """Begin to compile modules in a private view of the node, unless that has begun. It changes nothing there."""

    name = "start_build_ahead"
    due: Mapping[str, Sequence[str]]  # by module, the kernels that need a build even if its source stays
    kernels: Sequence[str]  # the target, and then the fallback
    unpack: Mapping[str, str]  # stored packages, with their versions
    leaving: Sequence[str]  # installed packages
    run_id: str
    lifetime: int  # seconds after which the node throws the builds away


class WaitForBuildAhead(Query[Progress]):
    name = "wait_build_ahead"


class StopBuildAhead(NodeOperation):
    name = "stop_build_ahead"


@dataclass(frozen=True)
class RequireModules(NodeOperation):
    name = "require_modules"
    names: Sequence[str]
    loadable: Sequence[str]
    kernel: str
    signed: bool


@dataclass(frozen=True)
class RequireRootDrivers(NodeOperation):
    name = "require_root_drivers"
    kernel: str


@dataclass(frozen=True)
class RequireTrustedModules(NodeOperation):
    name = "require_trusted"
    names: Sequence[str]
    kernel: str


class PinFallback(NodeOperation):
    """Make the running kernel the boot default, so that a trial that fails returns to it."""

    name = "pin"
    moves_boot = True
    directories = ("/etc", "/boot")


@dataclass(frozen=True)
class ArmTrial(NodeOperation):
    """Have the next boot try a kernel. The node reboots itself unless the trial is disarmed within the timeout."""

    name = "arm"
    kernel: str
    args: Sequence[str]
    token: str
    timeout: int
    one_shot: bool


class DisarmTrial(NodeOperation):
    name = "disarm"


@dataclass(frozen=True)
class ConfirmBoot(Query[str]):
    """Answer with the boot id, and disarm the trial if that is a new one."""

    name = "confirm_boot"
    previous: str


@dataclass(frozen=True)
class ListLoggedBoots(Query[list[str]]):
    """Answer with the ids of the boots in systemd's journal, oldest first and without dashes."""

    name = "logged_boots"


@dataclass(frozen=True)
class CommitBoot(NodeOperation):
    """Make a kernel with these arguments the boot default."""

    name = "commit"
    moves_boot = True
    directories = ("/etc", "/boot")
    kernel: str
    args: Sequence[str]


# The journal and the lock


@dataclass(frozen=True)
class BeginChange(NodeOperation):
    name = "begin"
    change: Mapping[str, object]
    before: Snapshot
    operations: Sequence[Operation]  # that the change is about to run

    @property
    def arguments(self) -> dict[str, object]:
        files = [path for operation in self.operations for path in operation.files]
        writes = [write for operation in self.operations for write in operation.writes]
        return {"change": self.change, "before": self.before, "files": files, "writes": writes}


@dataclass(frozen=True)
class Note(NodeOperation):
    """Set keys of the open change, of the owned things, or of the journal itself."""

    name = "note"
    change: Mapping[str, object] | None = None
    owned: Mapping[str, object] | None = None
    top: Mapping[str, object] | None = None

    @property
    def arguments(self) -> dict[str, object]:
        return {part: keys for part, keys in vars(self).items() if keys is not None}


class RestoreFiles(NodeOperation):
    name = "restore_files"


@dataclass(frozen=True)
class CloseChange(NodeOperation):
    name = "close"
    stack: Mapping[str, str]
    by: str
    top: Mapping[str, object]  # keys of the journal to set in the same write


class Unlock(NodeOperation):
    name = "unlock"


# Reading the node


@dataclass(frozen=True)
class Observe(Query[Observation | None]):
    """Read the whole state. The answer is None for an unsupported system that has no accelerator."""

    name = "observe"
    requested: Mapping[str, object]

    @property
    def arguments(self) -> dict[str, object]:
        return dict(self.requested)


class ReadActivity(Query[Activity]):
    name = "activity"
