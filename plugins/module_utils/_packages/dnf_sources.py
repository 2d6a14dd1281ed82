"""dnf with a private cache, and with the planned repositories added to the node's own."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Sequence

from .._bundle import access
from .._errors import Refusal
from .._system.commands import Output, read, run, tail, write
from . import dnf_bundle, keys, openpgp, redirection, rpm
from .model import Source
from .rpm import Rpm

if TYPE_CHECKING:
    from .release import Release

REPOSITORIES = Path("/etc/yum.repos.d")
RELEASEVER = Path("/etc/dnf/vars/releasever")
_OTHER_DIRECTORIES = ("/etc/yum/repos.d", "/etc/distro.repos.d")
UPDATE_TIMERS = ("dnf-automatic.timer", "dnf-automatic-install.timer")
# The holds are applied by the solver's caller, which knows whose they are.
DNF = (
    "dnf",
    "--disableplugin=versionlock",
    "--setopt=installonly_limit=0",
    "--setopt=installonlypkgs=kernel-devel",  # not so on every system, and the fallback needs its headers too
    "--setopt=clean_requirements_on_remove=0",
    "--setopt=install_weak_deps=0",
    "--setopt=best=0",
    "--setopt=strict=1",
    "--setopt=color=never",
)
_STEP = re.compile(r"^---> Package (\S+)\.(\w+) (\S+) will be (?:an? )?(\w+)", re.MULTILINE)
_FAILED = re.compile(r"^(Error:|No match for argument|All matches were filtered| ?Problem\b)", re.MULTILINE)


class Offer(NamedTuple):
    package: Rpm
    repository: str
    packed: int
    unpacked: int


class Solution(NamedTuple):
    install: list[Rpm]
    remove: list[Rpm]  # with no other version in their place
    error: str


def identifier(source: Source) -> str:
    return f"accel-nodes-{source['role']}-{source['name']}"


def render(sources: Sequence[Source], key_directory: Path | None = None) -> str:
    """Return the text of a .repo file.

    With a key directory it is for solving: the versions are named, so every module stream has to be in sight.
    """
    sections = []
    for source in sources:
        key = key_directory / Path(source["key_path"]).name if key_directory else source["key_path"]
        settings = {"name": identifier(source), "baseurl": source["url"], "enabled": 1, "gpgcheck": 0}
        if source["key_url"]:
            settings.update(gpgcheck=int(not key_directory), gpgkey=f"file://{key}")
        if key_directory:
            # At the lower cost, a package that the node's own repositories have too comes with the planned key.
            settings.update(module_hotfixes=1, skip_if_unavailable=0, cost=1)
        sections.append(f"[{identifier(source)}]\n" + "".join(f"{name}={value}\n" for name, value in settings.items()))
    return "\n".join(sections)


def automatic_updates() -> bool:
    output = run(["systemctl", "is-active", *UPDATE_TIMERS])  # its status is not 0 for a timer that is off
    if len(states := output.stdout.split()) != len(UPDATE_TIMERS):
        found = f"systemctl does not tell whether dnf-automatic runs: {tail(output.stderr)}"
        raise Refusal(found, "", "Fix systemd on the node and run again")
    return "active" in states


def complaint(output: Output) -> str:
    """Return the end of dnf's error, without the credentials of URLs."""
    return re.sub(r"//[^/\s]*@", "//", tail(output.stderr or output.stdout))


def script(install: Sequence[str], remove: Sequence[str], last: str) -> str:
    """Return a script for `dnf shell`, the one way to install and to remove in a single transaction."""
    lines = [f"{verb} {' '.join(specs)}" for verb, specs in (("install", install), ("remove", remove)) if specs]
    return "".join(f"{line}\n" for line in (*lines, last))


