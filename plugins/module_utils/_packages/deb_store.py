"""Package files kept on the node: those to install, and those that a rollback needs."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Mapping

from .._system.commands import check, write
from . import dpkg, private_store
from .apt_sources import PrivateApt
from .model import STORE, prune_store


def path(name: str, version: str) -> Path:
    return STORE / f"{name}_{version}.deb".replace(":", "_")


def urls(apt: PrivateApt, versions: Mapping[str, str]) -> list[str]:
    """List the URLs from which `download` would fetch."""
    missing = [f"{name}={version}" for name, version in versions.items() if not path(name, version).exists()]
    listing = apt.run("apt-get", "download", "--print-uris", *missing, cwd=apt.directory).stdout if missing else ""
    return re.findall(r"^'(\S+)'", listing, re.MULTILINE)


def download(apt: PrivateApt, versions: Mapping[str, str]) -> str | None:
    """Fetch what the store lacks, checked against the signed index. Return apt's complaint, if any."""
    missing = {name: version for name, version in versions.items() if not path(name, version).exists()}
    if not missing:
        return None
    private_store.create(STORE)
    with tempfile.TemporaryDirectory(dir=STORE) as scratch:
        output = apt.run("apt-get", "download", "-qq", *map("=".join, missing.items()), cwd=Path(scratch))
        if output.rc != 0:
            return output.stderr
        for file in Path(scratch).glob("*.deb"):
            name, _, architecture = file.stem.split("_")
            name = f"{name}:{architecture}" if f"{name}:{architecture}" in missing else name
            private_store.keep(file, path(name, missing[name]))
    return None


def keep_installed(apt: PrivateApt, versions: Mapping[str, str]) -> None:
    """Store installed packages: from the repository while it has them, else from the installed files."""
    if download(apt, versions) is not None:
        for name, version in versions.items():
            if download(apt, {name: version}) is not None:
                repack(name, path(name, version))


def _installed_files(name: str) -> dict[str, str]:
    """Return each path of a package, and where a diversion has put it."""
    files: dict[str, str] = {}
    for line in check(["dpkg-query", "--listfiles", name]).splitlines():
        if line.startswith("/") and line != "/.":
            files[line] = line
        elif diverted := re.fullmatch(r"(?:locally diverted|diverted by \S+) to: (.*)", line):
            files[next(reversed(files))] = diverted[1]
    return files


def repack(name: str, target: Path) -> None:
    """Make a package file of an installed package, from its files as they are now."""
    if ":" not in name:  # the bare name is ambiguous when another architecture is installed too
        name = _native_name(name)
    files = _installed_files(name)
    parents = {os.path.dirname(file) for file in files}
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        root = Path(scratch, "root")
        for file, actual in files.items():
            if not os.path.lexists(actual):
                continue
            copy = root / file.lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            # With a merged /usr, the package's directory /lib is a link on disk.
            directory = file in parents or (os.path.isdir(actual) and not os.path.islink(actual))
            if directory:
                copy.mkdir(exist_ok=True)
            else:
                shutil.copy2(actual, copy, follow_symlinks=False)
            status = os.stat(actual, follow_symlinks=directory)
            os.lchown(copy, status.st_uid, status.st_gid)
            if not copy.is_symlink():
                copy.chmod(status.st_mode & 0o7777)
        control = check(["dpkg-query", "--status", name])
        local_fields = r"^(Status|Conffiles|Config-Version|Triggers-\w+):.*\n( .*\n)*"
        write(root / "DEBIAN/control", re.sub(local_fields, "", control, flags=re.MULTILINE))
        for member in map(Path, check(["dpkg-query", "--control-path", name]).splitlines()):
            shutil.copy2(member, root / "DEBIAN" / member.suffix[1:])
        conffiles = re.findall(r"^ (/.*) [0-9a-f]{32}$", control, re.MULTILINE)
        write(root / "DEBIAN/conffiles", "".join(f"{file}\n" for file in conffiles if os.path.lexists(file)))
        root.chmod(0o755)
        check(["dpkg-deb", "--nocheck", "-Zgzip", "-z1", "--build", str(root), f"{scratch}/out.deb"], timeout=3600)
        private_store.keep(Path(scratch, "out.deb"), target)


def _native_name(name: str) -> str:
    names = check(["dpkg-query", "-W", "-f", "${binary:Package}\n", name]).split()
    return names[0] if len(names) == 1 else f"{name}:{check(['dpkg', '--print-architecture']).strip()}"


def prune() -> None:
    prune_store(dpkg.observe()["versions"], path)
