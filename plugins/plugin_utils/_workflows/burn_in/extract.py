"""A folder for each failed node, which can go to a vendor as it is: one page, the logs, and nothing of other nodes."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from ....module_utils._errors import Refusal
from ....module_utils._system.secrets import scrub
from ... import _reports
from ..._components import lost_devices
from ..._core import burn_in_record
from ..._flow import calls
from ..._flow.calls import Ansible
from ..._flow.state import HostState, Verdict
from ..._reports.model import Report, Result
from . import host_names, keys
from .operations import GatherEvidence

_IP_ADDRESS = re.compile(r"\d{1,3}(\.\d{1,3}){3}")


def _requoted(result: Result, clean: Mapping[str, str]) -> Result:
    summary, evidence = (clean.get(text, text) for text in (result.summary, result.evidence))
    return replace(result, summary=summary, evidence=evidence)


def collect(ansible: Ansible, host: HostState) -> None:
    """Fetch a failed node's logs for its folder. One that no longer answers gets the folder without them."""
    judged = keys.JUDGED.of(host.name).get()
    if host.result.verdict is not Verdict.FAILED or not (judged or host.policy.only_tests):
        return
    found = keys.LOAD_FINDINGS.of(host.name).get()
    present, lost = lost_devices.present_and_lost(host.observed)
    addresses = [each["address"] for each in (*present, *lost) if each["address"]]
    addresses += [each["pci_address"] for each in host.observed["rdma_adapters"]]
    results = judged.results if judged else ()
    quotes = sorted({text for each in results if not each.status.good for text in (each.summary, each.evidence)})
    with contextlib.suppress(Refusal):
        evidence = calls.ask(ansible, GatherEvidence(found.spec["run"] if found else "", addresses, quotes))
        if judged:
            clean = dict(zip(quotes, evidence["quotes"], strict=True))
            keys.JUDGED.of(host.name).put(judged._replace(results=[_requoted(each, clean) for each in results]))
        keys.ADAPTERS.of(host.name).put(evidence["adapters"])
        keys.LOGS.of(host.name).put(evidence["files"])


class Origin(NamedTuple):
    """What a folder needs of its host's state."""

    names: tuple[str, ...]  # by which a tool may call the host
    record: Any  # of the last burn-in, as the journal has it


def origin_of(host: HostState) -> Origin:
    """Return what the folders need of a host. Only one that has failed gets a folder, and so needs its record."""
    names = host_names.of(host.name, host.placement.name, host.observed["hostname"])
    record = host.observed["journal"].get("burn_in") if host.result.verdict is Verdict.FAILED else None
    return Origin(tuple(names), record)


def _anonymous(text: str, everyone: Collection[str], own: Collection[str]) -> str:
    """Return a text of the fabric's tests without IP addresses and the names of other nodes."""

    def veiled(word: re.Match[str]) -> str:
        if _IP_ADDRESS.fullmatch(word[0]):
            return "[an address]"
        return "[another node]" if word[0] in everyone and word[0] not in own else word[0]

    return host_names.WORD.sub(veiled, text)


def _file_name(name: str) -> str:
    """Return a name that stays in its directory, and that every file system takes."""
    return re.sub(r"^\.", "%2E", quote(name, safe=""))


def write(directory: Path, own: Report, origin: Origin, everyone: Collection[str]) -> Path:
    """Write the folder of the one node that a report covers, and return it. `everyone` has the names of all nodes."""
    host = own.subjects[0].host
    folder = directory / "nodes" / _file_name(host)
    between_nodes = {result.check for result in keys.FABRIC_RESULTS.of(host).get() or ()} | {"release"}
    earlier = burn_in_record.parse(origin.record, "the journal").reason

    def alone(result: Result) -> Result:
        """Leave out the evidence of a test between nodes, which quotes both sides. Its own side is among the logs."""
        if result.check not in between_nodes:
            return result
        summary = result.summary
        if result.check == "release" and earlier:  # which may name nodes that are not in this run
            summary = summary.replace(earlier, "see the report of that run")
        return replace(result, summary=_anonymous(summary, everyone, origin.names), evidence="")

    logs = {**(keys.LOGS.of(host).get() or {}), **(keys.FABRIC_LOGS.of(host).get() or {})}
    files = {_file_name(re.sub("[:/]", "_", name)): text for name, text in logs.items()}
    for name, text in files.items():
        _reports.write(folder / "logs" / name, scrub(text))
    page = _reports.summary(replace(own, results=tuple(map(alone, own.results))), sorted(files))
    return _reports.write(folder / "summary.html", page).parent
