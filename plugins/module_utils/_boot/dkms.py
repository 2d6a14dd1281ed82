"""Kernel modules: what is loaded and built, and building for named kernels."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple, Sequence, TypedDict

from .._errors import Refusal
from .._system import job, platform
from .._system.commands import NOT_FOUND, numbers, read, read_value, run, tail, which, write
from . import dkms_status, initramfs

_CONFIGURATION = Path("/etc/dkms")
_TREE = Path("/var/lib/dkms")
_MODULES = Path("/lib/modules")
_SOURCES = Path("/usr/src")
_IDENTITY = ("version", "srcversion")
NO_AUTOINSTALL = _CONFIGURATION / "no-autoinstall"
_SUSPENDED = "accel.nodes builds the modules after this transaction.\n"


class Build(TypedDict):
    name: str
    version: str
    kernel: str


class Packaged(TypedDict):
    """The DKMS source that is installed, and the identity of the module that was built from it, if one was."""

    name: str
    version: str
    identity: str | None


class _Identities(TypedDict):
    """Version and source checksum: releases of one driver can share a version."""

    loaded: str | None
    on_disk: str | None


class Module(_Identities, total=False):
    packaged: Packaged  # where DKMS has a build of this module for the kernel


class Survey(NamedTuple):
    builds: list[Build]
    damaged: list[Build]  # recorded as installed, and not what the kernel would load
    error: list[str] | None  # the arguments of a Refusal; the builds then come from DKMS's records


def _build(row: dkms_status.Row) -> Build:
    return Build(name=row.name, version=row.version, kernel=row.kernel or "")


def parse_status(text: str, *, weak: bool = True) -> list[Build]:
    """Return the installed builds of which DKMS has no complaint."""
    rows = dkms_status.rows(text)
    return [_build(row) for row in rows if row.state == "installed" and not row.damage and (weak or not row.weak)]


def builds(*, weak: bool = True) -> list[Build]:
    """Ask DKMS for the installed builds, and refuse an answer that may be incomplete."""
    output = run(["dkms", "status"], timeout=600)
    if output.rc == NOT_FOUND and not which("dkms"):
        return []
    rows = dkms_status.rows(output.stdout)
    linked = {place.parts[-4:-2] for place in _places()}
    errors = dkms_status.errors(output.stderr)
    errors += [f"{r.name}/{r.version}: broken" for r in rows if r.state == "broken" and (r.name, r.version) in linked]
    if errors or output.rc != 0:
        stale = ", ".join(map(str, _stale()))
        raise Refusal(
            f"`dkms status` failed: {' '.join(dict.fromkeys(errors)) or tail(output.stderr or output.stdout)}",
            "",
            f"Remove {stale}, whose source is gone, or install that source again"
            if stale
            else "Fix DKMS and run again",
        )
    # A module that was signed or compressed after it was installed differs too, and is the same driver.
    differing = [_build(row) for row in rows if row.state == "installed" and row.only_differs]
    return [*parse_status(output.stdout, weak=weak), *filter(_is_what_loads, differing)]


def observe() -> list[Build]:
    """Return what `builds` does, from DKMS's own records, since `dkms status` runs each dkms.conf for each kernel.

    Weak links, a tree in another place, a stale directory and a build that is not wholly installed are left to the
    program.
    """
    places = _places()
    if platform.is_rpm() or is_moved() or not which("dkms") or _stale() or not all(map(_is_in_place, places)):
        return builds()
    return list(map(_build_at, places))


def survey() -> Survey:
    """Observe without raising, so that a node can still be audited, diagnosed and rolled back."""
    try:
        found, error = observe(), None
    except Refusal as refusal:
        found, error = _recorded(), list(refusal.args)
    linked = map(_build_at, _places()) if which("dkms") else ()
    return Survey(found, [build for build in linked if build not in found and _has_source(build)], error)


def _places() -> list[Path]:
    """Return NAME/VERSION/KERNEL/ARCHITECTURE of each build that DKMS records as installed."""
    return [link.resolve() for link in sorted(_TREE.glob("*/kernel-*")) if link.is_symlink()]


def _build_at(place: Path) -> Build:
    return Build(name=place.parts[-4], version=place.parts[-3], kernel=place.parts[-2])


def _directory(build: Build) -> Path:
    return _TREE / build["name"] / build["version"] / build["kernel"]


def _has_source(build: Build) -> bool:
    return (_directory(build).parent / "source/dkms.conf").exists()


def _recorded() -> list[Build]:
    """Return the builds that can be proven without the program."""
    return [build for build in map(_build_at, _places()) if _has_source(build) and _is_what_loads(build)]


def _stale() -> list[Path]:
    """Return the directory of each version whose source is gone."""
    sources = (version / "source" for version in sorted(_TREE.glob("*/*")))
    return [source.parent for source in sources if source.is_symlink() and not (source / "dkms.conf").exists()]


def is_moved() -> bool:
    """Tell whether DKMS's configuration puts its trees elsewhere."""
    return re.search(r"^[^#\n]*\b(dkms|install)_tree=", framework(), re.MULTILINE) is not None


