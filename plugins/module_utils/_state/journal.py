"""The node's durable record: what the collection owns, the change in progress, and past stacks."""

from __future__ import annotations

import base64
import hashlib
import json
import time
from pathlib import Path
from typing import Any, Sequence, TypedDict, cast

from .._errors import Refusal
from .._system.commands import write
from . import shape

FORMAT = 1
STATE = Path("/var/lib/accel-nodes")
JOURNAL = STATE / "journal.json"
_REMEDY = "Restore it from a backup. Moving it away also works, but forgets the owned holds and the rollback record"


class SavedFile(TypedDict):
    content: str  # base64
    mode: int


class Owned(TypedDict):
    holds: dict[str, list[str]]  # by role
    kernel_args: list[str]
    fallback_kernel: str | None
    members: dict[str, list[str]]  # by group
    handlers: list[str]


class _Links(TypedDict, total=False):
    planned: list[dict[str, object]]  # the targets of all the hosts that the run set out to change
    after: float  # when this host was last given another target


class Attempt(_Links):
    """Which roll-out a change belongs to."""

    target: dict[str, object]
    run: str
    at: float  # on the controller's clock


class _WhereItApplies(TypedDict, total=False):
    partitions: dict[str, list[str]]  # each device's modes by its PCI address, where the change set out to keep any
    operators_driver: bool  # the driver was an operator's


class Snapshot(_WhereItApplies):
    """What a change replaced. A package or file that did not exist is None."""

    stack: dict[str, str]
    working: bool
    boot_id: str
    cmdline: list[str]
    replaced_by: Attempt
    dkms: list[str]
    roles: list[str]
    boot_managed: bool
    installers: bool  # a vendor's own ran; older records lack the key
    packages: dict[str, str | None]
    automatic: list[str]
    drivers: list[str]
    files: dict[str, SavedFile | None]
    written: dict[str, str | None]  # checksums of those files when the change ended; "" if someone else had edited it
    owned: Owned
    resolved: dict[str, str]


class Trial(TypedDict):
    token: str
    boot_id: str  # of the boot that armed it


class _Progress(TypedDict, total=False):
    unmoved: bool  # a rollback found every package as it was before the change
    intended: dict[str, list[str | None]]  # by file, the checksum of each content that the change set out to write


class OpenChange(_Progress):
    direction: str  # forward or rollback
    phase: str  # apply, boot, verify or commit
    scope: list[str]
    target: dict[str, Any]
    reboot_from: str | None  # a reboot is owed while this is the boot id
    trial: Trial | None
    failed: bool  # judged, rather than interrupted
    reason: str | None  # why an automatic rollback began
    before: Snapshot


class Recovery(TypedDict):
    at: float  # on the controller's clock
    faults: list[str]
    outcome: str | None  # a word of the controller's `recoveries`; None while it lasts


class Replacement(TypedDict):
    at: float  # on the controller's clock
    device: str
    old: str | None  # the serial number
    new: str


class _DeviceAdditions(TypedDict, total=False):
    facts: dict[str, str]  # what else a return needs, such as `slot`


class Device(_DeviceAdditions):
    """An accelerator as the last pass found it."""

    address: str  # on the PCI bus
    ids: dict[str, str]  # by what the vendor calls each, such as `serial number`


class LoggedFault(TypedDict):
    message: str
    device: str | None


class LoggedFaults(TypedDict):
    """Faults of the kernel log, which count until the next boot even if the log loses them."""

    boot_id: str
    faults: list[LoggedFault]


class PastChange(TypedDict):
    at: str  # ISO 8601, UTC
    by: str
    direction: str
    stack: dict[str, str]
    reason: str | None


class OsUpgrade(TypedDict):
    """An upgrade to another OS release that has begun."""

    phase: str  # snapshot, upgrade or stack
    old: str  # VERSION_ID
    new: str
    stack: dict[str, str]  # on the old release
    volumes: list[str]  # that have a snapshot, in the order in which they return
    vital: list[str]  # the packages that it must still have afterwards
    reason: str | None  # why it has returned


class BestFigure(TypedDict):
    value: float
    at: str
    group: str  # a hash of the hardware and the stack with which it was measured


