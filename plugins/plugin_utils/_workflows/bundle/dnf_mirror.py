"""The part of dnf's repositories that a kind of node needs, under their own metadata."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ....module_utils._bundle import access
from ....module_utils._bundle.access import Repository
from ....module_utils._errors import Refusal
from ....module_utils._packages import dnf_bundle, dnf_prepare, dnf_sources, rpm
from ....module_utils._packages.dnf_choice import Choice
from ....module_utils._packages.dnf_sources import Offer
from ....module_utils._packages.model import Request, Source
from ....module_utils._packages.rpm import Rpm
from ....module_utils._packages.versionlock import Locks
from ....module_utils._system.commands import run, tail, write
from . import dnf_solver, downloads
from .contents import Item
from .kinds import Kind
from .mirror import Mirror, as_far_as_on_offer, database_of, require_program, unreachable
from .staging import Staging

_INDEX = "repodata/repomd.xml"
_UNREAD = r"other|.*_(db|zck)|prestodelta"  # kinds of metadata that no solution needs
_MIRRORS = 5  # that are tried of a list


class _Native(Rpm):
    """A package of the described node's architecture, which need not be the builder's."""

    @property
    def key(self) -> str:
        return super().key.removesuffix(f":{self.arch}")


class DnfMirror(Mirror):
    def __init__(self, kind: Kind, staging: Staging) -> None:
        super().__init__(kind, staging)
        require_program("dnf", "solve for systems with RPM packages")
        self._system = kind["observed"]["platform"]
        described = [_Native(*line.split()) for line in kind["packages"]]
        self._installed: list[Rpm] = [
            each for each in described if each.arch in (self._system["architecture"], "noarch")
        ]
        self._multilib = sorted({each.name for each in set(described).difference(self._installed)})
        self._items: list[Item] = []

    def _stage(self, url: str) -> list[Item]:
        """Fetch a repository's repomd.xml, with its signature if it has one, and the metadata that it lists."""
        if not ((index := self.staging.index_file(url, _INDEX)) and index.local):
            raise Refusal(f"{self.staging.public(url)} has no {_INDEX}", "", "Check the version and the URL")
        files = [index, *filter(None, [self.staging.index_file(url, f"{_INDEX}.asc")])]
        try:
            listed = ElementTree.parse(index.local).findall("{*}data")
        except ElementTree.ParseError as error:
            index.local.unlink()
            raise Refusal(f"{index.url} is damaged ({error})", "", "Check the URL") from error
        for data in listed:
            place, checksum = data.find("{*}location"), data.find("{*}checksum")
            if place is not None and checksum is not None and not re.fullmatch(_UNREAD, data.get("type", "")):
                algorithm = re.sub("^sha$", "sha1", checksum.get("type", ""))
                if not (file := self.staging.index_file(url, place.get("href", ""), f"{algorithm}:{checksum.text}")):
                    index.local.unlink()
                    raise Refusal(f"{self.staging.public(url)} lacks {place.get('href')}", "", "Run again")
                files.append(file)
        return files

    def _stage_own(self, repository: Repository) -> list[Item]:
        """Fetch the index of one of the node's repositories, from the first of its mirrors that has it whole."""
        url = repository["url"]
        failure = Refusal("It lists no mirror", "", "")
        try:
            if repository["type"] == "baseurl" or self.staging.public(url) != url:
                return self._stage(url)
            downloads.fetch(url, listing := self.scratch() / "mirrors")
        except Refusal as refusal:
            raise unreachable(repository, refusal) from None
        found = re.findall(r"(?:^|>)(https?://[^\s<]+)", listing.read_text(errors="replace"), re.MULTILINE)
        for mirror in found[:_MIRRORS]:
            self.staging.choose_mirror(
                url, mirror.removesuffix(_INDEX).replace("$basearch", self._system["architecture"])
            )
            try:
                return self._stage(url)
            except Refusal as refusal:
                failure = refusal
        raise unreachable(repository, failure)

    def _repositories(self, planned: Sequence[Source]) -> tuple[dict[str, str], list[Item]]:
        """Return the URL of each repository by its id, and the files of their indexes and keys."""
        files = [file for each in self.own for file in self._stage_own(each)]
        for source in planned:
            files += self._stage(source["url"]) if access.is_remote(source["url"]) else ()
            if source["key_url"]:
                files += self.staging.key(source, self.trusted)[1]
        urls = {each["name"]: each["url"] for each in self.own}
        return urls | {dnf_sources.identifier(source): source["url"] for source in planned}, files

    def _ask(self, urls: dict[str, str], **question: object) -> list[list[Any]]:
        """Run the solver. Its cache knows a repository by its id, so that is made of the URL."""
        ids = {name: hashlib.sha256(f"{name} {url}".encode()).hexdigest()[:16] for name, url in urls.items()}
        directory = self.scratch()
        for path, text in self.kind["observed"]["files"].items():
            if path.startswith("/etc/dnf/modules.d/"):  # the streams that are enabled
                write(directory / "etc/dnf/modules.d" / Path(path).name, text)
        question |= {
            "root": str(directory),
            "cache": str(self.staging.directory / "dnf" / self._system["architecture"]),
            "architecture": self._system["architecture"],
            "platform": f"platform:el{self._system['version'].partition('.')[0]}",
            "repositories": [
                [ids[name], str(self.staging.root(url)), name.startswith("accel-nodes-")] for name, url in urls.items()
            ],
        }
        (directory / "question").write_text(json.dumps(question))
        argv = [*dnf_bundle.interpreter(), "-I", str(Path(dnf_solver.__file__)), str(directory / "question")]
        if (output := run(argv, timeout=3600)).rc != 0:
            found = f"dnf cannot solve the stack: {tail(output.stderr, 4)}"
            raise Refusal(found, "", "Check the versions, and the nodes' repositories")
        names = {short: name for name, short in ids.items()}
        return [[names[short], *rest] for short, *rest in json.loads(output.stdout.splitlines()[-1])]

    def _offers(self, urls: dict[str, str]) -> list[Offer]:
        offers = [Offer(_Native(*package), repository, 0, 0) for repository, *package in self._ask(urls)]
        return sorted(offers, key=lambda offer: rpm.order(offer.package.version))

    def _choice(self, request: Request, offers: Sequence[Offer], *, as_if_empty: bool = False) -> Choice:
        versions = {} if as_if_empty else {each.key: each.version for each in self._installed}
        return Choice(request, offers, self._installed, database_of(versions), Locks([]))

    def kernels(self) -> list[str]:
        return dnf_prepare.kernels_in(self._offers(self._repositories([])[0]))

    def versions(self, request: Request) -> dict[str, str]:
        asked = self._choice(request, self._offers(self._repositories(request["sources"])[0])).asked()[0]
        return {key: package.version for key, package in asked.items()}

    def want(self, request: Request) -> None:
        urls, files = self._repositories(request["sources"])
        offers = self._offers(urls)
        choice = self._choice(request, offers)
        asked = self._choice(as_far_as_on_offer(request), offers, as_if_empty=True).asked()[0] | choice.asked()[0]
        rows = self._ask(
            urls,
            asked=[package.spec for package in asked.values()],
            excluded=[package.spec for package in choice.excluded(asked)],
            installed={package.spec: package.name for package in self._installed},
            multilib=self._multilib,
            updates=request["updates"] != "none",
        )
        self._items += files
        self._items += [self.staging.item(urls[name], *rest) for name, *rest in rows if access.is_remote(urls[name])]

    def items(self) -> list[Item]:
        return self._items
