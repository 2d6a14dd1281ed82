KERNEL = "6.8.0-60-generic"
ARGUMENT = "transparent_hugepage=madvise"


def test_the_kernel_runs_with_its_arguments(host):
    assert host.check_output("uname -r") == KERNEL
    assert {ARGUMENT, "iommu=pt"} <= set(host.file("/proc/cmdline").content_string.split())


def test_its_packages_are_installed_and_held(host, held):
    for kind in ("image", "headers", "modules", "modules-extra"):
        assert host.package(f"linux-{kind}-{KERNEL}").is_installed
        assert f"linux-{kind}-{KERNEL}" in held


def test_the_next_boot_is_the_same(host):
    config = host.file("/boot/grub/grub.cfg").content_string
    lines = host.check_output("grub-editenv /boot/grub/grubenv list").splitlines()
    saved = dict(line.split("=", 1) for line in lines)
    assert 'set default="${saved_entry}"' in config
    assert f">gnulinux-{KERNEL}-advanced-" in saved["saved_entry"]
    assert not saved.get("next_entry")
    assert ARGUMENT in config


def test_the_sysctl_is_set_now_and_at_boot(host):
    assert host.sysctl("net.ipv4.tcp_keepalive_time") == 321
    assert host.file("/etc/sysctl.d/99-zz-accel-nodes.conf").contains("^net.ipv4.tcp_keepalive_time = 321$")


def test_automatic_updates_are_off(host):
    assert host.check_output("apt-config shell ON APT::Periodic::Unattended-Upgrade") == "ON='0'"
