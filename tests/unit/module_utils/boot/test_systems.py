"""Ubuntu's cloud menus, merged module packages, dracut and systems newer than the collection. Input is synthetic."""

import subprocess
from pathlib import Path

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._boot import grub_debian, initramfs, trial
from ansible_collections.accel.nodes.plugins.module_utils._boot.grub_config import entries
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._system import platform
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import forward, packages

from tests.unit.observations import NEW, OLD, bare, converged, situation

# In the form that Ubuntu's 10_linux gives an entry under GRUB_FORCE_PARTUUID.
(CLOUD,) = entries(f"""\
menuentry 'Ubuntu' --id 'gnulinux-{OLD}-advanced-u' {{
	if [ x$grub_platform = xxen ]; then insmod xzio; fi
	if [ "${{initrdfail}}" = 1 ]; then
		echo	'second attempt'
		linux	/vmlinuz-{OLD} root=PARTUUID=p ro
		initrd	/microcode.cpio /initrd.img-{OLD}
	else
		echo	'first attempt'
		linux	/vmlinuz-{OLD} root=PARTUUID=p ro panic=-1
	fi
	initrdfail
}}
""")


def commands(entry, initrdfail=""):
    """What an entry does. This much of GRUB's language is also the shell's."""
    stubs = "".join(f'{name}() {{ echo {name} "$@"; }}\n' for name in ("linux", "initrd", "initrdfail"))
    script = f"initrdfail={initrdfail}\n{stubs}{entry.body}"
    lines = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True).stdout.splitlines()
    return [line for line in lines if "attempt" not in line]


@pytest.fixture
def grub(tmp_path, monkeypatch):
    """Its `owned()` are the entries that it has written, and `calls` the commands that it has run."""
    found = grub_debian.Debian()
    found.calls, found.environment_file = [], tmp_path / "grubenv"
    found.owned = lambda: entries((tmp_path / "49").read_text())
    found.edit_environment = lambda *words: found.calls.append(list(words))
    monkeypatch.setattr(grub_debian, "_ENTRIES", tmp_path / "49")
    monkeypatch.setattr(grub_debian, "DROP_IN", tmp_path / "drop-in")
    monkeypatch.setattr(grub_debian, "check", lambda argv, **_: found.calls.append(argv))
    return found


@pytest.mark.parametrize("initrdfail", ["", "1", "2"])
def test_a_trial_on_a_cloud_image_gets_its_initramfs_and_is_not_repeated(grub, initrdfail):
    grub.add_trial(CLOUD, trial.trial_args(CLOUD.args, [], [], "abc"))
    assert commands(*grub.owned(), initrdfail) == [
        f"linux /vmlinuz-{OLD} root=PARTUUID=p ro panic=10 accel_nodes.trial=abc",
        f"initrd /microcode.cpio /initrd.img-{OLD}",
    ]


def test_the_fallback_of_a_node_that_needed_its_initramfs_loads_it_at_once(grub):
    grub.add_fallback(CLOUD, ["root=PARTUUID=p", "ro"], Path(f"initrd.img-{OLD}"), [])
    assert commands(*grub.owned())[1:] == ["initrd /microcode.cpio /accel-nodes-fallback.img"]


def test_the_fallback_of_a_node_that_booted_without_one_does_so_again(grub):
    grub.add_fallback(CLOUD, ["root=PARTUUID=p", "ro", "panic=-1"], Path(f"initrd.img-{OLD}"), [])
    assert commands(*grub.owned()) == [f"linux /vmlinuz-{OLD} root=PARTUUID=p ro panic=-1", "initrdfail"]
    assert "initrd /microcode.cpio /accel-nodes-fallback.img" in commands(*grub.owned(), "1")


def test_a_failure_that_grub_still_remembers_does_not_displace_the_trial(grub):
    """With initrdfail=1, Ubuntu's 00_header overwrites next_entry."""
    grub.environment_file.write_text("initrdfail=1\n")
    grub.boot_once("trial")
    assert grub.calls == [["unset", "initrdfail", "prev_entry"], ["grub-reboot", "trial"]]


def extra_is_optional(observed, **variables):
    wants = packages.request(situation(observed, **variables))["wants"]
    return next(want["optional"] for want in wants if want["name"].startswith("linux-modules-extra-"))


