"""What the builder asks of a package manager, for one kind of node."""

from __future__ import annotations

import base64
import shutil
from abc import ABC, abstractmethod
from pathlib import Path
from tempfile import mkdtemp

from ....module_utils._bundle import access
from ....module_utils._bundle.access import Repository
from ....module_utils._errors import Refusal
from ....module_utils._packages import openpgp
from ....module_utils._packages.model import Database, Request
from ....module_utils._system.commands import search_path
from .contents import Item
from .kinds import Kind
from .staging import Staging


def require_program(name: str, purpose: str) -> None:
    if not shutil.which(name, path=search_path()):
        raise Refusal(f"This machine has no {name}", f"it, to {purpose}", "Install your distribution's package")


def database_of(versions: dict[str, str]) -> Database:
    """Return the database of a system that has these packages, whole and with no hold."""
    return Database(
        versions=versions,
        held=[],
        broken=[],
        torn=[],
        interrupted=False,
        kernel_metapackages=[],
        holds_need=[],
        stamp="",
    )


def as_far_as_on_offer(request: Request) -> Request:
    """Return a request that does without the packages which no repository has."""
    return {**request, "wants": [{**want, "optional": True} for want in request["wants"]]}


def unreachable(repository: Repository, refusal: Refusal) -> Refusal:
    found = f"The nodes' repository {repository['url']} {repository['suite']} cannot be read: {refusal.found}"
    return Refusal(found, "", "In bundle_urls, give it a URL that this machine reaches, or null to leave it out")


class Mirror(ABC):
    def __init__(self, kind: Kind, staging: Staging) -> None:
        self.kind, self.staging = kind, staging
        self.own: list[Repository] = []
        self.local: list[str] = []  # the URLs of those that are left out since they lie on the nodes
        for each in kind["repositories"]:
            if access.is_remote(public := staging.public(each["url"])):
                self.own.append(each if access.is_remote(each["url"]) else {**each, "url": public, "type": "baseurl"})
            elif public:
                self.local.append(public)
        self.keyring = base64.b64decode(kind["keyring"])

    def trusted(self) -> list[str]:
        """List the fingerprints of the keys that the nodes have."""
        return openpgp.fingerprints(self.keyring)

    def scratch(self) -> Path:
        return Path(mkdtemp(dir=self.staging.directory))

    @abstractmethod
    def kernels(self) -> list[str]:
        """List the kernel releases on offer."""

    @abstractmethod
    def versions(self, request: Request) -> dict[str, str]:
        """Return the packages that the described node would install."""

    @abstractmethod
    def want(self, request: Request) -> None:
        """Solve a request for every node of the kind, or refuse it."""

    @abstractmethod
    def items(self) -> list[Item]:
        """List the indexes, the keys and the packages of all that was wanted."""
