"""Variables, evidence, and burn-in's part of the plan."""

import json
from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components import burn_in_evidence
from ansible_collections.accel.nodes.plugins.plugin_utils._components.registry import observed_stack
from ansible_collections.accel.nodes.plugins.plugin_utils._core import burn_in_record
from ansible_collections.accel.nodes.plugins.plugin_utils._core.burn_in_record import Record
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import burn_in
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import labels
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in import figures, tools

from tests.unit.observations import NEW, converged, merged, settings, situation, transaction, upgrading
from tests.unit.placements import placed, under

CHECK = {"name": "mine", "command": "true", "pattern": r"(\d+)"}


def burnt(outcome="passed", level="standard", **fields):
    observed = converged()
    record = Record(
        outcome, level, 2100, "2026-01-01T00:00:00Z", burn_in_evidence.identity(settings(), observed), "", "run-1"
    )
    return merged(observed, {"journal__burn_in": replace(record, **fields).stored})


def recorded(observed, node):
    return burn_in_evidence.recorded(observed, placed(node).burn_in_record)


def state(observed, node):
    return burn_in_evidence.state(settings(), observed, recorded(observed, node))


def show(observed, node):
    labels.show_burn_in(settings(), observed, node, recorded(observed, node))


def own_plan(playbook, observed, node=None, **variables):
    return burn_in.plan(under(playbook, situation(observed, **variables)), placed(node))


def node_of(observed):
    node = Node("n1")
    show(observed, node)
    return node


@pytest.mark.parametrize(
    "variables",
    [
        {"burn_in_level": "long"},
        {"burn_in_duration": "0s"},
        {"burn_in_duration": 1.5},
        {"burn_in_duration": "400d"},
        {"burn_in_skip": ["load", "fabric"]},
        {"burn_in_skip": ["load"], "burn_in_only_expired": True},
        {"burn_in_max_age": 30},
        {"burn_in_max_age": "30 days"},
        {"burn_in_pytorch": "python3"},
        {"burn_in_skip": ["temperature"]},
        {"burn_in_limits": {"compute": "nan"}},
        {"burn_in_limits": {"gemm": 1}, "burn_in_skip": ["gemm"]},
        {"burn_in_images": {"rvs": "rocm/test-runner:latest"}},
        {"burn_in_packages": ["--purge"]},
        {"burn_in_paths": ["/opt/a b"]},
        {"burn_in_checks": [CHECK, CHECK]},
        *(
            {"burn_in_checks": [CHECK | keys]}
            for keys in (
                {"name": "compute"},
                {"name": "../x"},
                {"pattern": "("},
                {"pattern": ".*"},
                {"pattern": "ok", "min": 1},
                {"min": 2, "max": 1},
                {"command": []},
                {"limit": 1},
            )
        ),
    ],
    ids=str,
)
def test_bad_variables_are_refused(variables):
    with pytest.raises(Refusal, match="burn_in_"):
        settings(**variables)


def test_durations():
    assert [settings(burn_in_duration=text).burn_in_duration for text in (90, "90", "2m", "72h")] == [
        90,
        90,
        120,
        259200,
    ]


def test_every_floor_has_a_source_and_a_bad_row_is_refused():
    assert all("@" in row.source and row.date for row in figures.floors(settings()))
    with pytest.raises(Refusal, match="check"):
        figures.floors(settings(accel_catalogue={"burn_in": {"floors": [{"name": "MI210-gemm", "check": "speed"}]}}))


def test_a_record_of_format_1_stays_readable():
    stored = '{"at": "T", "format": 1, "identity": "i", "level": "soak", "outcome": "failed", "reason": "hot", '
    node = Node("n1", annotations={labels.BURN_IN: stored + '"run": "r", "running": false, "seconds": 9}'})
    assert recorded(converged(), node) == Record("failed", "soak", 9, "T", "", "hot", "r")
    for damaged in ("{", "[]", json.dumps({"format": 2}), json.dumps({"format": 1, "outcome": "passed"})):
        with pytest.raises(Refusal, match="cannot be read"):
            recorded(converged(), Node("n1", annotations={labels.BURN_IN: damaged}))


