"""Which volumes hold the system, which interfaces may be renamed, and how apt's suites change. All is made up."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._os_upgrade import interfaces, reader, volumes
from ansible_collections.accel.nodes.plugins.module_utils._packages.apt_sources import with_suite

GIB = 1 << 30
LVS = f"""\
  vg|root|-wi-ao----|{20 * GIB}|{9 * GIB}|254|0
  vg|var|owi-aos---|{50 * GIB}|{9 * GIB}|254|1
  vg|var-accel-nodes|swi-a-s---|{GIB}|{9 * GIB}|254|4
  vg|thin|Vwi-aotz--|{GIB}|{9 * GIB}|254|5
"""
ROOT, VAR, THIN, PARTITION = (254, 0), (254, 1), (254, 5), (8, 1)


def layout(monkeypatch, mounts, present=()):
    def device_of(path):
        return mounts[max((top for top in mounts if path.startswith(top)), key=len)]

    monkeypatch.setattr(volumes, "which", bool)
    monkeypatch.setattr(volumes, "check", lambda _: LVS)
    monkeypatch.setattr(volumes, "device_of", device_of)
    monkeypatch.setattr(volumes.os.path, "isdir", bool)
    monkeypatch.setattr(volumes.os.path, "exists", lambda path: "etcd" not in path or path in present)
    return volumes.layout()


def test_the_journals_volume_returns_last_and_an_old_snapshots_room_is_free(monkeypatch):
    found = layout(monkeypatch, {"/": ROOT, "/var": VAR, "/boot": PARTITION})
    assert [(each["name"], each["free"]) for each in found["volumes"]] == [("vg/root", 10 * GIB), ("vg/var", 10 * GIB)]
    assert (volumes.has_snapshots(["vg/var"]), volumes.has_snapshots(["vg/root", "vg/var"])) == (True, False)


@pytest.mark.parametrize(
    ("mounts", "present", "words"),
    [
        ({"/": PARTITION}, (), "/ is not directly on an LVM volume"),
        ({"/": ROOT, "/boot": PARTITION, "/opt": (8, 2)}, (), "/opt is not directly"),
        ({"/": THIN, "/boot": PARTITION}, (), "thin"),
        ({"/": ROOT}, (), "/boot is no file system of its own"),
        ({"/": ROOT, "/boot": PARTITION}, ("/var/lib/etcd/member",), "etcd does not survive"),
    ],
)
def test_a_system_that_would_not_return_whole_has_no_way_back(monkeypatch, mounts, present, words):
    found = layout(monkeypatch, mounts, present)
    assert (found["volumes"], words in found["obstacle"]) == ([], True)


def add_interface(top, name, driver="mlx5_core", sun=None, flags="0x1003"):
    device = top / "bridge" / name
    (top / "net" / name).mkdir(parents=True)
    (device / "firmware_node").mkdir(parents=True)
    (top / "net" / name / "device").symlink_to(device)
    (top / "net" / name / "flags").write_text(flags)
    (device / "driver").symlink_to(top / driver)
    if sun:
        (device / "firmware_node/sun").write_text(sun)


def udevadm(argv):
    name = argv[-1].rpartition("/")[2]
    if argv[1] == "info":
        return f"ID_NET_LINK_FILE=/{'etc/systemd/network/10-own' if name == 'eno9' else 'lib/99-default'}.link\n"
    return f"ID_NET_NAME_PATH={name}\n" + "ID_NET_NAME_SLOT=ens4\n" * (name == "enp3s0")


def test_only_an_interface_that_is_up_and_named_by_the_default_policy_is_at_risk(tmp_path, monkeypatch):
    monkeypatch.setattr(interfaces, "check", udevadm)
    for name in ("eno1", "eno2np1", "eno9", "eth0"):
        add_interface(tmp_path, name, "i40e")
    add_interface(tmp_path, "eno3", "i40e", flags="0x1002")
    add_interface(tmp_path, "enp2s0", sun="0")
    interfaces.require_same_names(tmp_path / "net")
    add_interface(tmp_path, "enp3s0", sun="4")
    assert [each.split()[0] for each in interfaces.at_risk(tmp_path / "net")] == ["eno1", "enp3s0"]
    with pytest.raises(Refusal, match="would rename enp3s0 to ens4"):
        interfaces.require_same_names(tmp_path / "net")


@pytest.mark.parametrize(
    "text",
    [
        "deb http://mirror.invalid/bookworm {} main\n# deb http://mirror.invalid bookworm main\n",
        "  deb-src [arch=amd64 signed-by=/k/bookworm.gpg]\thttp://mirror.invalid\t{}-security main\r\n",
        "deb http://mirror.invalid {}/\ndeb http://mirror.invalid bookwormish main",
        "Types: deb\nURIs: http://m.invalid/bookworm\nsuites:{0} {0}-updates\n {0}-backports\nSigned-By: /bookworm",
    ],
)
def test_only_the_suites_of_a_source_change(text):
    assert with_suite(text.format("bookworm"), "bookworm", "trixie") == text.format("trixie")


@pytest.mark.parametrize(
    ("disks", "none_on_purpose", "obstacle"),
    [
        (" /dev/null, /dev/zero", "false", None),
        (" /dev/null, /dev/disk/by-id/ata-REPLACED", "false", "/dev/disk/by-id/ata-REPLACED does not exist"),
        ("", "false", "none is chosen"),
        ("", "true", None),
    ],
)
def test_grub_pc_has_to_know_its_disks(disks, none_on_purpose, obstacle):
    answers = f"* grub-pc/install_devices:{disks}\n  grub-pc/install_devices_empty: {none_on_purpose}\n"
    assert reader.grub_disks_obstacle(answers) == obstacle
