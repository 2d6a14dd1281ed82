"""A private copy of the node's apt configuration, with the planned repositories added."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Mapping, Sequence

from .._bundle import access
from .._bundle.access import Access, Repository
from .._errors import Refusal
from .._system.commands import Output, check, read, read_bytes, run, tail, write
from . import apt_status, keys, redirection
from .model import Source, weak_key_remedy

if TYPE_CHECKING:
    from .release import Release

_ETC = Path("/etc/apt")
# Otherwise apt also upgrades what comes from the same source, such as a kernel's metapackages.
EXACTLY_AS_ASKED = "-oAPT::Get::Upgrade-By-Source-Package=false"
_FALSE = "no|false|without|off|disable|0"
OWN_KEYRING = "own.gpg"
# A bundle has each repository's list of packages alone, and outlives the date by which its vendor wants it renewed.
_AS_IN_A_BUNDLE = "Types: deb\nTargets: Packages\nBy-Hash: no\nPDiffs: no\nCheck-Valid-Until: no\n"


def render(sources: Sequence[Source], key_directory: Path | None = None) -> str:
    """Return the deb822 text of the sources that the node does not have already."""
    return "\n".join(
        f"Types: deb\nURIs: {source['url']}\nSuites: {source['suite']}\n"
        + (f"Components: {' '.join(source['components'])}\n" if source["components"] else "")
        + f"Signed-By: {key_directory / Path(source['key_path']).name if key_directory else source['key_path']}\n"
        for source in sources
        if not source["foreign"]
    )


def pins(versions: Mapping[str, str]) -> str:
    """Return preferences that make these versions win over any other, newer or not."""
    return "".join(f"Package: {name}\nPin: version {v}\nPin-Priority: 1001\n\n" for name, v in versions.items())


def parse(text: str) -> list[list[str]]:
    """Return the URL and suite of each enabled binary source, in either of apt's formats."""
    return [[url, suite] for url, suite, _ in _entries(text)]


def _entries(text: str) -> list[tuple[str, str, list[str]]]:
    """Return the URL, the suite and the components of each."""
    lines = re.findall(r"^\s*deb\s+(?:\[[^]]*\]\s*)?(\S+)\s+(\S+)([^#\n]*)", text, re.MULTILINE)
    found = [(url, suite, rest.split()) for url, suite, rest in lines]
    for folded in re.split(r"\n\s*\n", text):
        stanza = re.sub(r"\n[ \t]+", " ", re.sub(r"^#.*\n?", "", folded, flags=re.MULTILINE))
        fields = {key.lower(): value.split() for key, value in re.findall(r"^([\w-]+):(.*)", stanza, re.MULTILINE)}
        if "deb" in fields.get("types", []) and not re.fullmatch(_FALSE, "".join(fields.get("enabled", [])).lower()):
            components = fields.get("components", [])
            found += [(url, suite, components) for url in fields.get("uris", []) for suite in fields.get("suites", [])]
    return [(_public(url), suite, components) for url, suite, components in found]


def _public(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url).rstrip("/")


def _parts() -> list[Path]:
    return [path for path in sorted((_ETC / "sources.list.d").glob("*")) if path.suffix in (".list", ".sources")]


def all_files() -> list[Path]:
    return [path for path in (_ETC / "sources.list", *_parts()) if path.exists()]


def foreign_files() -> list[Path]:
    return [path for path in all_files() if not path.name.startswith("accel-nodes-")]


def own_repositories(architecture: str) -> list[Repository]:
    """List the sources that are not the collection's. Of a file that lists mirrors, the first one counts."""
    found: dict[tuple[str, str], list[str]] = {}
    texts = ((read(path) or "").replace("$(ARCH)", architecture) for path in foreign_files())
    for given, suite, components in (each for text in texts for each in _entries(text)):
        mirrors = read(given.partition(":")[2]) if given.startswith("mirror+file:") else ""
        first = re.search(r"^https?://\S+", mirrors or "", re.MULTILINE)
        url = _public(first[0] if first else given).partition("?")[0]
        found.setdefault((url, "./" if suite == "/" else suite), []).extend(components)
    return [
        Repository(name="", url=url, type="baseurl", suite=suite, components=list(dict.fromkeys(components)))
        for (url, suite), components in found.items()
    ]


def with_own(own: Sequence[Repository], planned: Sequence[Source]) -> list[Source]:
    """Return the planned sources after a node's own, with one keyring for those. None is listed twice."""
    taken = {(source["url"], source["suite"]) for source in planned}
    found = [
        Source(
            role="",
            name="",
            url=each["url"],
            suite=each["suite"],
            components=each["components"],
            key_url="",
            key_path=OWN_KEYRING,
            fingerprints=[],
            foreign=False,
        )
        for each in own
        if (each["url"], each["suite"]) not in taken
    ]
    for source in planned:
        found.append(copy := source.copy())
        if source["foreign"]:
            copy["foreign"], copy["key_path"] = False, OWN_KEYRING
    return found


