"""What the node-side code gets in place of the modules through which it could reach the real machine."""

from __future__ import annotations

import contextlib
import functools
import posixpath
import shlex
import shutil
import sys
import time
import zipfile
from types import SimpleNamespace

from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal

from tests.simulation import quick_json

from .paths import Path, current

_DISK = SimpleNamespace(total=500 << 30, used=100 << 30, free=400 << 30)


class Module:
    def __init__(self, name: str, /, **members) -> None:
        vars(self).update(members, __name__=name)

    def __getattr__(self, member: str):
        if member.startswith("__"):
            raise AttributeError(member)
        raise NotImplementedError(f"{self.__name__}.{member} on a simulated node; add it to {__file__}")


class Exit(BaseException):
    """The end of an Ansible module, with its result."""


class AnsibleModule:
    def __init__(self, argument_spec, **_) -> None:
        given, self.check_mode = current.machine.invocation
        if unknown := given.keys() - argument_spec.keys():
            self.fail_json(msg=f"Unsupported parameters: {', '.join(sorted(unknown))}")
        self.params = {name: spec.get("default") for name, spec in argument_spec.items()} | given

    def exit_json(self, **result):
        raise Exit(result)

    def fail_json(self, **result):
        """Let a defect of the product or the simulation through, and the machine's going down."""
        if (error := sys.exc_info()[1]) and not isinstance(error, (Refusal, OSError)):
            raise error
        raise Exit({"failed": True, **result})


def _nothing(*_, **__) -> None:
    pass


def _now() -> float:
    return current.machine.timeline.now


def _dumps(value, *, indent=None, **options) -> str:
    """Return JSON, and quickly where it is for a file. With an indent, Python's encoder is ten times slower."""
    return quick_json.dumps(value, **({} if indent else options))


def _make_temporary(dir="/tmp", **_) -> str:
    files = current.machine.files
    path = f"{dir}/tmp{len(files.inodes)}"
    files.mkdir(path, 0o700)
    return path


@contextlib.contextmanager
def _temporary_directory(**options):
    files, path = current.machine.files, _make_temporary(**options)
    try:
        yield path
    finally:
        files.remove(path)


def _sleep(seconds: float) -> None:
    current.machine.wait(seconds)


def _copy(source, target) -> None:
    current.machine.files.copy(str(source), str(target))


def _by_path(method):
    return lambda path, *arguments: method(Path(path), *arguments)


_OS_PATH = Module(
    "os.path",
    **{name: getattr(posixpath, name) for name in ("basename", "dirname", "isabs", "join", "normpath", "splitext")},
    exists=_by_path(Path.exists),
    isdir=_by_path(Path.is_dir),
    isfile=_by_path(Path.is_file),
    islink=_by_path(Path.is_symlink),
    ismount=lambda path: str(path) == "/",
    lexists=lambda path: Path(path).is_symlink() or Path(path).exists(),
    realpath=lambda path: str(Path(path).resolve()),
    getmtime=lambda path: Path(path).stat().st_mtime,
)
_MODULES = (
    Module("pathlib", Path=Path),
    Module(
        "os",
        path=_OS_PATH,
        devnull="/dev/null",
        environ=SimpleNamespace(update=_nothing, get=_nothing),
        geteuid=lambda: 0,
        getpid=lambda: 4242,
        uname=lambda: SimpleNamespace(nodename=current.machine.hostname, machine="x86_64"),
        stat=_by_path(Path.stat),
        chmod=_by_path(Path.chmod),
        chown=lambda path, uid, gid: current.machine.files.set(str(path), uid=uid, gid=gid),
        replace=_by_path(Path.replace),
        link=_copy,
        listdir=lambda path: [each.name for each in Path(path).iterdir()],
        listxattr=lambda path: [],
        W_OK=2,
        access=lambda path, mode: not (mode & 2 and current.machine.files.is_read_only(str(path))),
        fsync=_nothing,
        umask=_nothing,
    ),
    Module(
        "shutil",
        copy=_copy,
        copy2=_copy,
        copyfileobj=shutil.copyfileobj,
        disk_usage=lambda path: _DISK,
        rmtree=lambda path, ignore_errors=False: current.machine.files.remove(str(path)),
    ),
    Module(
        "time",
        time=_now,
        monotonic=_now,
        sleep=_sleep,
        gmtime=lambda: time.gmtime(_now()),
        strftime=lambda layout, when=None: time.strftime(layout, when or time.gmtime(_now())),
    ),
    Module("shlex", join=shlex.join, quote=shlex.quote, split=functools.lru_cache(maxsize=512)(shlex.split)),
    Module("json", dumps=_dumps, loads=quick_json.loads),
    Module("tempfile", TemporaryDirectory=_temporary_directory, mkdtemp=_make_temporary),
    Module("glob", glob=lambda pattern: list(current.machine.files.glob(pattern))),
    Module("zipfile", ZipFile=lambda path: zipfile.ZipFile(Path(path).open("rb")), BadZipFile=zipfile.BadZipFile),
    Module("zipimport", _compile_source=None),
    Module("fcntl", flock=_nothing, LOCK_EX=2),
    Module(
        "grp",
        getgrnam=lambda name: current.machine.accounts.groups[name],
        getgrgid=lambda gid: {each.gr_gid: each for each in current.machine.accounts.groups.values()}[gid],
    ),
    Module(
        "pwd",
        getpwnam=lambda name: current.machine.accounts.users[name],
        getpwuid=lambda uid: {each.pw_uid: each for each in current.machine.accounts.users.values()}[uid],
    ),
    Module("ansible.module_utils.basic", AnsibleModule=AnsibleModule),
    Module("concurrent.futures", ThreadPoolExecutor=lambda workers: contextlib.nullcontext(SimpleNamespace(map=map))),
    *map(Module, ("ctypes", "http", "random", "secrets", "selectors", "signal", "socket", "subprocess", "threading")),
    *map(Module, ("urllib.request", "http.client", "uuid")),
)
MODULES = {module.__name__: module for module in _MODULES}