def _is_what_loads(build: Build) -> bool:
    """Tell whether the kernel would load each module of the build, or one of the same version and source."""
    pairs = [
        (_identity(modinfo(str(file), build["kernel"])), _identity(modinfo(_stem(file.name), build["kernel"])))
        for file in _directory(build).glob("*/module/*.ko*")
    ]
    return bool(pairs) and all(built is not None and built == installed for built, installed in pairs)


def _is_whole(build: Build) -> bool:
    """Tell whether a build is intact. `dkms status` sees no power cut that emptied a module or came before depmod."""
    return _is_what_loads(build) and all(map(_is_in_place, _directory(build).glob("*")))


def _is_in_place(build: Path) -> bool:
    """Tell whether each module of the build is among the kernel's, however it is compressed."""
    kernel = _MODULES / build.parent.name
    names = {_stem(path.name) for path in build.glob("module/*.ko*")}
    listed = (line.partition(":")[0] for line in (read(kernel / "modules.dep") or "").splitlines())
    present = {_stem(path) for path in listed if _stem(path) in names and (kernel / path).exists()}
    return bool(names) and names == present


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".ko")[0]


def framework() -> str:
    """Return the text of DKMS's own configuration, drop-ins included."""
    files = [_CONFIGURATION / "framework.conf", *sorted(_CONFIGURATION.glob("framework.conf.d/*.conf"))]
    return "\n".join(read(path) or "" for path in files)


def modinfo(name: str, kernel: str) -> dict[str, str] | None:
    """Describe a file, or the one that modprobe would load under this name.

    Debian renames NVIDIA's files, and has rules such as `install nvidia modprobe -i nvidia-current-open`.
    """
    output = run(["modinfo", "-k", kernel, name])
    if output.rc != 0 and "/" not in name:
        plan = run(["modprobe", "--set-version", kernel, "--show-depends", name]).stdout
        if renamed := re.findall(r"^install .*\bmodprobe (?:-i|--ignore-install) ([\w-]+)", plan, re.MULTILINE):
            output = run(["modinfo", "-k", kernel, renamed[-1]])
    return dict(re.findall(r"^(\w+): *(.*)$", output.stdout, re.MULTILINE)) if output.rc == 0 else None


def _identity(info: dict[str, str] | None) -> str | None:
    return None if info is None else "/".join(info.get(key, "") for key in _IDENTITY)


def _packaged_module(file: str, kernel: str) -> Packaged | None:
    """Trace a module's file to the DKMS source that builds it, whatever name the module is loaded under."""
    files = sorted(_TREE.glob(f"*/*/{kernel}/*/module/{_stem(file)}.ko*"))
    built = [_build_at(path.parent.parent) for path in files]
    linked = [build for build in map(_build_at, _places()) if build["kernel"] == kernel and _has_source(build)]
    found = []
    for name in dict.fromkeys(build["name"] for build in built):
        if version := _source_version(name, linked):
            own = (path for path, build in zip(files, built) if (build["name"], build["version"]) == (name, version))
            identity = next((_identity(modinfo(str(path), kernel)) for path in own), None)
            found.append(Packaged(name=name, version=version, identity=identity))
    return max(found, key=lambda packaged: packaged["identity"] is not None, default=None)