def as_in_a_bundle(sources: str) -> str:
    return sources.replace("Types: deb\n", _AS_IN_A_BUNDLE)


def architectures(native: str, status: str) -> list[str]:
    """List the native architecture, and then the others of which dpkg's status has packages."""
    found = set(re.findall(r"^Architecture: (\S+)", status, re.MULTILINE)) - {"all"}
    return list(dict.fromkeys([native, *sorted(found)]))


def foreign() -> list[list[str]]:
    """Return the URL and suite of each source that is not the collection's."""
    return [pair for path in foreign_files() for pair in parse(read(path) or "")]


def with_suite(text: str, old: str, new: str) -> str:
    """Return sources of either format with one release's suites, such as bookworm-security, changed to another's."""
    suite = re.compile(rf"(?<=[\s:]){re.escape(old)}(?=[\s/-]|$)")
    lines = r"^[ \t]*(?:deb(?:-src)?[ \t].*|Suites:.*(?:\n[ \t]+\S.*)*)"
    return re.sub(lines, lambda line: suite.sub(new, line[0]), text, flags=re.MULTILINE | re.IGNORECASE)


def copy_for(release: Release | None, path: Path, target: Path) -> None:
    """Write a file of sources as it has to be for the release, if that is one that the collection moves to."""
    text = read_bytes(path).decode("utf-8", "surrogateescape")
    if release and not release["by_command"]:
        text = with_suite(text, *release["suites"])
    write(target, text.encode("utf-8", "surrogateescape"), path.stat().st_mode & 0o777)


def _names(source: Source, url: str, suite: str) -> bool:
    """Tell whether apt means this source. For a flat repository it gives the suite as part of the URL."""
    if source["components"]:
        return (_public(url), suite) == (source["url"], source["suite"])
    return re.sub(r"/\.$", "", _public(url)) == source["url"]


def _remedy(source: Source, errors: str) -> str:
    """Choose the advice by what gpgv or sqv, which apt 3 uses, found wrong with the repository."""
    role = source["role"]
    if re.search(r"EXPKEYSIG|KEYEXPIRED|Expired on", errors):
        return f"The key has expired. Check the node's clock, and point {role}_key_url at the renewed key"
    if re.search(r"not valid yet|Not live until|is expired \(invalid since", errors):
        return "Check the node's clock, and that your mirror is up to date"
    if re.search(r"is not bound|Policy rejected|weak digest|untrusted public key algorithm", errors):
        return weak_key_remedy(role, "/etc/crypto-policies/back-ends/apt-sequoia.config")
    if re.search(r"NO_PUBKEY|Missing key", errors):
        return f"Another key signs it. Set {role}_key_url and {role}_key_fingerprints to that key"
    return f"Check {role}_version, {role}_repo_url and accel_proxy"