@pytest.mark.parametrize("change", [{"kernel": NEW}, {"machine_id": "other"}])
def test_a_pass_goes_stale_and_loses_its_label_but_a_failure_stays(change):
    node = node_of(burnt())
    assert (state(burnt(), node), node.labels) == ("passed", {labels.BURN_IN: "standard"})
    show(merged(burnt(), change), node)
    assert (state(merged(burnt(), change), node), node.labels) == ("stale", {})
    assert state(merged(burnt("failed"), change), None) == "failed"


def test_neither_a_new_node_object_nor_a_reinstalled_host_sheds_a_failure():
    assert state(converged(), None) == "none"
    assert burn_in.faults(burnt("failed"), placed(Node("n1")))
    assert burn_in.faults(converged(), placed(node_of(burnt("failed"))))
    assert state(converged(), node_of(burnt())) == "stale"


@pytest.mark.parametrize(
    ("earlier", "verdict", "kept"),
    [
        (("failed", "soak"), ("passed", "quick"), ("failed", "soak")),
        (("failed", "quick"), ("passed", "quick"), ("passed", "quick")),
        (("passed", "soak"), ("passed", "quick"), ("passed", "soak")),
        (("passed", "soak"), ("failed", "quick"), ("failed", "quick")),
        (("passed", "soak", 0, "", "old stack"), ("passed", "quick"), ("passed", "quick")),
    ],
)
def test_which_verdict_stands(earlier, verdict, kept):
    after = burn_in_record.after(Record(*earlier, running=True), Record(*verdict, run="new"))
    assert (after.outcome, after.level, after.run, after.running) == (*kept, "new", False)


@pytest.mark.parametrize(
    ("playbook", "variables", "stack", "due"),
    [
        ("setup", {}, {"rocm": "7.0.2"}, False),
        ("setup", {"burn_in_level": "quick"}, {}, False),
        ("setup", {"burn_in_level": "standard", "burn_in_duration": "1h"}, {}, True),
        ("setup", {"burn_in_level": "soak", "burn_in_duration": "1s"}, {}, True),
        ("upgrade", {"burn_in_level": "quick"}, {"rocm": "7.0.2"}, True),
        ("rollback", {"burn_in_level": "soak"}, {}, False),
    ],
)
def test_when_set_up_and_upgrade_burn_in(playbook, variables, stack, due):
    changes = burn_in.changes(
        under(playbook, situation(burnt(), **variables)), placed(), observed_stack(burnt()) | stack
    )
    assert [bool(change.disruption) for change in changes] == [True] * due


def test_a_node_under_load_is_attached_to_or_left_alone():
    observed = burnt(running=True)
    assert own_plan("burn-in", observed).rejoins_burn_in
    assert own_plan("setup", observed, burn_in_level="soak").rejoins_burn_in
    assert own_plan("burn-in", burnt(), node_of(observed)).rejoins_burn_in
    for playbook, variables in (
        ("setup", {}),
        ("rollback", {}),
        ("upgrade", {"burn_in_level": "soak", "kernel_version": NEW}),
    ):
        with pytest.raises(Refusal, match="has not been judged"):
            own_plan(playbook, observed, **variables)
    with pytest.raises(Refusal, match="unfinished"):
        own_plan("burn-in", upgrading())


@pytest.mark.parametrize(
    "fields",
    [
        {"install": {"rocminfo": "1.0.0.70002-56~22.04"}},
        {"install": {"linux-image-6.8.0-64-generic": "1"}},
        {"install": {"nvidia-open-dkms": "1"}},
        {"install": {}, "remove": ["nano"]},
    ],
)
def test_tools_may_not_move_the_stack(fields):
    tools.vet(transaction(install={"stress-ng": "1", "linux-libc-dev": "1"}, remove=[]), converged())
    with pytest.raises(Refusal, match="would change"):
        tools.vet(transaction(**{"remove": [], **fields}), converged())
