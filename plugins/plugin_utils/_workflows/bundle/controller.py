"""What the site's controller needs: the collection, and its Python requirements."""

from __future__ import annotations

import gzip
import sys
import tarfile
from pathlib import Path

from ....module_utils._errors import Refusal
from ....module_utils._system.commands import run, tail
from ..._redfish import library
from .contents import Item

_COLLECTION = Path(__file__).resolve().parents[4]
_PARTS = ("docs", "examples", "meta", "playbooks", "plugins", "roles", "CHANGELOG.md", "LICENSE", "README.md")
_PARTS_OF_EITHER_FORM = ("requirements.txt", "galaxy.yml", "MANIFEST.json", "FILES.json")  # a checkout, or installed


def _plain(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Make a member the same on every builder, so that a second bundle can leave the archive out."""
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return None if "__pycache__" in member.name else member


def collection(scratch: Path) -> Item:
    """Pack the collection as it lies below a directory of Ansible's collections_path."""
    local = scratch / "collection.tar.gz"
    with gzip.GzipFile(local, "wb", mtime=0) as packed, tarfile.open(fileobj=packed, mode="w", dereference=True) as tar:
        for name in (*_PARTS, *_PARTS_OF_EITHER_FORM):
            if (_COLLECTION / name).exists():
                tar.add(_COLLECTION / name, f"ansible_collections/accel/nodes/{name}", filter=_plain)
    return Item.of(local, f"controller/{local.name}", "the collection")


def wheels(scratch: Path, *, with_redfish: bool) -> list[Item]:
    """Download the libraries, for this machine's release of Python and its architecture."""
    directory, requirements = scratch / "wheels", scratch / "requirements.txt"
    optional = f"redfish>={library.OLDEST}\n" if with_redfish else ""
    requirements.write_text((_COLLECTION / "requirements.txt").read_text() + optional)
    options = ["--quiet", "--only-binary=:all:", "--requirement", str(requirements), "--dest", str(directory)]
    if (output := run([sys.executable, "-m", "pip", "download", *options], timeout=3600)).rc != 0:
        found = f"pip cannot download the controller's libraries: {tail(output.stderr, 3)}"
        raise Refusal(found, "", "Give the Python that runs Ansible a pip that reaches an index")
    group = f"libraries for Python {sys.version_info.major}.{sys.version_info.minor}"
    found_files = [Item.of(each, f"controller/wheels/{each.name}", group) for each in sorted(directory.iterdir())]
    return [*found_files, Item.of(requirements, "controller/requirements.txt", group)]