@pytest.mark.parametrize(
    ("running", "has_extra", "target", "optional"),
    [
        (OLD, True, NEW, False),
        (OLD, False, NEW, False),
        (OLD, True, "7.0.0-28-generic", True),
        ("6.8.0-1030-aws", True, "6.8.0-1031-aws", False),
        ("6.8.0-1030-nvidia-64k", True, "6.8.0-1044-nvidia-64k", True),
        ("5.15.0-1080-kvm", False, "5.15.0-1081-kvm", True),
    ],
)
def test_extra_modules_are_required_only_of_a_kernel_that_must_have_them(running, has_extra, target, optional):
    observed = bare(kernel=running, packages__versions={f"linux-modules-extra-{running}": "1"} if has_extra else {})
    assert extra_is_optional(observed, kernel_version=target, rocm_version=None) is optional


def test_a_kernel_without_extra_modules_converges():
    kernel = "7.0.0-28-generic"
    observed = bare(kernel=kernel, packages__versions={f"linux-{part}-{kernel}": "1" for part in ("image", "headers")})
    assert packages.moving(situation(observed, kernel_version=kernel, rocm_version=None)) == []


@pytest.fixture
def debian_with(monkeypatch):
    def install(*programs):
        monkeypatch.setattr(platform, "is_rpm", lambda: False)
        monkeypatch.setattr(initramfs, "which", lambda name: name in programs and name)

    return install


@pytest.mark.parametrize(
    ("programs", "builder", "lister"),
    [
        (("update-initramfs", "lsinitramfs"), "update-initramfs", "lsinitramfs"),
        (("update-initramfs", "lsinitramfs", "dracut", "lsinitrd"), "update-initramfs", "lsinitramfs"),
        (("update-initramfs", "dracut", "lsinitrd"), "update-initramfs", "lsinitrd"),  # Ubuntu 26.04
        (("dracut", "lsinitrd"), "dracut", "lsinitrd"),
    ],
)
def test_the_initramfs_is_built_and_read_with_what_the_node_has(debian_with, monkeypatch, programs, builder, lister):
    debian_with(*programs)
    calls = []
    monkeypatch.setattr(Path, "exists", lambda path: path.name == f"vmlinuz-{NEW}")
    monkeypatch.setattr(initramfs, "check", lambda argv, **_: calls.append(argv) or "")
    initramfs.require_root_drivers(kernel=NEW)
    assert calls == [[lister, f"/boot/initrd.img-{NEW}"]]
    assert initramfs.build(NEW)[0] == builder
    assert initramfs.missing_tools() == []


def test_missing_initramfs_tools_are_refused_before_the_drain(debian_with):
    debian_with("update-initramfs")
    observed = converged(boot__missing_tools=initramfs.missing_tools())
    assert forward.plan(situation(observed)).changes == ()
    with pytest.raises(Refusal, match="lacks lsinitramfs"):
        forward.plan(situation(observed, kernel_version=NEW))


def rpm_node(name, version):
    system = {"distribution": name, "version": version, "codename": "", "architecture": "x86_64"}
    return bare(platform=system, accelerators=[], modules={}, packages__holds_need=[])


@pytest.mark.parametrize(
    ("name", "version"), [("rocky", "11.0"), ("rhel", "12"), ("openEuler", "26.03"), ("kylin", "V11")]
)
def test_a_newer_system_needs_only_consent(monkeypatch, name, version):
    monkeypatch.setattr(platform, "which", str)
    observed, nothing = rpm_node(name, version), {"kernel_version": None, "rocm_version": None}
    assert platform.unsupported(observed["platform"]) is None
    with pytest.raises(Refusal, match=rf"{name} {version} is newer.*accel_allow_untested=true"):
        forward.plan(situation(observed, **nothing))
    found = forward.plan(situation(observed, **nothing, accel_allow_untested=True))
    assert any(f"{name} {version} is newer" in note for note in found.notes)


@pytest.mark.parametrize(
    ("name", "version"), [("rocky", "9.9"), ("rhel", "10.3"), ("ubuntu", "26.04"), ("debian", "14")]
)
def test_a_system_that_works_as_the_known_ones_do_is_left_to_the_vendors_catalogues(monkeypatch, name, version):
    monkeypatch.setattr(platform, "which", str)
    observed = rpm_node(name, version)
    assert platform.unsupported(observed["platform"]) is None
    assert forward.plan(situation(observed, kernel_version=None, rocm_version=None)).notes == ()