def parse_solution(output: Output) -> Solution:
    """Read dnf's debug lines, which unlike its table are never wrapped. Its shell exits with 0 whatever happens."""
    steps = [(Rpm(name, version, arch), verb) for name, arch, version, verb in _STEP.findall(output.stdout)]
    install = {package for package, verb in steps if verb in ("installed", "upgrade", "downgrade", "obsoleting")}
    arriving = {package.key for package in install}
    remove = {package for package, verb in steps if verb in ("erased", "obsoleted") and package.key not in arriving}
    text = f"{output.stdout}\n{output.stderr}"
    failure = _FAILED.search(text)
    error = "\n".join(text[failure.start() :].strip().splitlines()[:12]) if failure else ""
    return Solution(sorted(install), sorted(remove), error or (complaint(output) if output.rc != 0 else ""))


def simulate(argv: Sequence[str], install: Sequence[str], remove: Sequence[str], directory: Path) -> Solution:
    """Solve and change nothing.

    At the end of a script dnf carries out what the script has solved, if `argv` or dnf.conf answers for the user.
    `exit` ends it before that, and --assumeno outranks both.
    """
    write(directory / "script", script(install, remove, "resolvedep") + "exit\n")
    dry = [*argv, "--assumeno", "--setopt=debuglevel=6", "shell", str(directory / "script")]
    return parse_solution(run(dry, timeout=3600))


class PrivateDnf:
    """dnf with its own cache, so that solving and downloading leave the node's configuration and caches alone."""

    def __init__(self, directory: Path, sources: Sequence[Source], cache: Path, release: Release | None = None) -> None:
        """With a release, it has that one's repositories, and none of those that the collection wrote before."""
        self.directory = directory
        self.cache = cache
        self.keys = directory / "keys"
        self.sources = sources
        own = directory / "repositories"
        own.mkdir(parents=True)
        replaced = {f"accel-nodes-{source['role']}.repo" for source in sources}
        for path in REPOSITORIES.glob("*.repo"):
            if path.name not in replaced and not (release and path.name.startswith("accel-nodes-")):
                shutil.copy(path, own)
        if access.current:
            for path in own.glob("accel-nodes-*"):
                write(path, redirection.written(access.current, read(path) or ""))
        sources = redirection.planned(sources)
        for source in sources:
            if source["key_url"] and not self.key(source).exists():
                write(self.key(source), openpgp.armour(keys.fetch(source)))
        write(own / "accel-nodes-planned.repo", render(sources, self.keys), 0o600)
        configured = re.findall(r"^reposdir\s*=(.*)", read("/etc/dnf/dnf.conf") or "", re.MULTILINE)
        others = configured[-1].replace(",", " ").split() if configured else _OTHER_DIRECTORIES
        self.argv = [
            *DNF,
            f"--setopt=reposdir={','.join([str(own), *(name for name in others if Path(name) != REPOSITORIES)])}",
            f"--setopt=cachedir={cache}",
            f"--setopt=logdir={directory}/log",
            "--setopt=metadata_expire=never",
        ]
        if release and not release["by_command"]:
            self.argv.append(f"--releasever={release['version']}")
        if access.current:
            self.argv += dnf_bundle.options(access.current)
        self.errors = ""

    def key(self, source: Source) -> Path:
        return self.keys / Path(source["key_path"]).name

    def run(self, *arguments: str) -> Output:
        return run([*self.argv, *arguments], timeout=7200)

    def offers(self) -> list[Offer]:
        """List what the repositories have, oldest first."""
        fields = rpm.query_format("repoid", "downloadsize", "installsize")
        output = self.run("--assumeyes", "repoquery", "--available", "--queryformat", fields)
        if output.rc != 0:
            failed = [source for source in self.sources if f"'{identifier(source)}'" in output.stderr]
            role = failed[0]["role"] if failed else None
            raise Refusal(
                f"dnf cannot read a repository: {complaint(output)}",
                "a repository that has this release" if role else "every repository of the node to answer",
                f"Check {role}_version, {role}_repo_url and accel_proxy"
                if role
                else "Fix the repository, or check accel_proxy",
            )
        self.errors = complaint(output) if "Ignoring repositories" in output.stderr else ""
        offers = [
            Offer(p, more[0], int(more[1]), int(more[2])) for p, more in rpm.parse(output.stdout) if p.arch != "src"
        ]
        return sorted(offers, key=lambda offer: rpm.order(offer.package.version))

    def has_advisories(self) -> bool:
        return any(self.cache.rglob("*updateinfo*"))
