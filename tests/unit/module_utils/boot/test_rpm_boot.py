"""Editing BLS entries and plain menus, on synthetic files."""

from pathlib import Path

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._boot import grub as grub_module
from ansible_collections.accel.nodes.plugins.module_utils._boot import grub_config, grub_rpm, trial
from ansible_collections.accel.nodes.plugins.module_utils._boot.grub import FALLBACK, TRIAL

OLD, NEW = "4.18.0-99.el8.x86_64", "4.18.0-553.el8.x86_64"
HEADER = 'if [ "${next_entry}" ]; then\n  set default="${next_entry}"\nelse\n  set default="0"\nfi\n'


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    def editenv(argv):
        if argv[0] == "grub2-editenv" and argv[2] == "set":
            with open(argv[1], "a") as stream:
                print(argv[3], file=stream)

    for name in ("_DEFAULTS", "_KERNEL_SETTINGS", "_CMDLINE", "_BLS", "DROP_IN"):
        monkeypatch.setattr(grub_rpm, name, tmp_path / name)
    for module in (grub_rpm, grub_module):
        monkeypatch.setattr(module, "check", editenv)
    grub_rpm._KERNEL_SETTINGS.write_text("UPDATEDEFAULT=yes\n")


@pytest.fixture
def el8(tmp_path):
    """Its entries take their arguments from grubenv."""
    grub_rpm._BLS.mkdir()
    for kernel in (OLD, NEW, "0-rescue-abc"):
        (grub_rpm._BLS / f"abc-{kernel}.conf").write_text(
            f"title EL ({kernel})\nlinux /vmlinuz-{kernel}\ninitrd /initramfs-{kernel}.img $tuned_initrd\n"
            "options $kernelopts $tuned_params\ngrub_arg --unrestricted\n"
        )
    (tmp_path / "grub.cfg").write_text(f'{HEADER}set tuned_params="skew_tick=1"\nblscfg\n')
    (tmp_path / "grubenv").write_text("kernelopts=root=/dev/a pci=noaer iommu=pt\n")
    return grub_rpm.Bls(tmp_path / "grub.cfg")


@pytest.fixture
def euler(tmp_path):
    """As grubby leaves it: both entries have one id."""
    entries = "".join(
        f"menuentry 'OS ({kernel})' --unrestricted $menuentry_id_option 'gnulinux-{OLD}-advanced-1' {{\n"
        f"\tlinuxefi /vmlinuz-{kernel} root=/dev/a pci=noaer iommu=pt\n\tinitrdefi /initramfs-{kernel}.img\n}}\n"
        for kernel in (NEW, OLD)
    )
    sections = f"### BEGIN /etc/grub.d/10_linux ###\n{entries}### END /etc/grub.d/10_linux ###\n"
    (tmp_path / "grub.cfg").write_text(f"{HEADER}{sections}source $prefix/custom.cfg\n")
    return grub_rpm.Plain(tmp_path / "grub.cfg")


@pytest.fixture(params=["el8", "euler"])
def grub(request):
    return request.getfixturevalue(request.param)


def next_boot(grub):
    return grub_config.select(grub.menu(), grub.next_choice())


def test_the_newest_kernel_is_the_default_until_another_is_pinned(grub):
    assert next_boot(grub).kernel == NEW and not grub.is_pinned(next_boot(grub))
    grub.settle(grub.regular(OLD).path, [], [])
    assert next_boot(grub).kernel == OLD and grub.is_pinned(next_boot(grub))
    assert grub_rpm._KERNEL_SETTINGS.read_text() == "UPDATEDEFAULT=no\n"


def test_a_trial_changes_no_other_entry_and_leaves_nothing(grub):
    before = grub.menu()
    grub.add_fallback(grub.regular(OLD), ["root=/dev/a"], Path(f"/boot/initramfs-{OLD}.img"), [])
    grub.set_default(FALLBACK)
    for _ in range(2):
        grub.add_trial(grub.regular(NEW), ["root=/dev/a", "bad=1"])
    assert next_boot(grub).args == ["root=/dev/a"]
    grub.boot_once(TRIAL)
    assert (next_boot(grub).kernel, next_boot(grub).args) == (NEW, ["root=/dev/a", "bad=1"])
    assert len(grub.menu()) == len(before) + 2 and not any("bad=1" in grub.regular(k).args for k in (OLD, NEW))
    grub.settle(grub.regular(NEW).path, [], [])
    assert grub.menu() == before


def test_owned_arguments_are_exchanged_beside_foreign_ones_of_the_same_key(grub):
    for _ in range(2):  # as after a kill before the journal was written
        grub.settle(grub.regular(NEW).path, ["iommu=pt"], ["pci=realloc=off", "pci=bfsort"])
    for kernel in (OLD, NEW):
        args = [arg for arg in grub.expand(grub.regular(kernel).args) if arg != "skew_tick=1"]
        assert args == ["root=/dev/a", "pci=noaer", "pci=realloc=off", "pci=bfsort"]


def test_variables_stay_variables_and_the_rescue_entry_stays_as_it_is(el8):
    el8.settle(el8.regular(NEW).path, [], ["a=1"])
    assert el8.regular(NEW).args == ["$kernelopts", "$tuned_params", "a=1"]
    assert el8.regular("0-rescue-abc").args == ["$kernelopts", "$tuned_params"]


def test_someone_elses_custom_entries_stay(euler, tmp_path):
    theirs = "menuentry 'memtest' {\n\tlinux16 /memtest\n}\n"
    (tmp_path / "custom.cfg").write_text(theirs)
    euler.add_trial(euler.regular(NEW), [])
    euler.settle(euler.regular(NEW).path, [], [])
    assert (tmp_path / "custom.cfg").read_text() == theirs


def test_an_earlier_trials_arguments_do_not_reach_a_new_entry(euler):
    inherited = ["ro", *euler.escapes, "accel_nodes.trial=old"]
    assert euler.exchanged(inherited, [], []) == ["ro"]
    assert trial.trial_args(inherited, [], [], "new", euler.escapes) == ["ro", *euler.escapes, "accel_nodes.trial=new"]


def test_hand_edits_keep_their_bytes_and_cannot_undo_the_pin(grub):
    theirs = "# 内核\nGRUB_DEFAULT=0\n".encode("gbk")
    grub.settle(grub.regular(OLD).path, [], [])
    hook = grub_rpm._DEFAULTS.read_bytes()
    grub_rpm._DEFAULTS.write_bytes(hook + theirs)
    assert not grub.is_pinned(next_boot(grub))
    grub.settle(grub.regular(OLD).path, [], [])
    assert grub.is_pinned(next_boot(grub)) and grub_rpm._DEFAULTS.read_bytes() == theirs + hook
    grub_rpm._KERNEL_SETTINGS.write_text("  export UPDATEDEFAULT='yes'\n")
    assert not grub.is_pinned(next_boot(grub))
