"""Solve and download a dnf transaction while the node still serves."""

from __future__ import annotations

import contextlib
import re
import tempfile
from pathlib import Path
from typing import Iterator, Sequence

from .._bundle import access
from .._errors import Refusal
from .._system.commands import write
from . import dnf_sources, model, rpm, rpm_store, versionlock
from .dnf_choice import Choice
from .dnf_sources import Offer, PrivateDnf, Solution
from .model import KEYS, Request, Source, Transaction, select
from .release import Release
from .rpm import Rpm

_IMAGE = r"kernel(-(64k|rt|debug))*(-core)?-\d.*"


@contextlib.contextmanager
def private_dnf(sources: Sequence[Source], release: Release | None = None) -> Iterator[PrivateDnf]:
    # /tmp can be small, or be memory, and a system's metadata takes hundreds of megabytes.
    with tempfile.TemporaryDirectory(prefix="accel-nodes-", dir="/var/tmp") as scratch:
        yield PrivateDnf(Path(scratch), sources, Path(scratch, "cache"), release)


def _refuse_locked(packages: Sequence[Rpm]) -> None:
    if names := sorted({package.name for package in packages}):
        raise Refusal(
            f"Someone else has locked {', '.join(names)}, which the stack has to change",
            "",
            f"If they may move, run `dnf versionlock delete {' '.join(names)}` on the node",
        )


class _Solver(Choice):
    def __init__(self, dnf: PrivateDnf, request: Request) -> None:
        self.dnf = dnf
        packages = rpm.installed()
        super().__init__(request, dnf.offers(), packages, rpm.observe(packages), versionlock.foreign(), dnf.errors)

    def _updates(self, exclusions: Sequence[str]) -> dict[str, Rpm]:
        kind = self.request["updates"]
        if kind == "none":
            return {}
        if self.dnf.errors:
            raise Refusal(
                f"The pending updates cannot be listed: {self.dnf.errors}",
                "",
                "Fix the repository, or set accel_os_updates=none",
            )
        pinned = select(self.database["versions"], [*self.request["never_update"], *self.request["families"]])
        names = sorted({self.installed[key].name for key in pinned})
        arguments = [*exclusions, *(f"--exclude={name}" for name in names)]
        if kind == "security":
            arguments.append("--security")
        output = self.dnf.run("--assumeno", "--setopt=debuglevel=6", "upgrade", *arguments)
        if output.rc != 0 and "Operation aborted" not in output.stderr:
            raise Refusal(
                f"The pending updates cannot be listed: {dnf_sources.complaint(output)}",
                "",
                "Resolve the conflict, or set accel_os_updates=none",
            )
        if kind == "security" and not self.dnf.has_advisories():
            raise Refusal(
                "No repository of the node has updateinfo",
                "advisories, to tell security updates from others",
                "Add them to your mirror, or set accel_os_updates=all",
            )
        pending = dnf_sources.parse_solution(output).install
        movable = self.installed.keys() - pinned
        return {package.key: package for package in pending if package.key in movable}

    def _require_streams(self) -> None:
        for stream in self.request["module_streams"]:
            if (output := self.dnf.run("--quiet", "module", "list", stream)).rc != 0:
                found = f"No repository has the module stream {stream}: {dnf_sources.complaint(output)}"
                remedy = "Choose a version that the repository has, or copy its module metadata to your mirror"
                raise Refusal(found, "the stream of the driver", remedy)

    def solve(self) -> tuple[Transaction, Solution]:
        self._require_streams()
        asked, going = self.asked()
        _refuse_locked([*filter(self.locks.forbids, asked.values()), *filter(self.locks.holds, going)])
        exclusions = [f"--exclude={package.spec}" for package in self.excluded(asked)]
        updates = self._updates(exclusions)
        asked = {**updates, **asked}
        solution = Solution([], [], "")
        if asked or going:
            argv = [*self.dnf.argv, "--allowerasing", *exclusions]
            specs = [package.spec for package in asked.values()]
            solution = dnf_sources.simulate(argv, specs, [p.spec for p in going], self.dnf.directory)
        if skipped := sorted({*asked.values(), *going}.difference(solution.install, solution.remove)):
            raise Refusal(
                f"dnf cannot install the stack: {solution.error or 'it left out ' + skipped[0].spec}",
                "",
                "Resolve the conflict on the node or in your mirror",
            )
        _refuse_locked(list(filter(self.locks.holds, solution.remove)))
        versions = self.database["versions"]
        install = {package.key: package.version for package in solution.install}
        # Of a package that a cut has left listed twice, the older entry may go without the package going.
        remove = [package.key for package in solution.remove if package == self.installed.get(package.key)]
        # The parts of a kernel that was asked for come with it, and so do the parts of one that is there.
        named = {*asked, *(package.key for package in solution.install if package.is_kernel)}
        model.vet(
            install, remove, self.request, self.database, named, manager="dnf", image=_IMAGE, hold="dnf versionlock add"
        )
        install = {**{key: versions[key] for key in self.database["torn"] if key not in remove}, **install}
        return Transaction(
            install=install,
            remove=remove,
            replaced={key: versions.get(key) for key in [*install, *remove]},
            automatic=[],
            was_automatic=[],
            drivers=sorted(select({**versions, **install}, self.request["families"]) & {*install, *remove}),
            updates=sorted(updates),
            stamp=self.database["stamp"],
        ), solution


def prepare(*, request: Request, download: bool) -> Transaction:
    """Solve a request. With `download`, store what it installs, and what a rollback would need."""
    if request["wants"]:
        versionlock.require_enabled()
    with private_dnf(request["sources"]) as dnf:
        solver = _Solver(dnf, request)
        transaction, solution = solver.solve()
        chosen = set(solution.install)
        new = [offer for offer in solver.offers if offer.package in chosen]
        if sizes := {offer.package: offer for offer in new}.values():
            model.require_space(packed=sum(o.packed for o in sizes), unpacked=sum(o.unpacked for o in sizes))
        if access.current:
            access.require_files(rpm_store.urls(dnf, new))
        if not download:
            return transaction
        rpm_store.download(dnf, new)
        replaced = [solver.installed[key] for key, old in transaction["replaced"].items() if old]
        # The old release is in the repositories that the node has now.
        rpm_store.keep_installed(PrivateDnf(dnf.directory / "present", [], dnf.cache), replaced)
        for key in dnf.keys.glob("*"):
            write(KEYS / key.name, key.read_bytes())
        return transaction


def kernels_on_offer(*, release: Release | None) -> list[str]:
    """List the kernel releases for which the node's repositories have both the image and the headers."""
    with private_dnf([], release) as dnf:
        return model.require_kernels(kernels_in(dnf.offers()), dnf.errors)


def kernels_in(offers: Sequence[Offer]) -> list[str]:
    keys = {offer.package.key for offer in offers if offer.package.is_kernel}
    images = (re.fullmatch(r"(kernel(?:-(64k|rt|debug))?)-(\d.*)", key) for key in keys)
    return sorted(
        image[3] + (f"+{image[2]}" if image[2] else "")
        for image in images
        if image and f"{image[1]}-devel-{image[3]}" in keys
    )
