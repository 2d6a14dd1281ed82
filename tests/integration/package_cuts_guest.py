"""Runs inside a throw-away root: kills a real package transaction in each of its scripts, then finishes or undoes it.

Usage: package_cuts_guest.py SCENARIO ARGUMENT... It prints one JSON document. See test_package_cuts.py.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from module_utils._errors import Refusal
from module_utils._packages import managers, openpgp
from module_utils._system import job, platform

STATE = ["/var/lib/dpkg", "/var/lib/apt", "/var/lib/rpm", "/var/lib/dnf", "/var/lib/accel-nodes", "/opt/driver"]
RAN, CUT, IN_JOB = Path("/run/scripts"), Path("/run/cut"), Path("/run/in-job")
manager = managers.current()


def run_job(steps, finally_=()):
    """Stands in for systemd-run, with a process group of the job's own for the cut to end."""
    if steps:
        job.STATE.mkdir(exist_ok=True)
        job.RESULT.unlink(missing_ok=True)
        IN_JOB.touch()
        subprocess.run(["sh", "-c", job.script(steps, finally_)], start_new_session=True, check=False)
        IN_JOB.unlink()
        with contextlib.suppress(ChildProcessError):  # this is process 1, which inherits what the cut has killed
            while os.wait():
                pass
    failed = steps and not (job.RESULT.exists() and job.RESULT.read_text() == "0\n")
    return {"running": False, "step": "", "error": job.LOG.read_text()[-1500:] if failed else None}


def solve(release, *, download=True):
    rpm = platform.is_rpm()
    source = {"role": "driver", "name": "main", "url": f"file:/srv/{release}", "suite": "./", "components": []}
    source |= {
        "key_url": "file:/srv/key",
        "key_path": "/key.asc" if rpm else "/key.gpg",
    }
    source["fingerprints"] = openpgp.fingerprints(openpgp.dearmour(Path("/srv/key").read_bytes()))
    request = {
        "sources": [{**source, "foreign": False}],
        "wants": [{"name": "driver-dkms", "version": f"{release}-*", "optional": False, "variable": ""}],
        "families": [{"names": "driver-.*", "versions": ".*", "wanted": f"{release}-*", "anchor": ""}],
        **{"module_streams": [], "updates": "none", "never_update": []},
    }
    return manager.prepare(request=request, download=download)


def carry_out(install, remove, may_remove=()):
    status = manager.start(install=install, remove=remove, may_remove=list(may_remove), automatic=[], lock_timeout=5)
    return status["error"]


def change(release):
    solved = solve(release)
    return carry_out(solved["install"], solved["remove"])


def roll_back(solved):
    """Make the two transactions of _plan/rollback.py."""
    added, broken = [name for name, old in solved["replaced"].items() if not old], managers.reader().observe()["broken"]
    old = {name: version for name, version in solved["replaced"].items() if version}
    first = [name for name in added if name in solved["drivers"] or name in broken]
    return carry_out(old, first, added) or carry_out({}, added, added)


def state():
    """The package database, what dpkg is to do with each package, and the files and marks of the packages."""
    database = managers.reader().observe()
    wishes = [] if platform.is_rpm() else subprocess.check_output(["dpkg", "--get-selections"], text=True).splitlines()
    return {
        "versions": database["versions"],
        "interrupted": database["interrupted"],
        "leaving": sorted({line.split()[0] for line in wishes if "deinstall" in line} & set(database["versions"])),
        "files": {path.name: path.read_text() for path in Path("/opt/driver").iterdir()},
    }


def copy_state(source, target):
    for name in STATE:
        shutil.rmtree(f"{target}{name}", ignore_errors=True)
        if Path(f"{source}{name}").exists():
            shutil.copytree(f"{source}{name}", f"{target}{name}", symlinks=True)


def outcome(action, expected):
    try:
        return action() or (None if state() == expected else f"{state()} instead of {expected}")
    except Refusal as refusal:
        return str(refusal)


def cuts(old, new):
    """Return each script of the change, with what went wrong in finishing it and in undoing it."""
    assert change(old) is None
    before, solved = state(), solve(new)
    copy_state("", "/tmp/before")
    RAN.write_text("")
    assert carry_out(solved["install"], solved["remove"]) is None
    after, results = state(), {}
    for script in dict.fromkeys(RAN.read_text().splitlines()):
        copy_state("/tmp/before", "")
        CUT.write_text(script)
        assert carry_out(solved["install"], solved["remove"]) is not None
        CUT.unlink()
        copy_state("", "/tmp/cut")
        finished = outcome(lambda: change(new), after)
        copy_state("/tmp/cut", "")
        results[script] = {"finished": finished, "undone": outcome(lambda: roll_back(solved), before)}
    return results


def dry_runs(old, new):
    """Return the scripts that ran outside the job, on a node whose package manager is set to ask nothing."""
    Path("/etc/apt/apt.conf.d/yes").write_text('APT::Get::Assume-Yes "true";\n')
    if platform.is_rpm():
        with open("/etc/dnf/dnf.conf", "a") as settings:
            settings.write("assumeyes=1\n")
    RAN.write_text("")
    for release in (old, new):
        solve(release, download=False)
        assert change(release) is None
    return {"inside": "driver-dkms" in RAN.read_text(), "outside": RAN.read_text().count("outside the job")}


if __name__ == "__main__":
    job.start = run_job
    print(json.dumps({"cuts": cuts, "dry_runs": dry_runs}[sys.argv[1]](*sys.argv[2:])))
