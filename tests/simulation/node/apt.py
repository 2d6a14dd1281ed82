"""apt: its solver, `apt-get install` from stored files, and the private apt with which the product solves."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping

from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._system.commands import Output

from . import archive
from .archive import PACKAGES, version_key
from .shell import Failed, unknown

_SOURCES = "/etc/apt/sources.list.d"
Solution = tuple[dict[str, str], list[str]]  # what to install, and what to remove


def _unmet(name: str, need: str) -> Failed:
    text = f"The following packages have unmet dependencies:\n {name} : Depends: {need}\n"
    return Failed("E: Unable to correct problems, you have held broken packages.", 100, text)


def solve(
    installed: Mapping[str, str], asked: Mapping[str, str | None], find: Callable[[str, str | None], str | None]
) -> Solution:
    """Add what the asked packages need, and remove what they break. A version of None asks for a removal."""
    install = {name: version for name, version in asked.items() if version}
    state = {name: version for name, version in {**installed, **asked}.items() if version}

    def lacking(name: str) -> Iterable[tuple[str, str | None]]:
        depends = PACKAGES[name, state[name]].depends
        return [(need, exact) for need, exact in depends if need not in state or exact not in (None, state[need])]

    pending = list(install)
    for name in pending:
        for need, exact in lacking(name):
            if need in asked or need in install or not (version := find(need, exact)):
                raise _unmet(name, need)
            state[need] = install[need] = version
            pending.append(need)
    roles = {PACKAGES[name, version].role for name, version in install.items()} - {None}
    doomed = [name for name in state if name not in install and PACKAGES[name, state[name]].role in roles]
    while doomed := doomed or [name for name in state if lacking(name)]:
        for name in doomed:
            if name in install:
                raise _unmet(name, lacking(name)[0][0])
        state, doomed = {name: version for name, version in state.items() if name not in doomed}, []
    return install, [name for name in installed if name not in state]


def _simulation(solution: Solution) -> str:
    installs = (f"Inst {name} ({version} stable)\n" for name, version in solution[0].items())
    return "".join([*(f"Remv {name}\n" for name in solution[1]), *installs])


class Apt:
    def __init__(self, machine) -> None:
        self.machine = machine
        machine.shell.provide(apt_get=self._get, apt_config=self._config)

    def private(self, directory, sources, release=None) -> PrivateApt:
        return PrivateApt(self.machine, directory, sources, release)

    def status_option(self, directory, *, without=()) -> str:
        return f"--without={','.join(without)}"

    def _config(self, *arguments) -> str:
        texts = map(self.machine.files.read, self.machine.files.glob("/etc/apt/apt.conf.d/*"))
        return "value='0'" if any('Unattended-Upgrade "0"' in text for text in texts) else "value='1'"

    def _get(self, verb, *arguments):
        """Install from files alone, as no repository is in reach."""
        if verb != "install":
            raise unknown("apt-get", verb, *arguments)
        dpkg, asked, gone = self.machine.dpkg, {}, []
        for word in arguments:
            if word.startswith("/"):
                name, version = self.machine.files.read_bytes(word).decode().split()
                asked[name] = version
            elif word.startswith("--without="):
                gone = word.partition("=")[2].split(",")
            elif word.endswith("-"):
                asked[word[:-1]] = None
        installed = {name: version for name, version in dpkg.versions.items() if name not in gone}
        solution = solve(installed, asked, lambda name, exact: None)
        if "--simulate" in arguments:
            return _simulation(solution)
        if dpkg.journal_left:
            raise Failed("E: dpkg was interrupted, you must manually run 'dpkg --configure -a'", 100)
        return dpkg.transact(*solution)


class PrivateApt:
    """Answers what `_apt_prepare` and `_deb_store` ask of `_apt_sources.PrivateApt`."""

    update_errors = ""

    def __init__(self, machine, directory, sources, release) -> None:
        self.machine, self.dpkg, self.sources = machine, machine.dpkg, sources
        self.directory, self.keys = directory, directory / "keys"
        replaced = {f"{_SOURCES}/accel-nodes-{source['role']}.sources" for source in sources}
        kept = [] if release else [path for path in machine.files.glob(f"{_SOURCES}/*") if path not in replaced]
        own = map(machine.files.read, kept)
        urls = [*(source["url"] for source in sources), *re.findall(r"(?m)^URIs: (\S+)", "\n".join(own))]
        self.offered = archive.offers(tuple(filter(None, map(archive.repository, urls))))
        if (release and not release["by_command"]) or "trixie" in (machine.read("/etc/apt/sources.list") or ""):
            self.offered = self.offered | {name: [version] for name, version in machine.releases.packages.items()}
        self.preferred: Mapping[str, str] = {}

    def update(self) -> None:
        for source in self.sources:
            self.machine.files.write(f"{self.keys}/{source['key_path'].rpartition('/')[2]}", "a synthetic key")

    def prefer(self, versions: Mapping[str, str]) -> None:
        self.preferred = versions

    def offers(self, source) -> list[tuple[str, str]]:
        if not (key := archive.repository(source["url"])):
            found = f"The repository {source['url']} {source['suite']} gave no signed index: 404 Not Found"
            raise Refusal(found, "a repository that has this release", "Check the version")
        return [(package.name, package.version) for package in archive.VENDORS[key]]

    def ask(self, program: str, *arguments: str) -> str:
        words = [word for word in arguments[1:] if not word.startswith("-")]
        match program, arguments[0]:
            case "apt-cache", "madison":
                return "".join(self._madison(name, version) for name in words for version in self.offered.get(name, ()))
            case "apt-cache", "pkgnames":
                return "\n".join(name for name in self.offered if name.startswith("".join(words)))
            case "apt-cache", "show":
                return "Installed-Size: 4096\nSize: 1048576\n" * len(words)
            case "apt-mark", "showauto":
                return "\n".join(sorted(self.dpkg.automatic))
            case "apt-get", "indextargets":
                return "jammy\njammy-updates\njammy-security\n"
        raise unknown(program, *arguments)

    def run(self, program: str, *arguments: str, cwd=None) -> Output:
        verb, *words = (word for word in arguments if not word.startswith("-"))
        try:
            if "--print-uris" in arguments:
                return Output(0, "", "")
            if verb == "download":
                return Output(0, self._download(words, cwd), "")
            if verb == "upgrade":
                return Output(0, _simulation((self._upgrades(held=self.dpkg.holds), [])), "")
            if verb == "dist-upgrade":
                newer = self._upgrades(held=self.preferred)
                moving = [name for name in newer if f"{name}-" not in words]
                return Output(0, _simulation(self._solve([*moving, *words])), "")
            if verb in ("install", "satisfy") and "-s" in arguments:
                return Output(0, _simulation(self._solve(words)), "")
        except Failed as failure:
            return Output(failure.status, failure.output, str(failure))
        raise unknown(program, *arguments)

    def _madison(self, name: str, version: str) -> str:
        pocket = "-security" if PACKAGES[name, version] in archive.SECURITY_UPDATES else ""
        return f"{name} | {version} | http://archive.invalid jammy{pocket}/main amd64 Packages\n"

    def _candidate(self, name: str, exact: str | None) -> str | None:
        version = exact or self.preferred.get(name) or next(iter(self.offered.get(name, ())), None)
        return version if version in self.offered.get(name, ()) else None

    def _upgrades(self, held) -> dict[str, str]:
        free = {name: version for name, version in self.dpkg.versions.items() if name not in held}
        candidates = {name: self._candidate(name, None) or version for name, version in free.items()}
        return {name: version for name, version in candidates.items() if version_key(version) > version_key(free[name])}

    def _solve(self, words: Iterable[str]) -> Solution:
        """Take `install`'s arguments or `satisfy`'s. What an interrupted run has left unmet is installed too."""
        asked, installed = {}, self.dpkg.versions
        for word in words:
            if word.endswith("-") or word.startswith("Conflicts: "):
                asked[word.removeprefix("Conflicts: ").removesuffix("-")] = None
            elif word != "dpkg":
                name, _, exact = word.replace(" (= ", "=").rstrip(")").partition("=")
                asked[name] = self._candidate(name, exact or None) or installed.get(name)
                if not asked[name] or exact not in ("", asked[name]):
                    raise Failed(f"E: Unable to locate package {word}", 100)
        unfinished = {name: installed[name] for name in self.dpkg.unfinished if name not in asked}
        install, remove = solve(installed, asked | unfinished, self._candidate)
        return {name: version for name, version in install.items() if name not in unfinished}, remove

    def _download(self, words: Iterable[str], directory) -> str:
        for name, version in (word.split("=") for word in words):
            # What no repository offers any more, the product repacks from the installed files.
            if version not in (*self.offered.get(name, ()), self.dpkg.versions.get(name)):
                raise Failed(f"E: Version '{version}' for '{name}' was not found", 100)
            self.machine.files.write(f"{directory}/{name}_{version}_amd64.deb", f"{name} {version}")
        return ""