def module(name: str, kernel: str) -> Module:
    """Identify the module that is loaded under this name, and the one that this kernel would load."""
    directory = Path("/sys/module", name)
    info = modinfo(name, kernel)
    found = Module(
        loaded="/".join(read_value(directory / key) for key in _IDENTITY) if directory.is_dir() else None,
        on_disk=_identity(info),
    )
    if packaged := _packaged_module((info or {}).get("filename", name), kernel):
        found["packaged"] = packaged
    return found


def suspend_autoinstall() -> bool:
    """Keep package scripts from building modules. False when someone else has done so already.

    They would build the old driver for the new kernel, or the new driver for the old one, and a failure there
    leaves dpkg half-configured.
    """
    if read(NO_AUTOINSTALL) not in (None, _SUSPENDED):
        return False
    write(NO_AUTOINSTALL, _SUSPENDED)
    return True


def resume_autoinstall() -> None:
    """Undo `suspend_autoinstall` for a transaction that was killed."""
    if read(NO_AUTOINSTALL) == _SUSPENDED:
        NO_AUTOINSTALL.unlink()


def registrations(files: str) -> list[job.Step]:
    """Return steps that tell DKMS of each source among these packaged files that it does not know.

    The script that runs before amdgpu-dkms goes fails unless DKMS has that version to remove. It has none after a
    transaction that was not followed by its build.
    """
    sources = re.findall(rf"^{_SOURCES}/([^/\n]+?)-(\d[^/\n]*)/dkms\.conf$", files, re.MULTILINE)
    return [
        job.Step(f"registering {name} {version}", ["dkms", "add", "-m", name, "-v", version], optional=True)
        for name, version in dict.fromkeys(sources)
        if not (_TREE / name / version / "source").exists()
    ]


def _owned(paths: Sequence[Path]) -> list[Path]:
    """Return those of the paths that belong to a package."""
    if platform.is_rpm():
        answers = {path: run(["rpm", "-qf", str(path)]) for path in paths}
    else:
        answers = dict.fromkeys(paths, run(["dpkg-query", "--search", *map(str, paths)]))
    for answer in answers.values():
        if answer.rc not in (0, 1) or re.search(r"^error: ", answer.stderr, re.MULTILINE):  # 1: no package has it
            found = f"The owner of {paths[0].parent} could not be looked up: {tail(answer.stderr)}"
            raise Refusal(found, "", "Repair the package database and run again")
    if platform.is_rpm():
        return [path for path, answer in answers.items() if answer.rc == 0]
    return [path for path, answer in answers.items() if f": {path}\n" in answer.stdout]


def _source_version(name: str, installed: Sequence[Build]) -> str | None:
    """Return the version that a package ships, or else one that was registered by hand."""
    sources = sorted(_SOURCES.glob(f"{name}-[0-9]*/dkms.conf"))
    versions = {source: source.parent.name[len(name) + 1 :] for source in sources}
    known = {build["version"] for build in installed if build["name"] == name}
    if len({*known, *versions.values()}) == 1 and known:  # whoever owns it, so spare the search
        return known.pop()
    owned = [versions[source] for source in _owned(sources)] if sources else []
    return max(owned or known, key=numbers, default=None)


def _installed() -> list[Build]:
    """Return the builds for a change that has begun. Its own cut may be what makes `dkms status` fail."""
    try:
        return builds(weak=False)
    except Refusal:
        return _recorded()


def _versions(names: Sequence[str], installed: Sequence[Build]) -> dict[str, str]:
    known = [*installed, *filter(_has_source, map(_build_at, _places()))]
    return {name: version for name in names if (version := _source_version(name, known))}


def source_versions(names: Sequence[str]) -> dict[str, str]:
    """Return the version of each of the modules that can still be built."""
    return _versions(names, _installed())


