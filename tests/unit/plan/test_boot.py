"""When a trial boot is planned and when it is refused, on synthetic observations."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import forward

from tests.unit.observations import MIB, NEW, OLD, converged, on_trial, operations, situation, summaries, upgrading


def plan(observed, **variables):
    return forward.plan(situation(observed, **variables))


@pytest.mark.parametrize(
    ("changes", "variables", "message"),
    [
        ({"boot__one_shot_obstacle": "lvm"}, {"kernel_version": NEW}, "kernel_allow_no_fallback"),
        ({"boot__one_shot_obstacle": "lvm"}, {"kernel_args": "iommu=pt"}, "kernel_allow_no_fallback"),
        ({"boot__obstacle": "no GRUB"}, {"kernel_args": "iommu=pt"}, "arguments cannot be set"),
        ({"boot__unreadable_defaults": ["/etc/default/grub"]}, {"kernel_version": NEW}, "line ends in /etc/default"),
        ({"signing__enforced": True}, {"kernel_version": NEW}, "mokutil --import"),
        ({"boot__free_bytes": 299 * MIB}, {"kernel_version": NEW}, "299 MiB free. Expected 300 MiB"),
        ({"boot__next_kernel": NEW, "dkms": []}, {"kernel_version": None}, f"from kernel {OLD} to {NEW}"),
    ],
)
def test_a_reboot_that_could_strand_the_node_is_refused(changes, variables, message):
    with pytest.raises(Refusal, match=message):
        plan(converged(**changes), **variables)


def test_consent_to_no_fallback_is_repeated_in_the_plan():
    found = plan(converged(boot__one_shot_obstacle="lvm"), kernel_version=NEW, kernel_allow_no_fallback=True)
    assert found.reboot.entry == "permanent"
    assert "no fallback: a boot that fails needs the console" in found.notes


def test_new_arguments_become_general_only_after_verification():
    found = plan(converged(), kernel_args="iommu=pt")
    assert (found.reboot.entry, found.reboot.args) == ("one-shot", ("iommu=pt",))
    assert operations(found.changes, "commit") == []
    assert operations(found.after_verification, "commit") == [{"kernel": OLD, "args": ["iommu=pt"]}]


def test_only_owned_arguments_are_dropped():
    found = plan(converged(cmdline=["quiet", "iommu=pt"], journal__owned__kernel_args=["iommu=pt"]))
    assert found.changes[-1].summary == "boot once into the new stack (dropping iommu=pt)"


@pytest.mark.parametrize("changes", [{"boot__next_kernel": NEW}, {"boot__pinned": False}])
def test_a_default_that_has_moved_is_put_back_without_a_reboot(changes):
    found = plan(converged(**changes))
    assert (summaries(found.changes), found.reboot) == ([f"make {OLD} the boot default"], None)


def test_a_boot_partition_that_was_large_enough_to_begin_is_large_enough_to_resume():
    assert plan(converged(boot__free_bytes=350 * MIB), kernel_version=NEW).reboot
    assert plan(upgrading(boot__free_bytes=150 * MIB), kernel_version=NEW).reboot


def test_unsetting_the_kernel_during_a_trial_is_refused():
    with pytest.raises(Refusal, match="A change of the kernel is unfinished"):
        plan(on_trial(), kernel_version=None)
