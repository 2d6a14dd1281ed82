"""The plan and the closing table of 1,000 mixed nodes, each a copy of one that the simulation has planned."""

import copy
import re
from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core.pod_notes import Evictions, Obstacle
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import report
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import HostResult, Verdict

from tests import console
from tests.simulation.controller import without_an_operating_system
from tests.simulation.history import Fleet, Run
from tests.simulation.world import prepared
from tests.unit.controllers import run_of

NAMES = (
    [f"mi{number:03}" for number in range(1, 401)],
    [f"gpu-r{rack:02}-n{node:02}.dc1.example.com" for rack in range(1, 21) for node in range(1, 21)],
    [f"ip-10-0-{number}-{number * 37 % 251}.us-west-2.compute.internal" for number in range(200)],
)


@pytest.fixture(scope="module")
def models():
    """Give a host of each vendor, as a check of an upgrade leaves it."""
    seen = []
    with without_an_operating_system(), pytest.MonkeyPatch.context() as patch:
        world = prepared(Fleet(("amd", "nvidia", "ascend")))
        patch.setattr(report, "table", lambda results: seen.extend(results) or "")
        world.run(Run("rolling_upgrade", target=1, check=True))
    return [result.state for result in seen]


@pytest.fixture
def fleet(models):
    results = []
    for model, names in zip(models, NAMES, strict=True):
        for name in names:
            pods = [f"{space}/{space}-{len(results):x}-{number}" for number, space in enumerate(["serve", "train"])]
            notes = [note for note in model.plan.host.notes if not isinstance(note, Evictions)]
            notes.append(Evictions.about(pods, f"evicts {', '.join(pods)}"))
            host = copy.copy(model)
            host.plan = replace(model.plan, host=replace(model.plan.host, notes=tuple(notes)))
            host.result = HostResult(name, state=host)
            results.append(host.result)
    return results


def pods_of(result):
    return result.state.plan.host.notes[-1].pods


def shown(text):
    print(report.folded(text))  # pytest shows it when the test fails
    assert console.too_wide(report.folded(text)) == []
    return report.folded(text)


def test_the_plan_keeps_every_wave_and_every_obstacle(fleet):
    refused, working = fleet[-1], fleet[:-1]
    refused.end(Verdict.REFUSED, "The disk is full. Free some of it.")
    for number, result in enumerate(working[:300]):
        budget = "serve/rare" if number == 150 else "serve/common"
        text = f"PodDisruptionBudget {budget} would block the eviction of {', '.join(pods_of(result))}"
        result.notes.append(Obstacle.about(pods_of(result), text))
    waves = [[result.name for result in working[start : start + 10]] for start in range(0, 999, 10)]

    text = shown(report.plan_text(run_of(fleet, waves=waves), fleet, [f"DaemonSet plugin-{n}" for n in range(30)]))

    assert text.splitlines()[0] == (
        "Plan: 999 nodes in 100 waves, 999 to drain, 999 to reboot, 1,998 pods to evict, 300 drains may be held up, "
        "1 left out."
    )
    assert console.waves(text) == [sorted(wave) for wave in waves]
    assert text.count("\n  kernel 6.8.0-60-generic -> 6.8.0-64-generic\n") == len(NAMES)
    assert "\nmi[001-400]: gate, drain, reboot, verify\n" in text
    assert "by namespace: serve 999, train 999" in text
    assert "\n  mi[001-150], mi[152-300]: PodDisruptionBudget serve/common would block the eviction of its pods" in text
    assert "\n  mi151: PodDisruptionBudget serve/rare would" in text
    assert f"\n  {refused.name}: REFUSED: The disk is full" in text
    assert len(text.splitlines()) < 280


def test_a_converged_fleet_fits_on_a_screen_with_its_notes(fleet):
    for number, result in enumerate(fleet):
        result.end(Verdict.UNCHANGED)
        result.notes.append(f"ecc: 0000:{number % 256:02x}:00.0: {number} correctable errors in umc")
        result.notes.append(f"pending: replace kube-system/plugin-{number:x}, whose defaults have changed")
        result.notes.append("the kernel is not pinned")
        if number % 10 == 0:
            result.notes.append(f"something of the kind {''.join(chr(97 + int(digit)) for digit in str(number))}")
    text = report.table(fleet)
    lines = shown(text).splitlines()
    assert len(lines) <= 40
    assert lines[0].split()[:2] == ["NODE", "VERDICT"]
    assert lines[1].split()[:2] == ["mi[001-400]", "ok"]
    assert lines[-1] == "1,000 nodes: 1,000 ok."
    assert "correctable errors in umc (much the same on 999 other nodes" in text
    assert text.count("the kernel is not pinned") == text.count("whose defaults have changed") == 1
    listed = text.count("something of the kind")
    assert f"{100 - listed} more notes" in text


def test_a_stopped_roll_out_has_its_bad_nodes_last_and_names_them_all(fleet):
    failed, *others = fleet
    failed.end(Verdict.FAILED, f"Verification failed: ecc: {'bad page, ' * 40}\n\tsaid the node")
    failed.evicted = list(pods_of(failed))
    for result in others[:499]:
        result.end(Verdict.VERIFIED)
        result.state.stack_before = result.state.stack_before | {"kernel": "5.15.0-1"}
        result.done, result.evicted = ["gate", "drain", "kernel", "reboot"], list(pods_of(result))
    for result in others[499:]:
        result.end(Verdict.NOT_STARTED, "The roll-out stopped.")

    text = shown(report.table(fleet))

    rows = text.partition("\n\n")[0]
    assert report.table(fleet).startswith(rows)  # laid out to fit, and not folded
    assert re.findall("verified|NOT STARTED|FAILED", rows) == [*["verified"] * 2, *["NOT STARTED"] * 2, "FAILED"]
    assert "kernel 5.15.0-1 -> 6.8.0-60-generic" in rows
    stopped = re.search(r"^500 nodes: The roll-out stopped\.\n  on (.*)", console.unfolded(text), re.MULTILINE)[1]
    assert sorted(console.names(stopped)) == sorted(result.name for result in others[499:])
    assert f"evicted {', '.join(failed.evicted)}" in text
    assert text.splitlines()[-1] == "1,000 nodes: 499 verified; 500 NOT STARTED; 1 FAILED. 1,000 pods evicted."


@pytest.mark.parametrize("name", ["x" * 29, "x" * 30, "x" * 253, "节点" * 10, "a\nb\x1b[2J"], ids=len)
def test_an_odd_name_leaves_the_columns_in_place(fleet, name):
    odd, plain = fleet[0], fleet[-1]
    odd.name, plain.name = name, "n1"
    odd.end(Verdict.HOST_VERIFIED)
    plain.end(Verdict.UNCHANGED)
    text = report.table([odd, plain])
    assert shown(text) == text
    header, *rows = text.replace("节点", "wide").splitlines()
    assert [row.index("2 x ") for row in rows if "2 x " in row] == [header.index("HARDWARE")] * 2