class PrivateApt:
    """apt with its own lists, so that solving and downloading leave the node's configuration alone."""

    def __init__(self, directory: Path, sources: Sequence[Source], release: Release | None = None) -> None:
        """With a release, it has that one's suites, and none of the sources that the collection wrote before."""
        self._release = release
        self.directory = directory
        self.keys = directory / "keys"
        self._sources = sources
        self._options = [
            f"-oDir::Etc::SourceParts={directory}/sources",
            f"-oDir::Etc::Preferences={directory}/preferences",
            f"-oDir::State::Lists={directory}/lists",
            f"-oDir::Cache={directory}",
            "-oAcquire::Languages=none",
            "-oAcquire::Retries=2",
            "-oDebug::NoLocking=true",
            EXACTLY_AS_ASKED,
        ]
        if release:  # its copy is among the parts
            self._options.append("-oDir::Etc::SourceList=/dev/null")
        self._complaints: list[str] = []

    @property
    def update_errors(self) -> str:
        return "\n".join(self._complaints[-6:])

    def run(self, program: str, *arguments: str, cwd: Path | None = None) -> Output:
        return run([program, *self._options, *arguments], timeout=7200, cwd=cwd)

    def ask(self, program: str, *arguments: str) -> str:
        """Return the answer to a query, and refuse a failure, which would read as "there is none"."""
        output = self.run(program, *arguments)
        if output.rc != 0:
            found = f"`{program} {arguments[0]}` exited with {output.rc}: {tail(output.stderr or output.stdout)}"
            raise Refusal(found, "", "Fix apt on the node and run again")
        return output.stdout

    def _set_up(self) -> None:
        """Write the sources with their keys, and dpkg's status."""
        self._options.append(apt_status.option(self.directory))
        replaced = {f"accel-nodes-{source['role']}.sources" for source in self._sources}
        kept = [path for path in (foreign_files() if self._release else _parts()) if path.name not in replaced]
        if access.current:
            self._write_bundled_sources(access.current, [path for path in kept if path not in foreign_files()])
        else:
            for path in kept:
                name = "0-main.list" if path.parent == _ETC else path.name
                copy_for(self._release, path, self.directory / "sources" / name)
            write(self.directory / "sources/planned.sources", render(self._sources, self.keys))
        for source in self._sources:
            key = self.keys / Path(source["key_path"]).name
            if not source["foreign"] and not key.exists():
                write(key, keys.fetch(source))

    def _write_bundled_sources(self, bundle: Access, kept: Sequence[Path]) -> None:
        """Put the bundle's repositories in place of all others. Only the node's own keys vouch for its system's."""
        own = [each.copy() for each in bundle["own"]]
        for each in own:
            each["url"] = redirection.located(bundle, each["url"])
        earlier = [redirection.written(bundle, read(path) or "") for path in kept]
        own = [each for each in own if [each["url"], each["suite"]] not in parse("\n".join(earlier))]
        planned = render(with_own(own, redirection.planned(self._sources)), self.keys)
        write(self.directory / "sources/planned.sources", as_in_a_bundle("\n".join([planned, *earlier])))
        write(self.keys / OWN_KEYRING, keys.trusted_by_apt(foreign_files()))
        native, status = check(["dpkg", "--print-architecture"]).strip(), read(self.directory / "status") or ""
        scheme, _, server = bundle["url"].split("/")[:3]
        direct = f"-oAcquire::{scheme}:Proxy::{re.sub(r':[0-9]+$', '', server)}=DIRECT"
        in_use = f"-oAPT::Architectures={','.join(architectures(native, status))}"
        self._options += ["-oDir::Etc::SourceList=/dev/null", in_use, direct]

    def update(self) -> None:
        """Fetch the keys and the indexes. What fails of the indexes is kept in `update_errors`."""
        for name in ("sources", "lists/partial", "archives/partial"):
            (self.directory / name).mkdir(parents=True, exist_ok=True)
        (self.directory / "sources").chmod(0o700)  # a source can hold a password, and only root's apt-get reads them
        self._set_up()
        self.prefer({})
        # The node's update hooks write to its own caches, and those of Ubuntu that come first ask Canonical.
        hooks = ["Post-Invoke-Success", "Post-Invoke", *(["Pre-Invoke"] if access.current else [])]
        write(self.directory / "apt.conf", "".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
        output = self.run("apt-get", "-c", str(self.directory / "apt.conf"), "update", "-qq")
        if output.rc != 0 or re.search(r"^W: (Failed|Some index)", output.stderr, re.MULTILINE):
            text = re.sub(r"//[^/\s]*@", "//", output.stderr.strip()) or f"apt-get update exited with {output.rc}"
            self._complaints = re.split(r"\n(?=[WEN]: )", text)

    def prefer(self, versions: dict[str, str]) -> None:
        """Make these versions win over any other, newer or not."""
        write(self.directory / "preferences", pins(versions) + (read(_ETC / "preferences") or ""))

    def offers(self, source: Source) -> list[tuple[str, str]]:
        """Return the name and version of each package in one repository."""
        (source,) = redirection.planned([source])
        fields = "$(REPO_URI)\t$(RELEASE)\t$(FILENAME)"
        targets = self.ask("apt-get", "indextargets", "--format", fields, "Identifier: Packages")
        files = [
            path
            for url, suite, path in (line.split("\t") for line in targets.splitlines())
            if _names(source, url, suite)
        ]
        if not files:
            own = "\n".join([text for text in self._complaints if _public(source["url"]) in text][:4])
            raise Refusal(
                f"The repository {source['url']} {source['suite']} gave no signed index: {own or self.update_errors}",
                "a repository that has this release, with a signature that apt accepts",
                _remedy(source, own),
            )
        index = check(["/usr/lib/apt/apt-helper", "cat-file", *files])
        return re.findall(r"^Package: (\S+)\n(?:.+\n)*?Version: (\S+)$", index, re.MULTILINE)


def automatic_updates() -> bool:
    setting = check(["apt-config", "shell", "value", "APT::Periodic::Unattended-Upgrade"])
    return setting.strip() not in ("", "value='0'")
