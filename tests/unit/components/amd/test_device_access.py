"""Groups, members and udev rules, on synthetic observations."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd import host
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Disruption

from tests.unit.observations import bare, converged, operations, situation, summaries, upgrading


def changes(observed, **variables):
    return host.changes(situation(observed, **variables))


def test_the_rules_give_the_devices_to_groups_and_not_to_everyone():
    assert operations(changes(bare(), device_access_render_group="gpu"), "file")[0]["content"].splitlines()[1:] == [
        'KERNEL=="kfd", GROUP="gpu", MODE="0660"',
        'SUBSYSTEM=="drm", KERNEL=="renderD*", GROUP="gpu", MODE="0660"',
        'SUBSYSTEM=="drm", KERNEL=="card*", GROUP="video", MODE="0660"',
    ]


@pytest.mark.parametrize(
    ("state", "variables", "message"),
    [
        ({"gid_owners": {"900": "docker"}}, {"device_access_renumber": True}, "900 belongs to the group docker"),
        ({}, {}, "device_access_renumber=true"),
        ({"groups__render__local": False}, {"device_access_renumber": True}, "in a directory service"),
    ],
)
def test_a_gid_that_cannot_be_had_is_refused(state, variables, message):
    with pytest.raises(Refusal, match=message):
        changes(converged(**state), device_access_render_gid=900, **variables)


def test_renumbering_takes_a_reboot():
    first = changes(converged(), device_access_render_gid=900, device_access_renumber=True)[0]
    assert (first.summary, first.disruption) == ("renumber render from 110 to 900", Disruption.REBOOT)


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ({"/dev/kfd": [110, 0o660], "/dev/dri/card0": [44, 0o660]}, []),
        ({"/dev/kfd": [110, 0o666]}, ["apply the udev rules"]),
        ({"/dev/dri/renderD128": [44, 0o660]}, ["apply the udev rules"]),
    ],
)
def test_the_real_device_nodes_are_checked(nodes, expected):
    assert summaries(changes(converged(device_nodes=nodes))) == expected


def test_rules_written_by_a_killed_run_are_applied():
    observed = upgrading(journal__change__phase="apply", journal__change__before__roles=["device_access"])
    assert summaries(changes(observed)) == ["apply the udev rules"]


def test_only_members_that_were_added_here_are_removed():
    observed = converged(groups__render__members=["ann", "bob"], journal__owned__members={"render": ["bob"]})
    assert summaries(changes(observed)) == ["remove bob from render"]


def test_an_existing_membership_is_not_claimed():
    found = changes(converged(users=["ann"], groups__render__members=["ann"]), device_access_members=["ann"])
    assert summaries(found) == ["add ann to video"]
    assert operations(found, "note") == [{"owned": {"members": {"video": ["ann"]}}}]


def test_an_unknown_member_is_refused():
    with pytest.raises(Refusal, match="has no user ann"):
        changes(converged(), device_access_members=["ann"])
