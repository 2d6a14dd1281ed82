"""The node's own dnf repositories: what they are, and the options that point them at a bundle."""

from __future__ import annotations

import json
import re
import shlex
from pathlib import Path

from .._bundle.access import Access, Repository
from .._system.commands import check, read, which
from . import redirection

# Only dnf knows what its variables come to, and its own commands tell that only with the repositories in reach.
_LIST = """
import dnf, json
base = dnf.Base()
base.conf.read()
base.conf.substitutions.update_from_etc("/", varsdir=base.conf.varsdir)
base.read_all_repos()
print(json.dumps([
    [each.id, each.metalink, each.mirrorlist, next(iter(each.baseurl), None), list(each.gpgkey)]
    for each in base.repos.iter_enabled() if not each.id.startswith("accel-nodes-")
]))
"""


def interpreter() -> list[str]:
    """Return the Python that has dnf's library. It need not be the one that runs this."""
    first = (read(which("dnf-3") or which("dnf") or "") or "").partition("\n")[0]
    return shlex.split(first[2:]) if first.startswith("#!") else ["python3"]


def _enabled() -> list[tuple[Repository, list[str]]]:
    """List the enabled repositories, each with the URLs of its keys."""
    found = []
    for name, *urls, keys in json.loads(check([*interpreter(), "-c", _LIST]).splitlines()[-1]):
        kind, url = next((pair for pair in zip(("metalink", "mirrorlist", "baseurl"), urls) if pair[1]), ("", ""))
        public = re.sub(r"//[^/]*@", "//", url.partition("?")[0] if kind == "baseurl" else url)
        found.append((Repository(name=name, url=public, type=kind, suite="", components=[]), keys))
    return found


def own_repositories() -> list[Repository]:
    return [repository for repository, _ in _enabled()]


def _on_the_node(key: str) -> str:
    """Return a key's URL on the node, if it is there. openEuler names a remote key, and installs it too."""
    if key.startswith("file:"):
        return key
    path = Path("/etc/pki/rpm-gpg", key.rpartition("/")[2])
    return f"file://{path}" if path.is_file() else ""


def options(bundle: Access) -> list[str]:
    """Return the options with which the node's repositories are the bundle's, or off. Their exclusions stay."""
    urls = {each["name"]: redirection.located(bundle, each["url"]) for each in bundle["own"]}
    found = [
        "--setopt=proxy=_none_",
        "--setopt=zchunk=0",
        "--setopt=deltarpm=0",
        "--disableplugin=subscription-manager",
    ]
    for repository, keys in _enabled():
        settings = {"enabled": "0"}
        if url := urls.get(repository["name"]):
            on_the_node = " ".join(filter(None, map(_on_the_node, keys)))  # a bundle vouches for no key
            settings = {"baseurl": url, "metalink": "", "mirrorlist": "", "proxy": "_none_", "countme": "0"}
            settings.update(gpgcheck="1", gpgkey=on_the_node, username="", password="")
            settings.update({} if on_the_node else {"repo_gpgcheck": "0"})
        found += [f"--setopt={repository['name']}.{name}={value}" for name, value in settings.items()]
    return found
