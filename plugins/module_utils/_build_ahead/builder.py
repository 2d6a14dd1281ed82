"""The program of the unit that builds ahead. It keeps each build, and then sleeps until the unit is ended."""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

from .._errors import Refusal, described
from .._system.commands import check, numbers, read, read_end, tail, write
from . import failures, reuse
from .specification import KEPT, STATUS, Module, Progress, Spec, stored_spec
from .view import View

_TREE = Path("/var/lib/dkms")
# DKMS runs this in place of POST_BUILD, which it gets as its arguments. The build's directory is gone soon after.
_KEEP = f"""#!/bin/sh
cp -al "$PWD" {_TREE}/.kept && touch {_TREE}/.compiled
[ -f "$1" ] && [ -x "$1" ] || exit 0
exec "$PWD/$@"
"""
_OVERRIDES = """
POST_BUILD="../../../.keep $POST_BUILD"
PRE_INSTALL=""
POST_INSTALL=""
NO_WEAK_MODULES="yes"
[ -z "$SIGN_TOOL" ] || SIGN_TOOL=""
[ -z "$REMAKE_INITRD" ] || REMAKE_INITRD="no"
"""
_FRAMEWORK = '\nsign_file="/nonexistent"\nsign_tool=""\nmodprobe_on_install=""\n'
_UNCOMPRESS = {".xz": "xz", ".gz": "gzip", ".zst": "zstd"}


class DoesNotCompileError(Exception):
    """The real build would fail too."""


def _report(step: str, *, running: bool = True, error: str | None = None, obstacle: str | None = None) -> None:
    write(STATUS, json.dumps(Progress(running=running, step=step, error=error, obstacle=obstacle)))


def _uncompress(build: Path) -> None:
    """Undo DKMS's compression, so that it can sign the modules later."""
    for suffix, program in _UNCOMPRESS.items():
        for file in build.rglob(f"*.ko{suffix}"):
            check([program, "--decompress", "--force", str(file)], timeout=3600)


