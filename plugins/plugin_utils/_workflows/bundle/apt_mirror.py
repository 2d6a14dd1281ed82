"""The part of apt's repositories that a kind of node needs, under their own signed indexes."""

from __future__ import annotations

import bz2
import contextlib
import gzip
import lzma
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

from ....module_utils._bundle import access
from ....module_utils._errors import Refusal
from ....module_utils._packages import apt_prepare, apt_sources
from ....module_utils._packages.apt_sources import PrivateApt
from ....module_utils._packages.model import Request, Source
from ....module_utils._system.commands import Output, run, write
from .contents import Item
from .kinds import Kind
from .mirror import Mirror, as_far_as_on_offer, database_of, require_program, unreachable
from .staging import Staging

_OPENERS: dict[str, Callable[..., IO[str]]] = {".xz": lzma.open, ".gz": gzip.open, ".bz2": bz2.open, "": open}
# apt 3 rejects keys that are bound with SHA-1, such as NVIDIA's, which older nodes take. Each node judges for itself.
_POLICY = "[hash_algorithms]\nsha1.second_preimage_resistance = 2100-01-01\n"
_FIELDS = ("Package", "Version", "Source", "Filename", "Size", "SHA256", "SHA512")


class _DescribedApt(PrivateApt):
    """The builder's apt, with a described node's state and none of its own machine's."""

    def __init__(self, directory: Path, sources: Sequence[Source], kind: Kind, architectures: Sequence[str]) -> None:
        super().__init__(directory, sources)
        self._kind = kind
        self._options += [f"-oAPT::Architecture={architectures[0]}", f"-oAPT::Architectures={','.join(architectures)}"]

    def run(self, program: str, *arguments: str, cwd: Path | None = None) -> Output:
        settings = [f"APT_CONFIG={self.directory}/root.conf", f"APT_SEQUOIA_CRYPTO_POLICY={self.directory}/policy"]
        argv = ["env", *settings, program, *self._options, *arguments]
        return run(argv, timeout=7200, cwd=cwd)

    def _set_up(self) -> None:
        for name in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt"):
            (self.directory / name).mkdir(parents=True)
        settings = {
            "Dir": self.directory,
            "Dir::State::status": self.directory / "status",
            "APT::Sandbox::User": "root",
        }
        write(self.directory / "root.conf", "".join(f'{name} "{value}";\n' for name, value in settings.items()))
        write(self.directory / "policy", _POLICY)
        sources = apt_sources.as_in_a_bundle(apt_sources.render(self._sources, self.keys))
        write(self.directory / "sources/planned.sources", sources)
        self.install(self._kind["packages"])

    def install(self, stanzas: Sequence[str]) -> None:
        """Make these packages the installed ones."""
        write(self.directory / "status", "".join(f"{stanza}\n\n" for stanza in stanzas))

    def prefer(self, versions: dict[str, str]) -> None:
        write(self.directory / "preferences", apt_sources.pins(versions) + self._kind["preferences"])


def _stanzas(index: Path) -> Iterator[dict[str, str]]:
    """Yield the fields that matter of each package in an index, of which none is kept in memory."""
    fields: dict[str, str] = {}
    with _OPENERS[index.suffix](index, "rt", encoding="utf-8", errors="replace") as lines:
        for line in lines:
            name, _, value = line.partition(":")
            if name in _FIELDS:
                fields[name] = value.strip()
            elif fields and not line.strip():
                yield fields
                fields = {}
    if fields:
        yield fields


def _source_of(fields: dict[str, str]) -> tuple[str, str]:
    """Return the name and the version of the source package from which a package was built."""
    name, _, version = fields.get("Source", fields["Package"]).partition(" ")
    return name, version.strip("()") or fields["Version"]


def _digests(release: str) -> dict[str, str]:
    """Return the ALGORITHM:HEX of each file that a Release file lists."""
    found = {}
    for algorithm in ("SHA512", "SHA256"):
        for section in re.findall(rf"^{algorithm}:\s*\n((?: .*\n)+)", release + "\n", re.MULTILINE):
            rows = re.findall(r"(\w+) +\d+ +(?:\./)?(\S+)", section)
            found.update({name: f"{algorithm.lower()}:{digest}" for digest, name in rows})
    return found