class BestFigures(TypedDict):
    """What each accelerator has reached in burn-in."""

    format: int
    devices: dict[str, dict[str, BestFigure]]  # by the device's id, and by the check with a hash of its method


class TrainingHashes(TypedDict):
    """What the accelerators agreed on in the last training check that they passed."""

    format: int
    run: str
    group: str
    platform: str
    devices: list[str]
    inputs: str
    steps: dict[str, list[str]]  # by precision


class _Additions(TypedDict, total=False):
    """Keys that a journal lacks until they are first set."""

    devices: list[Device]
    replacements: list[Replacement]
    logged_faults: LoggedFaults | None
    ordered_kernel_args: list[str]  # the last list that was declared to a release that keeps repeats
    burn_in: dict[str, object] | None  # it has a format of its own, which the controller checks
    maintenance: dict[str, object] | None  # likewise
    best_figures: BestFigures
    training_hashes: TrainingHashes
    flashed_in: str  # the last boot in which firmware may have been written
    bmc_log: dict[str, list[str]] | None  # by log of the BMC, a digest of each warning or fault that is known
    os_upgrade: OsUpgrade | None


class Journal(_Additions):
    format: int
    owned: Owned
    resolved: dict[str, str]
    evidence: str | None
    device_count: int
    serials: list[str]  # at the last verification
    ports: dict[str, dict[str, float]]  # the active ports' rates in Gb/s at the last pass, by vendor
    recoveries: list[Recovery]
    change: OpenChange | None
    previous: Snapshot | None
    last_attempt: Attempt | None  # even if it was undone
    fell_back_from: dict[str, object] | None
    history: list[PastChange]


_NUMBER, _TEXTS, _VERSIONS, _OPTIONAL = (int, float), [str], {"*": str}, (str, None)
_OWNED = {
    "holds": {"*": _TEXTS},
    "kernel_args": _TEXTS,
    "fallback_kernel": _OPTIONAL,
    "members": {"*": _TEXTS},
    "handlers": _TEXTS,
}
_ATTEMPT = {"target": dict, "run": str, "at": _NUMBER, "planned?": [dict], "after?": _NUMBER}
_SNAPSHOT = {
    **dict.fromkeys(("cmdline", "dkms", "roles", "automatic", "drivers"), _TEXTS),
    **dict.fromkeys(("working", "boot_managed", "installers?", "operators_driver?"), bool),
    "packages": {"*": _OPTIONAL},
    "written": {"*": _OPTIONAL},
    "stack": {"kernel": str},
    "boot_id": str,
    "replaced_by": _ATTEMPT,
    "files": {"*": ({"content": str, "mode": int}, None)},
    "owned": _OWNED,
    "resolved": _VERSIONS,
    "partitions?": {"*": _TEXTS},
}
_CHANGE = {
    "direction": str,
    "phase": str,
    "scope": _TEXTS,
    "target": {"kernel_args?": _TEXTS},
    "reboot_from": _OPTIONAL,
    "trial": ({"token": str, "boot_id": str}, None),
    "failed": bool,
    "reason": _OPTIONAL,
    "before": _SNAPSHOT,
    "unmoved?": bool,
    "intended?": {"*": [_OPTIONAL]},
}
_OS_UPGRADE = {
    **dict.fromkeys(("phase", "old", "new"), str),
    **dict.fromkeys(("volumes", "vital"), _TEXTS),
    "stack": {"kernel": str},
    "reason": _OPTIONAL,
}
_SHAPE = {
    "owned": _OWNED,
    "resolved": _VERSIONS,
    "evidence": _OPTIONAL,
    "device_count": int,
    "serials": _TEXTS,
    "ports": {"*": {"*": _NUMBER}},
    "recoveries": [{"at": _NUMBER, "faults": _TEXTS, "outcome": _OPTIONAL}],
    "change": (_CHANGE, None),
    "previous": (_SNAPSHOT, None),
    "last_attempt": (_ATTEMPT, None),
    "fell_back_from": (dict, None),
    "history": [dict],
    "devices?": [{"address": str, "ids": {"*": str}, "facts?": {"*": str}}],
    "best_figures?": {"format": int, "devices": {"*": {"*": {"value": _NUMBER, "at": str, "group": str}}}},
    "replacements?": [{"at": _NUMBER, "device": str, "old": _OPTIONAL, "new": str}],
    "logged_faults?": ({"boot_id": str, "faults": [{"message": str, "device": _OPTIONAL}]}, None),
    "ordered_kernel_args?": _TEXTS,
    "burn_in?": (dict, None),
    "maintenance?": (dict, None),
    "training_hashes?": {
        **dict.fromkeys(("run", "group", "platform", "inputs"), str),
        "format": int,
        "devices": _TEXTS,
        "steps": {"*": _TEXTS},
    },
    "flashed_in?": str,
    "bmc_log?": ({"*": _TEXTS}, None),
    "os_upgrade?": (_OS_UPGRADE, None),
}


