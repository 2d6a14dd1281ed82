import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal

from tests.unit.observations import settings


@pytest.mark.parametrize("name", ["kernel_version", "rocm_version", "rocm_driver_version"])
@pytest.mark.parametrize("value", [6.10, 7])
def test_a_version_that_yaml_read_as_a_number_is_refused(name, value):
    with pytest.raises(Refusal, match=f"^{name} was read as the number"):
        settings(**{name: value})


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("kernel_version", " 6.10 ", "6.10"),
        ("kernel_version", "6.12.48+deb13-amd64", "6.12.48+deb13-amd64"),
        ("rocm_version", "", None),
        ("accel_allow_drain", "false", False),
        ("accel_allow_drain", "yes", True),
        ("accel_device_count", "8", 8),
        ("accel_max_unavailable", 3, "3"),
        ("accel_max_unavailable", "100%", "100%"),
        ("kernel_args", "iommu=pt  pci=realloc=off iommu=pt", ["iommu=pt", "pci=realloc=off", "iommu=pt"]),
        ("kernel_args", "[iommu=pt, quiet]", ["iommu=pt", "quiet"]),
        ("kernel_sysctls", "{kernel.numa_balancing: 0}", {"kernel.numa_balancing": "0"}),
        ("device_access_members", "ann,bob", ["ann", "bob"]),
        ("node_labels_taints", "amd.com/gpu:NoSchedule", ["amd.com/gpu:NoSchedule"]),
        ("device_plugins_priority_class", "", ""),
        ("rocm_key_fingerprints", ["ab12 " * 10], ["AB12" * 10]),
        ("accel_verify_image", "mirror:5000/busybox:1.37", "mirror:5000/busybox:1.37"),
    ],
)
def test_command_line_text_gets_its_type(name, text, value):
    assert getattr(settings(**{"kernel_version": "6.8", name: text}), name) == value


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("kernel_args", [arg]) for arg in ("a=$(id)", "a=`id`", 'a="b"', "a|b", "a\\b", "root=/dev/sdb", "console")),
        ("kernel_args", ["accel_nodes.trial=abc"]),
        ("kernel_args", [True]),
        ("kernel_version", "6.8.0;id"),
        *(("device_access_render_group", group) for group in ('g", RUN+="/x', "g\nRUN", "root", "video")),
        ("device_access_members", ["--delete"]),
        ("device_access_render_gid", 0),
        ("kernel_sysctls", {"vm.swappiness": "1\nkernel.sysrq = 1"}),
        ("kernel_sysctls", {"../../etc/passwd": "1"}),
        ("kernel_sysctls", {"vm.swappiness": True}),
        ("kernel_sysctls", "{unclosed"),
        ("node_labels_extra", {"accel.nodes/verified": "true"}),
        *(("node_labels_extra", {"team": value}) for value in ("a b", "x" * 64, "é", "a-", True, 1.10)),
        ("node_labels_taints", ["key=value"]),
        ("node_labels_taints", ["accel.nodes/unverified:NoSchedule"]),
        *(("accel_max_unavailable", value) for value in (0, "0%", "101%", -1, 0.5, True)),
        *(("accel_verify_image", image) for image in ("busybox", "busybox:latest", "mirror:5000/busybox")),
        ("accel_drain_timeout", 0),
        ("accel_os_updates", "some"),
        ("accel_verify_waive", ["count"]),
        ("rocm_packages", ["rocminfo=1.0"]),
        ("rocm_repo_url", "https://mirror.example/a\nTrusted: yes"),
        ("container_runtime_handlers", {"crun": "bin/crun"}),
    ],
)
def test_bad_text_is_refused_by_the_variables_name(name, value):
    with pytest.raises(Refusal, match=name):
        settings(**{"kernel_version": "6.8", "rocm_version": "6.4.3", name: value})


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"kernel_args": ["quiet"]}, "without kernel_version"),
        ({"rocm_packages": ["amd-smi-lib"]}, "without rocm_version"),
        ({"device_access_render_gid": 900, "device_access_video_gid": 900}, "are both 900"),
        ({"device_plugins_priority": 5}, "a class of your own"),
    ],
)
def test_values_that_contradict_each_other_are_refused(variables, message):
    with pytest.raises(Refusal, match=message):
        settings(**variables)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rocm_repo_url", "https://ann:hunter2@mirror.example"),
        ("accel_proxy", "socks5://ann:hunter2@proxy.example"),
        pytest.param(
            "accel_proxy",
            "ann:hunter2@proxy.example:3128",
        ),
    ],
)
def test_a_refusal_does_not_repeat_a_password(name, value):
    with pytest.raises(Refusal) as caught:
        settings(**{name: value})
    assert "hunter2" not in str(caught.value)


def test_variables_of_other_installers_are_not_read():
    assert settings(node_labels={"a": "b"}, node_taints=["a:NoSchedule"], containerd_version=1.7) == settings()