class AptMirror(Mirror):
    def __init__(self, kind: Kind, staging: Staging) -> None:
        super().__init__(kind, staging)
        require_program("apt-get", "solve for Debian and Ubuntu")
        native = access.ARCHITECTURES[kind["observed"]["platform"]["architecture"]]
        self._architectures = apt_sources.architectures(native, "\n".join(kind["packages"]))
        self._installed = kind["observed"]["packages"]["versions"]
        self._files: list[Item] = []  # indexes and keys
        self._wanted: set[tuple[str, str]] = set()
        self._replaced: set[tuple[str, str]] = set()

    def _stage(self, source: Source) -> list[Item]:
        """Fetch a repository's signed Release file, and the lists of packages that it vouches for."""
        url, components = source["url"], source["components"]
        top = f"dists/{source['suite']}" if components else source["suite"]
        files = [self.staging.index_file(url, f"{top}/InRelease")]
        if not files[0]:
            files = [self.staging.index_file(url, f"{top}/{name}") for name in ("Release", "Release.gpg")]
        if not (files[0] and files[0].local and all(files)):
            found = f"{self.staging.public(url)} has no signed {top}/InRelease"
            raise Refusal(found, "", f"Check {source['role']}_version and {source['role']}_repo_url")
        release = files[0].local.read_text(errors="replace")
        # apt reads binary-all only where the Release file names that, and does not call it redundant.
        has_all = re.search(r"^Architectures:.* all\b", release, re.MULTILINE) and "No-Support-for-Arch" not in release
        architectures = [*self._architectures, *(["all"] if has_all else [])]
        stems = [f"{part}/binary-{each}/Packages" for part in components for each in architectures] or ["Packages"]
        files += [self._stage_list(url, top, stem, release) for stem in stems]
        return list(filter(None, files))

    def _stage_list(self, url: str, top: str, stem: str, release: str) -> Item | None:
        """Fetch a list of packages in the first form that the repository has.

        Under its hash it is sure to fit the Release file, even while the mirror is being updated.
        """
        digests = _digests(release)
        for name in (stem + ending for ending in _OPENERS if stem + ending in digests):
            algorithm, _, checksum = digests[name].partition(":")
            by_hash = f"{top}/{posixpath.dirname(name)}/by-hash/{algorithm.upper()}/{checksum}"
            places = [by_hash] if re.search(r"^Acquire-By-Hash: yes", release, re.MULTILINE) else []
            if found := self.staging.index_file(url, f"{top}/{name}", digests[name], places):
                return found
        return None

    def _located(self, source: Source) -> Source:
        return {**source, "url": f"file:{self.staging.root(source['url'])}", "foreign": False}

    def _apt(self, planned: Sequence[Source]) -> tuple[_DescribedApt, list[Item]]:
        """Return an apt that has checked the node's repositories and these, and the files that it has read."""
        sources, files = apt_sources.with_own(self.own, planned), list[Item]()
        apt = _DescribedApt(self.scratch(), list(map(self._located, sources)), self.kind, self._architectures)
        write(apt.keys / apt_sources.OWN_KEYRING, self.keyring)
        for source in sources:
            try:
                files += self._stage(source) if access.is_remote(source["url"]) else ()
            except Refusal as refusal:
                own = [each for each in self.own if each["url"] == source["url"] and not source["role"]]
                raise unreachable(own[0], refusal) if own else refusal from None
            if source["key_path"] != apt_sources.OWN_KEYRING:
                keyring, key_files = self.staging.key(source, self.trusted)
                write(apt.keys / Path(source["key_path"]).name, keyring)
                files += key_files
        apt.update()
        if apt.update_errors:
            found = f"apt does not accept a repository: {apt.update_errors}"
            raise Refusal(found, "indexes that are signed by keys which the nodes trust", "Check its URL and its key")
        return apt, files

    def _for_the_builder(self, request: Request) -> Request:
        return {**request, "sources": list(map(self._located, request["sources"]))}

    def kernels(self) -> list[str]:
        return apt_prepare.kernels_in(self._apt([])[0])

    def versions(self, request: Request) -> dict[str, str]:
        apt = self._apt(request["sources"])[0]
        return apt_prepare.solve(apt, self._for_the_builder(request), database_of(self._installed))["install"]

    def want(self, request: Request) -> None:
        """Solve as the described node would, and for an empty system too, since its like may have older packages."""
        apt, files = self._apt(request["sources"])
        request = self._for_the_builder(request)
        solved = apt_prepare.solve(apt, request, database_of(self._installed))
        self._files += files
        self._wanted.update(solved["install"].items())
        self._replaced.update((name, old) for name, old in solved["replaced"].items() if old)
        if request["updates"] != "none":
            policy = apt.ask("apt-cache", "policy", "-oAPT::Get::Always-Include-Phased-Updates=true", *self._installed)
            self._replaced.update(re.findall(r"^(\S+):\n.*\n +Candidate: (\S+)", policy, re.MULTILINE))
        apt.install([])
        with contextlib.suppress(Refusal):  # as for a kernel that only the nodes still have
            alone: Request = {**as_far_as_on_offer(request), "updates": "none", "never_update": []}
            self._wanted.update(apt_prepare.solve(apt, alone, database_of({}))["install"].items())

    def _listed(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Yield each package in the indexes, with its repository's URL."""
        for item in {each.path: each for each in self._files}.values():
            if item.local and item.local.name.startswith("Packages"):
                yield from ((item.group, fields) for fields in _stanzas(item.local))

    def items(self) -> list[Item]:
        """Add to the solutions what is installed of the same sources, which often has to move with them."""
        wanted = {(name.partition(":")[0], version) for name, version in self._wanted}
        sources = {
            _source_of(fields) for _, fields in self._listed() if (fields["Package"], fields["Version"]) in wanted
        }
        wanted.update((name.partition(":")[0], version) for name, version in self._replaced)
        found = list(self._files)
        for url, fields in self._listed():
            is_sibling = fields["Package"] in self._installed and _source_of(fields) in sources
            if is_sibling or (fields["Package"], fields["Version"]) in wanted:
                algorithm = "SHA256" if "SHA256" in fields else "SHA512"
                digest = f"{algorithm.lower()}:{fields[algorithm]}"
                found.append(self.staging.item(url, fields["Filename"], int(fields["Size"]), digest))
        return found
