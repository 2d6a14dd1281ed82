"""GRUB's menu: a captured Debian one, and a synthetic one in Ubuntu's form."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._boot import grub_debian, trial
from ansible_collections.accel.nodes.plugins.module_utils._boot.grub_config import (
    default,
    entries,
    environment,
    regular_entry,
    select,
)
from ansible_collections.accel.nodes.plugins.module_utils._system import commands

from tests.unit.captures import capture

UUID = "11111111-2222-3333-4444-555555555555"
UBUNTU = """\
if [ "${initrdfail}" = 1 ]; then
   set next_entry="${prev_entry}"
fi
if [ "${next_entry}" ] ; then
   set default="${next_entry}"
else
   set default="1>0"
fi
function gfxmode {
	set gfxpayload="${1}"
}
menuentry 'Ubuntu' --class os $menuentry_id_option 'gnulinux-simple-u' {
	linux	/vmlinuz-6.8.0-60-generic root=UUID=u ro $vt_handoff
}
submenu 'Advanced options for Ubuntu' $menuentry_id_option 'gnulinux-advanced-u' {
	menuentry 'Ubuntu, with Linux 6.8' --unrestricted $menuentry_id_option 'gnulinux-6.8.0-52-generic-advanced-u' {
		if [ "${initrdfail}" = 1 ]; then
			linux	/vmlinuz-6.8.0-52-generic root=PARTUUID=p ro
			initrd	/microcode.cpio /initrd.img-6.8.0-52-generic
		else
			linux	/vmlinuz-6.8.0-52-generic root=PARTUUID=p ro panic=-1
		fi
	}
}
if [ "$grub_platform" = "efi" ]; then
	menuentry 'UEFI Firmware Settings' $menuentry_id_option 'uefi-firmware' {
		fwsetup
	}
fi
menuentry "Ann's rescue" --id=rescue {
	linuxefi /vmlinuz-5.4.0-1-generic.efi.signed single
}
"""


def test_the_captured_default_and_one_shot_select_their_kernels():
    config, env = capture("lab/grub.cfg"), environment(capture("lab/grubenv-oneshot.txt"))
    menu = entries(config)
    assert [entry.kernel for entry in menu] == ["6.1.0-59-amd64"] * 3 + ["6.1.0-47-amd64"] * 2
    assert select(menu, default(config, env)).kernel == "6.1.0-47-amd64"
    assert select(menu, env["next_entry"]).kernel == "6.1.0-59-amd64"
    assert default(config, {}) == "0"


def test_a_kernel_is_pinned_by_id_with_its_submenu():
    menu = entries(capture("lab/grub.cfg"))
    entry = regular_entry(menu, "6.1.0-59-amd64")
    assert entry.path == f"gnulinux-advanced-{UUID}>gnulinux-6.1.0-59-amd64-advanced-{UUID}"
    assert entry.args[:3] == [f"root=UUID={UUID}", "ro", "console=ttyS0"]
    assert regular_entry(menu, "6.1.0-5-amd64") is None


@pytest.mark.parametrize(
    ("choice", "kernel"),
    [
        ("0", "6.8.0-60-generic"),
        ("1>0", "6.8.0-52-generic"),
        ("Advanced options for Ubuntu>Ubuntu, with Linux 6.8", "6.8.0-52-generic"),
        ("gnulinux-6.8.0-52-generic-advanced-u", "6.8.0-60-generic"),
        ("uefi-firmware", None),
        ("rescue", "5.4.0-1-generic"),
    ],
)
def test_a_choice_is_resolved_as_grub_does(choice, kernel):
    assert select(entries(UBUNTU), choice).kernel == kernel


def test_a_fixed_default_ignores_the_saved_entry():
    assert default(UBUNTU, {"saved_entry": "rescue"}) == "1>0"


def test_a_copied_entry_has_the_new_arguments_in_each_branch():
    text = entries(UBUNTU)[1].render("trial", "Trial", ["ro", "iommu=pt"])
    assert [(entry.path, entry.kernel) for entry in entries(text)] == [("trial", "6.8.0-52-generic")]
    assert text.count("-generic ro iommu=pt\n") == 2


def test_a_copied_entry_boots_without_a_password_if_the_original_does():
    assert "--unrestricted" in entries(UBUNTU)[1].render("trial", "Trial", ["ro"]).splitlines()[0]


def test_the_trial_exchanges_only_owned_arguments_and_reboots_on_a_panic():
    found = trial.trial_args(["iommu=pt", "ro", "iommu=pt", "a=1"], ["iommu=pt", "a=1"], ["a=2"], "abc")
    assert found == ["iommu=pt", "ro", "a=2", "panic=10", "accel_nodes.trial=abc"]


def test_the_drop_in_appends_to_the_sites_arguments():
    assert trial.drop_in(["a=1", "b"]).endswith('GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT a=1 b"\n')


@pytest.mark.parametrize("gap", [" ", "\r ", " \\\n  ", " \\\r\n  "])
def test_an_entry_keeps_its_arguments_through_what_a_hand_edit_leaves(gap):
    text = f"menuentry 'Linux - 恢复' {{ # mine\n\tlinux /vmlinuz-6.1 quiet{gap}iommu=pt\r\n}} # end\n"
    (entry,) = entries(text)
    assert (entry.kernel, entry.args) == ("6.1", ["quiet", "iommu=pt"])


@pytest.mark.parametrize(("text", "stops"), [("\ufeffA=0\n", True), ("A=0\r\n\r\nB=1\r\n", True), ("A=0\r\n\n", False)])
def test_defaults_on_which_the_shell_stops_are_found(tmp_path, monkeypatch, text, stops):
    path = tmp_path / "grub"
    path.write_bytes(text.encode())
    monkeypatch.setattr(grub_debian, "_DEFAULTS", path)
    assert (commands.run(["sh", "-e", str(path)]).rc != 0) is stops
    assert grub_debian.Debian().unreadable_defaults() == [str(path)] * stops