def _discard(build: Build) -> list[job.Step]:
    """Take a build away. DKMS would install it again as it is, and skips or refuses one that is incomplete."""
    name, version, kernel = build["name"], build["version"], build["kernel"]
    links = [link for link in _TREE.glob(f"{name}/kernel-{kernel}-*") if _build_at(link.resolve()) == build]
    if not (links or _directory(build).exists() or is_moved()):
        return []
    title = f"discarding the old build of {name} for {kernel}"
    return [
        job.Step(title, ["dkms", "remove", "-m", name, "-v", version, "-k", kernel], optional=True),
        job.Step(title, ["rm", "-rf", str(_directory(build)), *map(str, links)]),
    ]


def _install(build: Build, *, optional: bool) -> job.Step:
    """Return the step that installs a module, which DKMS compiles first unless it has the build."""
    name, version, kernel = build["name"], build["version"], build["kernel"]
    argv = ["dkms", "install", "--force", "-m", name, "-v", version, "-k", kernel]
    return job.Step(
        f"building {name} {version} for {kernel}", argv, optional, f"{_TREE}/{name}/{version}/build/make.log"
    )


def start(*, names: list[str], kernel: str, fallback: str | None, rebuilt: Sequence[str] = ()) -> job.JobStatus:
    """Build each module for the target, which must work, and for the fallback, which may not."""
    from .._build_ahead import reuse  # a node compiles what it imports on every call

    resume_autoinstall()
    installed = _installed()
    versions = _versions(names, installed)
    steps = [
        job.Step(f"removing {path}, whose source is gone", ["rm", "-rf", str(path)])
        for path in _stale()
        if path.parent.name in versions
    ]
    sound = [
        build
        for build in installed
        if not (build["name"] in rebuilt and build["kernel"] == kernel) and (is_moved() or _is_whole(build))
    ]
    for release in dict.fromkeys([kernel, fallback or kernel]):
        wanted = (Build(name=name, version=version, kernel=release) for name, version in versions.items())
        due = [build for build in wanted if build not in sound]
        steps += [step for build in due for step in _discard(build)]
        ahead = reuse.steps(release, versions, [build["name"] for build in due])
        for build in due:
            steps += [*ahead.get(build["name"], ()), _install(build, optional=release != kernel)]
    if Path(f"/boot/vmlinuz-{kernel}").exists():
        steps.append(job.Step(f"building the initramfs of {kernel}", initramfs.build(kernel)))
    abandoned = [initramfs.build(other) for other in initramfs.postponed() if other != kernel]
    steps += [job.Step("building the initramfs of another kernel", argv, optional=True) for argv in abandoned]
    return job.start(steps, reuse.afterwards())


def _built_for(kernel: str, names: list[str]) -> set[str]:
    """Name the modules that are built for a kernel. Where DKMS fails, its records have to prove all of `names`."""
    try:
        return {build["name"] for build in builds() if build["kernel"] == kernel}
    except Refusal:
        built = {build["name"] for build in _recorded() if build["kernel"] == kernel}
        if not built.issuperset(names):
            raise
        return built


def require(*, names: list[str], loadable: list[str], kernel: str, signed: bool) -> None:
    """Refuse a reboot into a kernel that lacks a module, or would reject one."""
    built = _built_for(kernel, names)
    found = {name: modinfo(name, kernel) for name in loadable}
    missing = {name for name in names if name not in built} | {name for name, info in found.items() if info is None}
    if missing:
        raise Refusal(
            f"There is no module {', '.join(sorted(missing))} for kernel {kernel}, so the node was not rebooted",
            "",
            f"See {job.LOG} on the node, and choose a driver that builds on this kernel",
        )
    for name, info in found.items():
        packaged = _packaged_module((info or {}).get("filename", name), kernel)
        if packaged and packaged["name"] in names and packaged["identity"] != _identity(info):
            raise Refusal(
                f"Kernel {kernel} would load {name} {_identity(info)}, so the node was not rebooted",
                f"the build of {packaged['name']} {packaged['version']}",
                f"Remove the other module, which `modinfo -k {kernel} -n {name}` names, and run depmod",
            )
    if unsigned := [name for name, info in found.items() if signed and not (info or {}).get("signer")]:
        raise Refusal(
            f"The module {', '.join(unsigned)} for {kernel} is not signed, so the node was not rebooted",
            "a signature, since the kernel enforces them",
            "Set up module signing in /etc/dkms/framework.conf",
        )
