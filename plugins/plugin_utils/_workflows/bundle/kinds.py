"""The description of each kind of node, which the audit writes at the site and the builder reads."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypedDict, cast

from ....module_utils._bundle.system import System
from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ... import _reports
from ..._bundle import manifest
from ..._components import registry
from ..._core import redaction
from ..._core.plans import model_names, platform
from ..._flow.state import HostState

FORMAT = 1
_REMEDY = "Write it again with audit.yml -e audit_kinds=kinds.json"
_SHAPE = {
    "skipped": [str],
    "kinds": [
        {
            "hosts": [str],
            "kubernetes": str,
            "repositories": [manifest.REPOSITORY_SHAPE],
            "keyring": str,
            "preferences": str,
            "packages": [str],
            "observed": {"platform": dict.fromkeys(("distribution", "version", "codename", "architecture"), str)},
        }
    ],
}


class Kind(System):
    """Nodes that have the same system, devices, stack, repositories and packages, though perhaps in other versions."""

    hosts: list[str]
    kubernetes: str  # the version of their cluster; empty if it is not known
    observed: Observation  # of the first


class Description(TypedDict):
    skipped: list[str]  # the hosts that the playbooks leave alone
    kinds: list[Kind]


def _likeness(host: HostState, system: System, kubernetes: str) -> str:
    observed = host.observed
    devices = model_names(observed), len(observed["accelerators"]), bool(observed["rdma_adapters"])
    software = (
        registry.observed_stack(observed),
        sorted(observed["packages"]["versions"]),
        observed["journal"]["resolved"],
    )
    return repr((platform(observed), devices, software, system["repositories"], system["preferences"], kubernetes))


def _for_outsiders(observed: Observation) -> Observation:
    """Return an observation without secrets, and without what tells of the node's work."""
    plain: Observation = redaction.scrubbed(observed)
    plain["activity"]["holders"], plain["activity"]["slurm"], plain["lock"] = [], None, None
    plain["journal"]["history"] = []
    plain["containerd"]["files"] = [{"path": each["path"], "text": ""} for each in plain["containerd"]["files"]]
    if images := plain.get("images"):
        images["names"] = []
    return plain


def describe(hosts: Iterable[tuple[HostState, System, str]]) -> list[Kind]:
    """Group hosts into kinds. Each comes with its system, and with its cluster's version."""
    found: dict[str, Kind] = {}
    for host, system, kubernetes in hosts:
        if (likeness := _likeness(host, system, kubernetes)) not in found:
            observed = _for_outsiders(host.observed)
            found[likeness] = Kind(hosts=[], kubernetes=kubernetes, **system, observed=observed)
        found[likeness]["hosts"].append(host.name)
    return list(found.values())


def write(path: Path, kinds: Sequence[Kind], skipped: Sequence[str]) -> None:
    """Write the description. Refuse to replace any file but an earlier one."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as stream:
            if b'"skipped":' not in stream.read(100):
                raise Refusal(f"{path} exists and is no description of nodes", "", "Set audit_kinds to another path")
    _reports.write(path, json.dumps({"format": FORMAT, "skipped": skipped, "kinds": kinds}, indent=1) + "\n")


def read(path: Path) -> Description:
    try:
        with path.open("rb") as stream:
            data = stream.read(manifest.LIMIT + 1)
    except OSError as error:
        raise Refusal(f"{path} cannot be read ({error.strerror})", "", f"Check bundle_kinds. {_REMEDY}") from error
    description = cast(Description, manifest.read_document(data, str(path), FORMAT, _SHAPE, _REMEDY))
    for each in (repository for kind in description["kinds"] for repository in kind["repositories"]):
        if not "".join([each["name"], each["url"], each["suite"], *each["components"]]).isprintable():
            raise Refusal(f"{path} has a control character in the repository {each['url']!r}", "", _REMEDY)
    return description
