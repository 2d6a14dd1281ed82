"""After a trial that did not last, the reason says whether it left a journal."""

import pytest

from tests.simulation.history import Fault, Fleet, Run

TRIAL = "ab" * 16


@pytest.mark.parametrize(
    ("boots", "words"),
    [
        (["before", "now"], "The trial left no journal, so its kernel probably panicked"),
        (["before", TRIAL, "now"], f"`journalctl -b {TRIAL}`"),
        (["now"], "does not reach back to the trial"),
    ],
)
def test_the_reason_says_where_to_look(simulate, boots, words):
    world = simulate(Fleet(("amd",)))
    machine = world.machines["n1"]

    def boot_id():
        return machine.read("/proc/sys/kernel/random/boot_id").strip().replace("-", "")

    def journalctl(*_):
        ids = [{"before": before, "now": boot_id()}.get(each, each) for each in boots]
        rows = [f"{index:3} {each} Mon 2026-01-05 10:00:00 UTC" for index, each in enumerate(ids, 1 - len(ids))]
        return "\n".join(["IDX BOOT ID FIRST ENTRY LAST ENTRY", *rows])

    before = boot_id()
    machine.shell.programs["journalctl"] = journalctl
    outcome = world.run(Run("rolling_upgrade", 1, faults=(Fault("panic", "apply"),)))
    assert outcome.verdicts == {"n1": "ROLLED BACK"}
    assert words in outcome.reasons["n1"]
