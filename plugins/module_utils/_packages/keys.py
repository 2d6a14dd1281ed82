"""Which signing key a repository gets: one that is pinned, or one that the node trusts already."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Collection, Iterable

from .._bundle import access
from .._errors import Refusal
from .._state.journal import STATE
from .._system.commands import read, read_bytes, run
from .._vendors import registry
from . import openpgp

if TYPE_CHECKING:
    from .model import Source

_LIMIT = 1 << 20
_APT = Path("/etc/apt")
_CHECKED_TREES = [STATE / name for vendor in registry.VENDORS for name in vendor.checked_trees]


def download(source: Source) -> bytes:
    """Return the keyring at a repository's key URL, unchecked."""
    import http.client  # slow to import, and an observation needs neither
    import urllib.request

    url = source["key_url"]
    if access.current and access.is_remote(url):
        with access.read(f"{access.current['url']}/{access.key_path(url)}") as stream:
            return stream.read(_LIMIT)
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            return openpgp.dearmour(response.read(_LIMIT))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Refusal(
            f"The signing key at {url} could not be fetched ({error})",
            "",
            f"Set accel_proxy, or point {source['role']}_repo_url or {source['role']}_key_url at a mirror",
        ) from error


def _stored(path: Path) -> bytes:
    """Read a key file, of which one that is absent or damaged holds no key."""
    try:
        keyring = openpgp.dearmour(read_bytes(path))
    except (OSError, ValueError):
        return b""
    return keyring if openpgp.fingerprints(keyring) else b""


def _imported() -> bytes:
    """Return the keys in rpm's database."""
    listing = run(["rpm", "-q", "gpg-pubkey", "--qf", "%{description}\n"])
    return openpgp.dearmour(listing.stdout.encode()) if listing.rc == 0 else b""


def trusted_by_rpm() -> bytes:
    """Return in one keyring what rpm has imported, and the keys that the collection has installed."""
    return b"".join([_imported(), *map(_stored, sorted(Path("/etc/pki/rpm-gpg").glob("accel-nodes-*")))])


def _installed(source: Source) -> set[str]:
    """List the fingerprints of the role's earlier keys, and of those that apt or rpm trusts for any repository."""
    files = [*Path(source["key_path"]).parent.glob(f"accel-nodes-{source['role']}-*"), _APT / "trusted.gpg"]
    files += [path for path in _APT.glob("trusted.gpg.d/*") if path.suffix in (".gpg", ".asc")]
    keyrings = [*map(_stored, files), _imported()]
    return {fingerprint for keyring in keyrings for fingerprint in openpgp.fingerprints(keyring)}


def trusted_by_apt(sources: Iterable[Path]) -> bytes:
    """Return in one keyring the distribution's keys, and all that apt trusts for these files of sources."""
    text = "\n".join(read(path) or "" for path in sources)
    lines = re.findall(r"^[^#\n]*signed-by[=:] *([^]\n]*)", text, re.MULTILINE | re.IGNORECASE)
    files = [Path(word) for line in lines for word in re.findall(r"(?<![^\s,])/[^\s,]+", line)]
    files += [_APT / "trusted.gpg", *(path for path in _APT.glob("trusted.gpg.d/*") if path.suffix in (".gpg", ".asc"))]
    files += [Path(f"/usr/share/keyrings/{name}-archive-keyring.gpg") for name in ("debian", "ubuntu")]
    embedded = re.sub(r"^[ \t]+(\.$)?", "", text, flags=re.MULTILINE).encode()
    inline = openpgp.dearmour(embedded) if b"BEGIN PGP PUBLIC KEY" in embedded else b""
    return b"".join(dict.fromkeys([*map(_stored, files), inline]))  # of a renewed key, the first copy counts


def fetch(source: Source) -> bytes:
    """Return the keyring of a repository, or refuse one that nothing vouches for."""
    if not source["fingerprints"] and (in_use := _stored(Path(source["key_path"]))):
        return in_use
    return vouched_for(source, download(source), lambda: _installed(source))


def vouched_for(source: Source, keyring: bytes, trusted: Callable[[], Collection[str]]) -> bytes:
    """Return a keyring that is pinned, or whose fingerprints are among the `trusted` ones. Refuse any other."""
    url, pinned = source["key_url"], source["fingerprints"]
    variable = f"{source['role']}_key_fingerprints"
    found = openpgp.fingerprints(keyring)
    if not found or (pinned and not set(found) <= set(pinned)):
        raise Refusal(
            f"{url} holds " + (f"the key {', '.join(found)}" if found else "no OpenPGP key"),
            f"the fingerprint {' or '.join(pinned)}" if pinned else "a public key",
            f"Check the URL. If your mirror signs with its own key, list it in {variable}",
        )
    has_checksum = any(url.startswith(f"file://{tree}/") for tree in _CHECKED_TREES)  # that of its tarball
    if not (pinned or has_checksum or set(found).issubset(trusted())):
        raise Refusal(
            f"{url} holds the key {', '.join(found)}, which is new to this node, and no fingerprint is known for it",
            "a key that you have vouched for, since its packages run as root",
            f"Compare that fingerprint with the publisher's, then set {variable}: [{', '.join(found)}]",
        )
    return keyring
