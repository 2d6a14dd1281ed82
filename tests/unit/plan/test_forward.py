"""The order and the disruption of a host's changes, on synthetic observations."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Disruption
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import forward

from tests.unit.observations import (
    NEW,
    NEXT_BOOT,
    OLD,
    bare,
    converged,
    on_trial,
    operations,
    situation,
    summaries,
    transaction,
    upgrading,
)


def plan(observed, **variables):
    return forward.plan(situation(observed, **variables))


def test_a_converged_node_has_nothing_to_do():
    found = plan(converged())
    assert (found.changes, found.after_verification, found.reboot, found.request) == ((), (), None, None)


def test_the_default_is_pinned_before_the_install_and_moves_after_verification():
    found = plan(converged(), kernel_version=NEW, transaction=transaction(install={f"linux-image-{NEW}": "1"}))
    assert summaries(found.changes) == [
        f"keep {OLD} as the fallback",
        "install 1 package",
        "hold the rocm packages",
        "hold the kernel packages",
        f"build amdgpu and the initramfs for {NEW}",
        f"boot once into the new stack (kernel {OLD} -> {NEW})",
    ]
    assert summaries(found.after_verification) == [f"make {NEW} the boot default"]
    assert operations(found.changes, "build") == [{"names": ["amdgpu"], "kernel": NEW, "fallback": OLD, "rebuilt": []}]


@pytest.mark.parametrize(
    ("observed", "reason"),
    [
        (bare(), "amdgpu none -> 6.4.3"),
        (converged(dkms=[]), f"amdgpu is not built for {OLD}"),
        (converged(modules__amdgpu__on_disk="6.12.12/B"), "the installed amdgpu is not the loaded one"),
        (converged(packages__interrupted=True), "dpkg was interrupted"),
        (upgrading(), "an earlier run did not get that far"),
    ],
)
def test_drift_in_any_tense_takes_a_reboot(observed, reason):
    last = plan(observed).changes[-1]
    assert (last.summary, last.disruption) == (f"boot once into the new stack ({reason})", Disruption.REBOOT)


def test_a_run_killed_after_the_trial_boot_does_not_reboot_again():
    found = plan(on_trial(), kernel_version=NEW)
    assert (found.reboot, summaries(found.after_verification)) == (None, [f"make {NEW} the boot default"])


def test_an_unplanned_reboot_before_the_trial_still_leads_to_the_trial():
    assert plan(upgrading(boot_id=NEXT_BOOT), kernel_version=NEW).reboot.entry == "one-shot"


def with_modules(*names):
    return converged(dkms=[{"name": name, "version": "1", "kernel": OLD} for name in names])


def test_other_owners_modules_are_required_for_the_new_kernel():
    assert set(plan(with_modules("amdgpu", "lustre"), kernel_version=NEW).reboot.modules) == {"amdgpu", "lustre"}


def test_the_rdma_core_is_built_before_the_modules_that_link_against_it():
    found = plan(with_modules("amdgpu", "iser", "mlnx-ofed-kernel"), kernel_version=NEW)
    assert operations(found.changes, "build")[0]["names"][0] == "mlnx-ofed-kernel"


def test_a_sysctl_is_written_and_set_without_disruption():
    found = plan(converged(sysctls={"vm.swappiness": "60"}), kernel_sysctls={"vm.swappiness": 1})
    assert summaries(found.changes) == ["write /etc/sysctl.d/99-zz-accel-nodes.conf", "set vm.swappiness=1"]
    assert {change.disruption for change in found.changes} == {Disruption.NONE}


def test_a_sysctl_that_the_kernel_lacks_is_refused():
    with pytest.raises(Refusal, match=r"has no vm\.typo"):
        plan(converged(), kernel_sysctls={"vm.typo": 1})


def test_an_override_that_keeps_automatic_updates_on_is_refused():
    with pytest.raises(Refusal, match="keeps unattended upgrades on"):
        plan(converged(automatic_updates=True))


def test_a_role_alone_plans_only_its_own_concern():
    assert {change.role for change in plan(bare(), scope={"device_access"}).changes} == {"device_access"}
