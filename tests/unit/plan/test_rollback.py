"""Returning to a snapshot, on synthetic observations."""

from ansible_collections.accel.nodes.plugins.plugin_utils._core import snapshots
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import roll_outs, rollback

from tests.unit.observations import (
    MIB,
    NEW,
    NEXT_BOOT,
    OLD,
    converged,
    kernel_packages,
    on_trial,
    operations,
    situation,
    snapshot,
    upgrading,
)


def plan(observed):
    return rollback.plan(situation(observed), snapshots.to_return_to(observed["journal"]))


def test_there_is_nothing_to_return_to_without_a_working_stack():
    assert snapshots.to_return_to(converged()["journal"]) is None
    assert snapshots.to_return_to(converged(journal__previous=snapshot(working=False))["journal"]) is None


def test_an_open_change_is_undone_rather_than_the_one_before_it():
    journal = upgrading(journal__previous=snapshot(stack={"kernel": "older"}))["journal"]
    assert snapshots.to_return_to(journal)["stack"]["kernel"] == OLD


def test_the_new_kernel_is_removed_only_once_the_old_one_runs():
    found = plan(on_trial())
    assert found.reboot.kernel == OLD
    assert [args["remove"] for args in operations(found.changes, "transaction")] == [[]]
    assert operations(found.after_verification, "transaction")[0]["remove"] == sorted(kernel_packages(NEW))
    assert "firmware" in " ".join(found.notes)


def test_old_packages_return_in_one_transaction():
    before = snapshot(packages={"amdgpu-dkms": "1", "hsa-rocr": "2", "rocm-new": None}, drivers=["rocm-new"])
    (args,) = operations(plan(converged(journal__previous=before, boot_id=NEXT_BOOT)).changes, "transaction")
    assert (args["install"], args["remove"]) == ({"amdgpu-dkms": "1", "hsa-rocr": "2"}, ["rocm-new"])


def test_a_failure_before_the_reboot_is_undone_without_one():
    found = plan(upgrading())
    assert found.reboot is None
    assert operations(found.after_verification, "commit") == [{"kernel": OLD, "args": []}]


def test_a_resumed_rollback_does_not_repeat_its_reboot():
    found = plan(upgrading(journal__change__direction="rollback", journal__change__phase="verify", boot_id=NEXT_BOOT))
    assert (found.changes, found.reboot) == ((), None)


def test_the_space_that_the_upgrade_used_does_not_block_its_rollback():
    assert plan(on_trial(boot__free_bytes=150 * MIB)).reboot.kernel == OLD


def test_an_added_kernel_that_cannot_be_configured_is_removed_first():
    found = plan(upgrading(packages__interrupted=True, packages__broken=[f"linux-image-{NEW}"]))
    assert f"linux-image-{NEW}" in operations(found.changes, "transaction")[0]["remove"]


def test_undoing_a_change_that_never_rebooted_does_not_reboot_for_the_sites_own_arguments():
    observed = upgrading(cmdline=["iommu=pt"], journal__change__target={"kernel": OLD, "kernel_args": ["iommu=pt"]})
    observed["journal"]["change"]["before"]["cmdline"] = ["iommu=pt"]
    assert plan(observed).reboot is None


def journal(previous, attempt):
    def stamp(kernel, run, at):
        return {"target": {"kernel": kernel}, "run": run, "at": at}

    return {"change": None, "previous": {"replaced_by": stamp(*previous)}, "last_attempt": stamp(*attempt)}


def test_only_the_nodes_that_the_last_roll_out_changed_go_back():
    march, april, april_resumed = ("b", "run1", 1), ("c", "run2", 2), ("c", "run3", 3)
    journals = {
        "upgraded": journal(april, april),
        "upgraded-in-the-rerun": journal(april_resumed, april_resumed),
        "rolled-itself-back": journal(march, april_resumed),
        "never-reached": journal(march, march),
    }
    assert roll_outs.outside_last(journals) == {"rolled-itself-back", "never-reached"}
    assert roll_outs.outside_last({"never-reached": journals["never-reached"]}) == set()
