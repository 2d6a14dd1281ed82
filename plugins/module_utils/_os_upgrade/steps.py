"""The operations that begin, continue and end an OS upgrade. The journal's key `os_upgrade` has its phase."""

from __future__ import annotations

from .._boot import dkms
from .._errors import Refusal
from .._state import journal
from .._state.journal import OsUpgrade, Snapshot
from .._system import job
from .._system.commands import boot_id, read, write
from . import volumes, way_back
from .reader import COMMAND_DONE

KEPT_LOG = journal.STATE / "os-upgrade.log"  # of the last job before a return


def _record(stored: journal.Journal) -> OsUpgrade:
    if not (record := stored.get("os_upgrade")):
        raise Refusal("The journal has no open OS upgrade", "", "Run again")
    return record


def begin(*, record: OsUpgrade, sizes: dict[str, int], timeout: int) -> None:
    """Take a snapshot of each volume in `sizes`, with that much room. They hold the journal in the phase `snapshot`."""
    way_back.remove()
    journal.note(top={"os_upgrade": {**record, "phase": "snapshot"}})
    volumes.drop_snapshots()
    job.forget()  # or after a return, the last job before the snapshot would pass for the upgrade's
    if sizes:
        way_back.prepare(record["volumes"])
        volumes.take_snapshots(sizes)
        way_back.arm(timeout)
    journal.note(top={"os_upgrade": {**record, "phase": "upgrade"}})


def run_command(*, command: str) -> job.JobStatus:
    """Start the site's own upgrade."""
    way_back.DIRECTORY.mkdir(mode=0o700, exist_ok=True)
    done = ["sh", "-c", 'echo "$1" >"$0"', str(COMMAND_DONE), boot_id()]
    steps = [job.Step("running accel_os_release_command", ["sh", "-ec", command]), job.Step("recording its end", done)]
    return job.start(steps, [["rm", "-f", str(dkms.NO_AUTOINSTALL)]] if dkms.suspend_autoinstall() else [])


def arrive(*, before: Snapshot) -> None:
    """Record that the node has the new release. Its open change starts anew, and no older one can be undone."""
    stored = journal.load()
    _record(stored)["phase"] = "stack"
    journal.open_change(stored)["before"] = before
    before["dkms"] = list(dkms.source_versions(before["dkms"]))
    stored["previous"] = None
    journal.save(stored)


def _keep_record_of_return(stored: journal.Journal, *, failed: bool) -> None:
    record, change = _record(stored), journal.open_change(stored)
    if record["phase"] != "snapshot":
        found = "The node has booted, and does not run the system of its snapshot"
        raise Refusal(found, "", "Look at `lvs --all` on the node, and run again")
    if (reason := read(way_back.REASON)) is not None:
        write(KEPT_LOG, read(way_back.LOG) or "", 0o600)
        record["reason"] = reason.strip()
        stored["fell_back_from"] = change["target"] if failed else None
    change["direction"], change["reason"] = "rollback", record["reason"] or change["reason"]


def end(*, returned: bool, failed: bool) -> None:
    """Give up the way back, since the node is verified: on the new release, or on the old one if it has `returned`."""
    stored = journal.load()
    if returned:
        _keep_record_of_return(stored, failed=failed)
    _record(stored)["volumes"] = []
    journal.save(stored)
    way_back.remove()
    volumes.drop_snapshots()
