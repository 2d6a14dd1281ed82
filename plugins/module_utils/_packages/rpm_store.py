"""RPM files kept on the node: those to install, and those that a rollback needs."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Mapping, Sequence

from .._errors import Refusal
from .._system.commands import check, run, tail
from . import dnf_sources, private_store, rpm, rpm_repack
from .dnf_sources import Offer, PrivateDnf
from .model import STORE, Source, prune_store, weak_key_remedy
from .rpm import Rpm


def path(key: str, version: str) -> Path:
    return STORE / f"{key}_{version}.rpm".replace(":", "_")


def _lacks(package: Rpm) -> bool:
    return not path(package.key, package.version).exists()


def _contents(directory: Path) -> dict[Rpm, Path]:
    files = sorted(directory.glob("*.rpm"))
    query = ["rpm", "-qp", "--nosignature", "--qf", rpm.query_format() + "\n", *map(str, files)]
    return {row[0]: file for row, file in zip(rpm.parse(check(query, timeout=600)), files)} if files else {}


def _signed(dnf: PrivateDnf, source: Source, files: Sequence[Path]) -> set[Path]:
    """Return the files that this repository's key has signed.

    dnf would take any key that rpm knows, and would have rpm trust this one for all.
    """
    rpmkeys = ["rpmkeys", "--dbpath", str(dnf.directory / f"keyring-{dnf.key(source).stem}")]
    if (imported := run([*rpmkeys, "--import", str(dnf.key(source))])).rc != 0:
        weak = re.search(r"SHA-?1|Policy rejects", imported.stderr)
        raise Refusal(
            f"rpm does not take the key at {source['key_url']}: {tail(imported.stderr, 4)}",
            "a key that rpm can check packages with",
            weak_key_remedy(source["role"], "the crypto policies") if weak else f"Check {source['role']}_key_url",
        )
    output = run([*rpmkeys, "--checksig", *map(str, files)], timeout=3600)
    if not output.stdout:
        raise Refusal(f"rpmkeys gave no verdict: {tail(output.stderr, 4)}", "", "Fix rpm on the node")
    return set(map(Path, re.findall(r"^(.*): (?:digests )?signatures OK$", output.stdout, re.MULTILINE)))


def _require_signed(dnf: PrivateDnf, offers: Sequence[Offer], files: Mapping[Rpm, Path]) -> None:
    """Refuse a package unless one of the planned repositories that offer it has signed it.

    NVIDIA has its toolkit in two, under different keys, and dnf does not tell from which it took the file.
    """
    offered = [
        (source, {files[o.package] for o in offers if o.repository == dnf_sources.identifier(source)})
        for source in dnf.sources
        if source["key_url"]
    ]
    bad = {file for _, own in offered for file in own}
    for source, own in offered:
        if unproven := sorted(own & bad):
            bad -= _signed(dnf, source, unproven)
    if sources := [source for source, own in offered if own & bad]:
        names = dict.fromkeys(source["name"] for source in sources)
        urls = dict.fromkeys(source["key_url"] for source in sources)
        roles = dict.fromkeys(source["role"] for source in sources)
        raise Refusal(
            f"{', '.join(sorted(file.name for file in bad))} from {' or '.join(names)} lack a good signature",
            f"packages signed by the key at {' or '.join(urls)}",
            f"Check your mirror, and {' and '.join(f'{role}_key_url' for role in roles)}",
        )


def urls(dnf: PrivateDnf, offers: Sequence[Offer]) -> list[str]:
    """List the URLs from which `download` could fetch."""
    missing = sorted({offer.package.spec for offer in offers if _lacks(offer.package)})
    return dnf.run("--quiet", "repoquery", "--available", "--location", *missing).stdout.split() if missing else []


def download(dnf: PrivateDnf, offers: Sequence[Offer]) -> None:
    """Fetch what the store lacks. dnf checks the signatures of the node's own repositories, as it is set up to."""
    missing = sorted({offer.package for offer in offers if _lacks(offer.package)})
    if not missing:
        return
    private_store.create(STORE)
    with tempfile.TemporaryDirectory(dir=STORE) as scratch:
        # All are named, or dnf might choose other dependencies than the solved ones.
        specs = sorted({offer.package.spec for offer in offers})
        output = dnf.run("--assumeyes", "--downloadonly", f"--destdir={scratch}", "install", "--allowerasing", *specs)
        files = _contents(Path(scratch))
        if output.rc != 0 or not files.keys() >= set(missing):
            found = f"The download failed: {dnf_sources.complaint(output)}"
            raise Refusal(found, "", "Check the mirror and accel_proxy")
        _require_signed(dnf, [offer for offer in offers if offer.package in missing], files)
        for package in missing:
            private_store.keep(files[package], path(package.key, package.version))


def keep_installed(dnf: PrivateDnf, packages: Sequence[Rpm]) -> None:
    """Store installed packages: from a repository while one has them, else from the installed files."""
    missing = list(filter(_lacks, packages))
    if not missing:
        return
    private_store.create(STORE)
    with tempfile.TemporaryDirectory(dir=STORE) as scratch:
        lenient = ["--setopt=strict=0", "--setopt=*.skip_if_unavailable=1", "--assumeyes", "--downloadonly"]
        output = dnf.run(*lenient, f"--destdir={scratch}", "reinstall", *(package.spec for package in missing))
        files = _contents(Path(scratch)) if output.rc == 0 else {}
        for package in missing:
            if package not in files:
                files[package] = Path(scratch, f"{package.spec}.repacked")
                rpm_repack.repack(package, files[package])
            private_store.keep(files[package], path(package.key, package.version))


def prune() -> None:
    prune_store({package.key: package.version for package in rpm.installed()}, path)
