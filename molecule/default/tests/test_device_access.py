def test_the_group_has_its_gid_and_member(host):
    assert host.group("gpu-users").gid == 4242
    assert {"gpu-users", "video"} <= set(host.user("trainer").groups)


def test_the_devices_belong_to_the_groups(host):
    paths = host.check_output("ls -d /dev/kfd /dev/dri/renderD* /dev/dri/card*").split()
    assert sum("renderD" in path for path in paths) == 2
    for path in paths:
        device = host.file(path)
        assert (device.group, device.mode) == ("video" if "/card" in path else "gpu-users", 0o660), path


def test_only_members_can_open_the_device(host):
    assert host.run("runuser -u trainer -- sh -c ': <>/dev/kfd'").succeeded
    assert "Permission denied" in host.run("runuser -u nobody -- sh -c ': <>/dev/kfd'").stderr


def test_the_gids_are_published(host, node):
    assert node["metadata"]["annotations"]["accel.nodes/supplemental-groups"] == f"{host.group('video').gid},4242"
