"""Which of the packages on offer dnf is asked for, and which it must not see."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import Sequence

from . import anchors, dnf_sources, model
from .dnf_sources import Offer
from .model import Database, Request, Want
from .rpm import Rpm
from .versionlock import Locks


class Choice:
    """One request on one system. `errors` names the repositories that did not answer."""

    def __init__(
        self,
        request: Request,
        offers: Sequence[Offer],
        packages: Sequence[Rpm],
        database: Database,
        locks: Locks,
        errors: str = "",
    ) -> None:
        self.installed = {package.key: package for package in packages}
        self.database, self.locks, self.offers, self._errors = database, locks, offers, errors
        self.offered: dict[str, list[Rpm]] = {}
        for offer in self.offers:
            self.offered.setdefault(offer.package.key, []).append(offer.package)
        planned = dict.fromkeys(map(dnf_sources.identifier, request["sources"]))
        pairs = [(offer.package.key, offer.package.version) for offer in self.offers if offer.repository in planned]
        newest = [{o.package.key: o.package.version for o in self.offers if o.repository == name} for name in planned]
        self.request = anchors.spelled_out(request, newest, self.database)
        self.vendor = model.vendor_versions(pairs, self.request, self.database)

    def _choice(self, want: Want) -> Rpm | None:
        available = self.offered.get(want["name"], [])
        matching = [package for package in available if fnmatchcase(package.version, want["version"])]
        if matching:
            own = self.vendor.get(want["name"])
            return max(
                reversed(matching), key=lambda package: (package.version == own, not self.locks.forbids(package))
            )
        if want["optional"]:
            return None
        versions = list(dict.fromkeys(package.version for package in reversed(available)))
        raise model.not_on_offer(want, versions, self._errors)

    def asked(self) -> tuple[dict[str, Rpm], list[Rpm]]:
        """Return the packages to install, by key, and those to remove."""
        install, remove = {}, []
        for key in model.strays(self.request["families"], self.database):
            if key in self.vendor:
                install[key] = next(package for package in self.offered[key] if package.version == self.vendor[key])
            else:
                remove.append(self.installed[key])
        for want in self.request["wants"]:
            choice = None if model.satisfied(want, self.database) else self._choice(want)
            if choice and not (want["optional"] and self.locks.forbids(choice)):
                install[choice.key] = choice
        return install, [package for package in remove if package.key not in install]

    def excluded(self, asked: dict[str, Rpm]) -> list[Rpm]:
        """List what to hide: other releases of the driver, other kernels, and what someone else has locked out.

        dkms requires kernel-devel-matched, whose newest version would bring the newest kernel.
        """
        kernels = {package.version for package in (*asked.values(), *self.installed.values()) if package.is_kernel}
        families = [(re.compile(f["names"]), re.compile(f["versions"]), f["wanted"]) for f in self.request["families"]]

        def unwanted(package: Rpm) -> bool:
            key, version = package.key, package.version
            if package.is_kernel or package.name.endswith("-devel-matched"):
                return version not in kernels
            if key in self.vendor:
                return version != self.vendor[key]
            return any(
                names.fullmatch(key) and versions.fullmatch(version) and not fnmatchcase(version, wanted)
                for names, versions, wanted in families
            )

        packages = {offer.package for offer in self.offers}.difference(asked.values(), self.installed.values())
        return [each for each in sorted(packages) if unwanted(each) or self.locks.forbids(each)]