class Builder:
    def __init__(self, spec: Spec, view: View, kept: Path) -> None:
        self._work, self._jobs, self._view, self._kept = spec["work"], spec["jobs"], view, kept
        self._versions: dict[str, str] = {}
        self._due: dict[str, list[str]] = {}
        self.obstacles: list[str] = []

    def _adopt_source(self, module: Module) -> None:
        """Find the source that a module will have. One that stays keeps its records, which others' builds may read."""
        name, version, view = module["name"], module["version"], self._view
        sources = view.unpacked.glob(f"usr/src/{name}-[0-9]*/dkms.conf")
        if new := [path.parent.name[len(name) + 1 :] for path in sources]:
            self._versions[name], self._due[name] = max(new, key=numbers), self._work["kernels"]
        elif version and Path(f"{view.root}{reuse.source_of(name, version)}/dkms.conf").exists():
            self._versions[name], self._due[name] = version, module["due"]
            if (_TREE / name).is_dir():
                view.run(["cp", "-a", str(_TREE / name), str(view.tree)])
            for kernel in module["due"]:
                shutil.rmtree(view.tree / name / version / kernel, ignore_errors=True)
                for link in view.tree.glob(f"{name}/kernel-{kernel}-*"):
                    link.unlink()
        else:
            self.obstacles.append(f"no package has the source of {name}")

    def _configure(self, name: str, text: str) -> None:
        """Add to a file of DKMS's configuration in the view."""
        check([*self._view.prefix, "sh", "-c", 'mkdir -p "${1%/*}" && printf %s "$2" >>"$1"', "sh", name, text])

    def _dkms(self, action: str, name: str, kernel: str) -> str | None:
        """Run DKMS in the view, and return its output if it fails."""
        argv = ["dkms", action, "--force", "-j", str(self._jobs), "-m", name, "-v", self._versions[name], "-k", kernel]
        output = self._kept / "output"
        with output.open("wb") as stream:
            status = self._view.run([*self._view.prefix, *argv], stream)
        return read_end(output) if status else None

    def _why_not_to_keep(self, name: str, began: int) -> str | None:
        """Say why a copy of the build's directory would not do what the build does."""
        compiled = self._view.tree / ".compiled"
        if not compiled.exists():
            return "DKMS did not hand it over"
        if any(re.search(r"^[^#\n]*MAKE", read(path) or "", re.MULTILINE) for path in _overrides_of(name)):
            return "a file in /etc/dkms sets its MAKE"
        ended = compiled.stat().st_ctime_ns
        outside = (path for path, time in self._view.written() if began < time < ended)
        return next((f"it writes {path}" for path in outside), None)

    def _keep(self, name: str, kernel: str, began: int) -> None:
        if reason := self._why_not_to_keep(name, began):
            self.obstacles.append(f"the build of {name} cannot be kept, since {reason}")
            return
        place = self._kept / kernel / name
        place.mkdir()
        build = (self._view.tree / ".kept").rename(place / reuse.BUILD)
        for file in [*build.rglob("*.o"), *build.glob("make.log")]:
            file.unlink()
        _uncompress(build)
        write(place / reuse.SYMBOLS, check([*self._view.prefix, "sh", "-c", reuse.list_symbols(kernel)], timeout=600))

    def _build(self, name: str, kernel: str) -> None:
        version, tree = self._versions[name], self._view.tree
        _report(f"building {name} {version} for {kernel}")
        self._configure(f"/etc/dkms/{name}-{version}-{kernel}-{os.uname().machine}.conf", _OVERRIDES)
        shutil.rmtree(tree / ".kept", ignore_errors=True)
        (tree / ".compiled").unlink(missing_ok=True)
        write(tree / ".keep", _KEEP, 0o755)
        began = (tree / ".keep").stat().st_ctime_ns
        kills, output = failures.memory_kills(), self._dkms("build", name, kernel)
        if failures.memory_kills() != kills:
            raise Refusal(f"the build of {name} for {kernel} ran out of memory", "", "")
        if output is None:
            self._keep(name, kernel, began)
            return
        log = read_end(tree / name / version / "build/make.log", 16 << 20)
        sys.stderr.write(f"{output}\n{tail(log, 200)}\n")
        if errors := failures.proof(output, log):
            raise DoesNotCompileError(f"{name} {version} does not compile for kernel {kernel}:\n{errors}")
        raise Refusal(f"the build of {name} for {kernel} ended with: {failures.complaint(output, log)}", "", "")

    def _build_for(self, kernel: str) -> None:
        """Build the modules in their order. Each is installed in the view, where the next one may look for it."""
        due = [name for name, kernels in self._due.items() if kernel in kernels]
        for name in due:
            self._build(name, kernel)
            if name != due[-1] and (output := self._dkms("install", name, kernel)) is not None:
                raise Refusal(f"{name} could not be installed privately: {failures.complaint(output, '')}", "", "")

    def run(self) -> None:
        """Build for the target, and then for the fallback, which may fail."""
        _report("unpacking the packages")
        self._view.unpack(self._work["files"])
        self._view.open(self._work["leaving"], self._work["kernels"])
        for module in self._work["modules"]:
            self._adopt_source(module)
        target, *fallbacks = self._work["kernels"]
        for kernel in {kernel for kernels in self._due.values() for kernel in kernels}:
            digest = reuse.digest_inputs(kernel, self._versions, self._view.prefix)
            write(self._kept / kernel / reuse.INPUTS, digest or "")
        for name in ("framework.conf", "framework.conf.d/zz-accel-nodes.conf"):
            self._configure(f"/etc/dkms/{name}", _FRAMEWORK)
        self._build_for(target)
        for kernel in fallbacks:
            try:
                self._build_for(kernel)
            except Refusal as refusal:
                self.obstacles.append(refusal.found)
            except DoesNotCompileError:
                continue  # the plan has said that it may not


def _overrides_of(name: str) -> list[Path]:
    return [*Path("/etc/dkms").glob(f"{name}.conf"), *Path("/etc/dkms").glob(f"{name}-[0-9]*.conf")]


def _end_children() -> None:
    """End what a build that was given up still runs. systemd has made this process the leader of their group."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(os.getpid(), signal.SIGTERM)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _work(spec: Spec) -> list[str]:
    """Make the builds, and return the reasons for which any is left to the drain."""
    if os.readlink("/proc/self/ns/mnt") == os.readlink("/proc/1/ns/mnt"):
        return ["systemd gave it no private /var/tmp"]
    work = Path("/var/tmp").resolve()
    view, kept = View(work), work / "kept"
    kept.mkdir()
    KEPT.symlink_to(f"/proc/{os.getpid()}/root{kept}")
    builder = Builder(spec, view, kept)
    try:
        builder.run()
    finally:
        _end_children()
        view.close()
    return builder.obstacles


def main() -> None:
    if not (spec := stored_spec()):
        return
    try:
        _report("", running=False, obstacle="; ".join(_work(spec)) or None)
    except DoesNotCompileError as error:
        _report("", running=False, error=str(error))
    except Exception as error:
        _report("", running=False, obstacle=error.found if isinstance(error, Refusal) else described(error))
    sys.stderr.flush()
    os.execvp("sleep", ["sleep", "infinity"])


if __name__ == "__main__":
    main()
