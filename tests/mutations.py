"""Breaks one safety rule at a time in a copy of the source, and requires that the unit tests notice."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
_TESTS_FAILED = 1  # pytest's status; an error in collecting them has another


@dataclass(frozen=True)
class Mutation:
    harm: str
    path: str  # under plugins/
    old: str  # each occurrence is replaced
    new: str
    test: str = "flow/test_safety.py"  # one that notices, so that this need not run them all


_FLOW, _KUBE, _PLAN = (f"plugin_utils/{name}" for name in ("_flow", "_kube", "_plan"))
MUTATIONS = (
    Mutation("No drain proof before a change", f"{_FLOW}/apply.py", "session.scheduler.require_idle(session)", "pass"),
    Mutation(
        "A drain only without disruption",
        f"{_FLOW}/drain.py",
        "if host.planned.disruption:",
        "if not host.planned.disruption:",
    ),
    Mutation(
        "StatefulSets are no workloads",
        f"{_KUBE}/pods.py",
        "_PART_OF_THE_NODE = (",
        '_PART_OF_THE_NODE = ("StatefulSet", ',
    ),
    Mutation(
        "A refused eviction is not retried", f"{_KUBE}/drain.py", "in (429, 500)", "in (500,)", "kube/test_drain.py"
    ),
    Mutation(
        "Someone else's cordon is lifted",
        f"{_KUBE}/gate.py",
        "state.cordoned or not node.unschedulable",
        "True",
        "kube/test_node.py",
    ),
    Mutation(
        "A driver that does not compile is drained for",
        f"{_FLOW}/build_ahead.py",
        'if progress["error"]:',
        "if False:",
        "flow/test_build_ahead.py",
    ),
    Mutation("A trial is never one-shot", f"{_FLOW}/reboot.py", 'wanted.entry == "one-shot"', "False"),
    Mutation(
        "A trial becomes the default", "module_utils/_boot/trial.py", "grub.boot_once(TRIAL)", "grub.set_default(TRIAL)"
    ),
    Mutation(
        "The default is never committed", f"{_PLAN}/boot.py", "after_verification=make_default", "after_verification=()"
    ),
    Mutation(
        "The host's faults are ignored",
        f"{_FLOW}/verify.py",
        "*_running_faults(host), *found.faults",
        "*_running_faults(host)",
    ),
    Mutation(
        "A failed test pod passes",
        f"{_KUBE}/probe.py",
        '["phase"] == "Succeeded"',
        '["phase"] in ("Succeeded", "Failed")',
    ),
    Mutation(
        "Could not check passes a burn-in",
        "plugin_utils/_reports/model.py",
        "in (Status.PASS, Status.WARN)",
        "is not Status.FAIL",
        "workflows/burn_in/test_verdicts.py",
    ),
    Mutation(
        "One node over the budget", f"{_PLAN}/waves.py", "used[budget] < room[budget]", "used[budget] <= room[budget]"
    ),
    Mutation("No node counts against a budget", f"{_FLOW}/schedule.py", "tuple(scheduler.budgets(placement))", "()"),
    Mutation("No check when a wave opens", f"{_FLOW}/wave_gate.py", "if usage.room.get(budget, 0) < 0", "if False"),
    Mutation(
        "Someone else's holds are released",
        "module_utils/_packages/model.py",
        "set(owned).intersection(held) - wanted",
        "set(held) - wanted",
        "module_utils/packages/test_apt_parsers.py",
    ),
    Mutation(
        "Holds that dpkg drops stay dropped",
        "module_utils/_packages/apt_apply.py",
        '[["apt-mark", "hold", *holds]] if holds else []',
        "[]",
    ),
)


def _passes(copy: Path, *tests: str) -> bool:
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qx",
        "-p",
        "no:cacheprovider",
        *(f"tests/unit/{each}" for each in tests),
    ]
    result = subprocess.run(command, cwd=copy, capture_output=True, text=True, check=False)
    if result.returncode not in (0, _TESTS_FAILED):
        sys.exit(result.stdout + result.stderr)
    return result.returncode == 0


def main() -> int:
    survivors = 0
    with tempfile.TemporaryDirectory() as directory:
        copy = Path(directory, "source")
        shutil.copytree(ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        if not _passes(copy, *sorted({mutation.test for mutation in MUTATIONS})):
            sys.exit("The tests fail without any mutation. Run make check.")
        for mutation in MUTATIONS:
            path = copy / "plugins" / mutation.path
            source = path.read_text()
            path.write_text(source.replace(mutation.old, mutation.new))
            survived = _passes(copy, mutation.test)
            path.write_text(source)
            survivors += survived
            print(f"{'SURVIVES' if survived else 'caught':10}{mutation.harm}", flush=True)
    print(f"mutations: {len(MUTATIONS)} survivors: {survivors}")
    return bool(survivors)


if __name__ == "__main__":
    sys.exit(main())