def empty() -> Journal:
    return Journal(
        format=FORMAT,
        owned=Owned(holds={}, kernel_args=[], fallback_kernel=None, members={}, handlers=[]),
        resolved={},
        evidence=None,
        device_count=0,
        serials=[],
        ports={},
        recoveries=[],
        change=None,
        previous=None,
        last_attempt=None,
        fell_back_from=None,
        history=[],
    )


def load(path: Path = JOURNAL) -> Journal:
    """Read the journal, or return an empty one where there is none. Refuse one that is damaged or of another format."""
    try:
        stored = json.loads(path.read_bytes())
        version = stored["format"]
    except FileNotFoundError:
        return empty()
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Refusal(
            f"The journal {path} cannot be read ({error})",
            "",
            _REMEDY,
        ) from error
    if version != FORMAT:
        raise Refusal(
            f"The journal {path} has format {version}", f"format {FORMAT}", "Use the release that wrote it, or a later"
        )
    journal = {**empty(), **stored}
    if flaw := shape.flaw(journal, _SHAPE):
        raise Refusal(f"The journal {path} is damaged: {flaw}", f"the shape of format {FORMAT}", _REMEDY)
    return cast(Journal, journal)


def save(journal: Journal, path: Path = JOURNAL) -> None:
    write(path, json.dumps(journal, indent=1, sort_keys=True) + "\n", 0o600)


def without_contents(journal: Journal) -> Journal:
    """Empty the saved files of a journal that is to leave the node, since they can hold registry passwords."""
    snapshots = [journal["previous"], journal["change"]["before"] if journal["change"] else None]
    for snapshot in filter(None, snapshots):
        for saved in filter(None, snapshot["files"].values()):
            saved["content"] = ""
    return journal


def open_change(journal: Journal) -> OpenChange:
    """Return the change in progress, and refuse where there is none."""
    if journal["change"] is None:
        raise Refusal("The journal has no open change", "", "Run again")
    return journal["change"]


def changed_software(before: Snapshot) -> bool:
    """Tell whether a change moved packages or ran a vendor's installer."""
    return bool(before["packages"] or before.get("installers"))


def _is_roll_out(before: Snapshot) -> bool:
    """Tell whether a change is one that rollback.yml undoes even without a boot."""
    return changed_software(before) or "settings" in before["replaced_by"]["target"]


def begin(
    *, change: dict[str, object], before: Snapshot, files: list[str], writes: Sequence[dict[str, Any]] = ()
) -> None:
    """Record intent. A resumed change adds to its snapshot and never overwrites it."""
    journal = load()
    intended = journal["change"].get("intended", {}) if journal["change"] else {}
    if journal["change"]:
        kept = journal["change"]["before"]
    elif change["direction"] == "rollback" and journal["previous"]:
        kept = journal["previous"]
    else:
        kept = before
    if change["direction"] == "forward":
        fresh = before["packages"].keys() - kept["packages"].keys()
        kept["automatic"] = sorted({*kept["automatic"], *fresh.intersection(before["automatic"])})
        kept["packages"] = {**before["packages"], **kept["packages"]}
        kept["drivers"] = sorted({*kept["drivers"], *before["drivers"]})
        kept["roles"] = sorted({*kept["roles"], *before["roles"]})
        kept["boot_managed"] |= before["boot_managed"]
        if before.get("installers"):
            kept["installers"] = True
        for name in files:
            kept["files"].setdefault(name, _saved(Path(name)))
        for each in writes:
            _intend(kept, intended, each)
        if change["reboot_from"] or _is_roll_out(before):
            kept["replaced_by"] = journal["last_attempt"] = before["replaced_by"]
    journal["change"] = cast(OpenChange, {**change, "before": kept, "intended": intended})
    save(journal)


