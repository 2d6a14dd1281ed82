import tomlkit


def test_containerd_runs_with_cri(host):
    assert host.service("containerd").is_running
    plugins = [line.split() for line in host.check_output("ctr plugins ls").splitlines()]
    assert [row[-1] for row in plugins if row[1] == "cri"] == ["ok"]


def test_containerd_reads_the_handler_and_keeps_its_default(host):
    config = tomlkit.parse(host.check_output("containerd config dump"))
    settings = config["plugins"]["io.containerd.grpc.v1.cri"]["containerd"]
    assert settings["runtimes"]["second"]["options"]["BinaryName"] == "/usr/local/bin/second-runc"
    assert settings["default_runtime_name"] == "runc"
    assert "runc" in settings["runtimes"]


def test_the_running_daemon_has_the_handler(host):
    invocation = host.check_output("systemctl show --value --property=InvocationID containerd")
    assert "/usr/local/bin/second-runc" in host.check_output("journalctl -a _SYSTEMD_INVOCATION_ID=%s", invocation)