def _saved(path: Path) -> SavedFile | None:
    if not path.exists():
        return None
    return SavedFile(content=base64.b64encode(path.read_bytes()).decode(), mode=path.stat().st_mode & 0o7777)


def _checksum(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None


def _is_edited(before: Snapshot, intended: dict[str, list[str | None]], name: str) -> bool:
    """Tell whether a file is neither as the change found it nor as the change wrote it."""
    path, saved = Path(name), before["files"][name]
    ours = [*intended.get(name, ()), *([before["written"][name]] if name in before["written"] else ())]
    if not ours and ("accel-nodes" in path.name or path.suffix == ".module"):
        return False  # no intent is on record for a key, or by 0.2.0, and nobody shares these files
    found = hashlib.sha256(base64.b64decode(saved["content"])).hexdigest() if saved else None
    return _checksum(path) not in (*ours, found)


def _intend(before: Snapshot, intended: dict[str, list[str | None]], write: dict[str, Any]) -> None:
    """Record what a file is about to become, since the run may end the moment that it is written."""
    name, path = write["path"], Path(write["path"])
    if _is_edited(before, intended, name):  # a rollback returns to that edit
        before["files"][name], intended[name] = _saved(path), []
        before["written"].pop(name, None)
    text = write.get("content")
    if "splices" in write:
        from .._containerd.toml import splice  # a node compiles what it imports on every call

        text = splice(path.read_bytes().decode("utf-8", "surrogateescape") if path.exists() else "", write["splices"])
    checksum = None if text is None else hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()
    intended.setdefault(name, []).append(checksum)


def saved_texts(paths: Sequence[str]) -> dict[str, str | None]:
    """Return what the open change, if there is one, has saved of these files. None stands for no file."""
    change = load()["change"]
    files = change["before"]["files"] if change else {}
    return {
        path: base64.b64decode(saved["content"]).decode("utf-8", "surrogateescape") if saved else None
        for path, saved in files.items()
        if path in paths
    }


def restore_files() -> None:
    """Put back the files that the open change replaced.

    One that someone else has edited since the change began is newer than the snapshot, and stays.
    """
    change = open_change(load())
    before = change["before"]
    for name, saved in before["files"].items():
        if _is_edited(before, change.get("intended", {}), name):
            continue
        if _saved(Path(name)) == saved:  # the disk may be the one that failed
            continue
        if saved:
            write(Path(name).resolve(), base64.b64decode(saved["content"]), saved["mode"])
        else:
            Path(name).unlink(missing_ok=True)


def note(
    *,
    change: dict[str, object] | None = None,
    owned: dict[str, object] | None = None,
    top: dict[str, object] | None = None,
) -> None:
    """Set keys of the open change, of the owned things, or of the journal itself."""
    journal = load()
    if change:
        journal["change"] = cast(OpenChange, {**open_change(journal), **change})
    journal["owned"] = cast(Owned, {**journal["owned"], **(owned or {})})
    save(cast(Journal, {**journal, **(top or {})}))


def close(*, stack: dict[str, str], by: str, top: dict[str, object]) -> None:
    """End the open change. One that moved software, the kernel, partitions or settings is what a rollback undoes."""
    journal = load()
    change = open_change(journal)
    before = change["before"]
    moved = bool(before["packages"]) or before["stack"] != stack or before["owned"] != journal["owned"]
    moved_by_a_boot = before["boot_managed"] or "partitions" in before
    if change["direction"] == "rollback":
        if journal["previous"] == before:
            journal["previous"] = None
    elif _is_roll_out(before) or (moved_by_a_boot and before["replaced_by"] == journal["last_attempt"]):
        edited = {name for name in before["files"] if _is_edited(before, change.get("intended", {}), name)}
        before["written"] = {name: "" if name in edited else _checksum(Path(name)) for name in before["files"]}
        journal["previous"] = before
    if moved or change["direction"] == "rollback" or not journal["history"]:
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        journal["history"].append(
            {"at": at, "by": by, "direction": change["direction"], "stack": stack, "reason": change["reason"]}
        )
    save(cast(Journal, {**journal, **top, "change": None}))
