"""A value that YAML reads as something else than was typed is refused."""

from types import SimpleNamespace

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.action import StepAction

LOGIN = {"device_plugins_pull_registry": "registry.example.com", "device_plugins_pull_username": "robot"}


@pytest.fixture
def load(tmp_path):
    def from_a_file(text):
        (tmp_path / "all.yml").write_text(text)
        loader = DataLoader()
        variables = loader.load_from_file(str(tmp_path / "all.yml"))
        action = SimpleNamespace(_variables=variables, _loader=loader, _templar=Templar(loader, variables))
        return settings.load(StepAction.read_variables(action))

    return from_a_file


@pytest.mark.parametrize(
    ("text", "typed", "read"),
    [
        ("node_labels_extra: {rack: 010}", "010", 8),
        ("node_labels_extra:\n  row: 1\n  rack: 1_0  # the tenth", "1_0", 10),
        ("node_labels_extra: {rack: 01}", "01", 1),
        ("node_labels_extra: {010: rack}", "010", 8),
        ("node_labels_extra: {rack: 0x1F}", "0x1F", 31),
        ("\ufeffaccel_max_unavailable: 010\r\n", "010", 8),
        ("device_access_render_gid: 0110", "0110", 72),
        ("kernel_sysctls: {vm.swappiness: 010}", "010", 8),
        ("accel_pool: 01", "01", 1),
        ("accel_drain_timeout: 15:00", "15:00", 900),
        ("device_access_members: [ann, 007]", "007", 7),
        ("node_labels_extra: '{rack: 010}'", "010", 8),  # as -e gives it
    ],
)
def test_a_number_with_two_readings_is_refused_with_both(load, text, typed, read):
    with pytest.raises(Refusal, match=f"has {typed}\\b.*which YAML reads as the number {read}\\."):
        load(text)


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        ("node_labels_extra: {rack: 8, row: '010'}  # was 010", "node_labels_extra", {"rack": "8", "row": "010"}),
        (
            "kernel_sysctls: {vm.a: 1_048_576, vm.b: 0, vm.c: 0x10}",
            "kernel_sysctls",
            {"vm.a": "1048576", "vm.b": "0", "vm.c": "16"},
        ),
        ("accel_drain_timeout: 3_600", "accel_drain_timeout", 3600),
        ("accel_device_count: 04", "accel_device_count", 4),
        ("accel_drain_wait_timeout: 0", "accel_drain_wait_timeout", 0),
        ("accel_pool: 10", "accel_pool", "10"),
        ("node_labels_extra: {10: a, 'no': b}", "node_labels_extra", {"10": "a", "no": "b"}),
        ("device_plugins_hami_values: {on: 1}", "device_plugins_hami_values", {"true": 1}),
        ("device_plugins_hami_values: {mode: 0644}", "device_plugins_hami_values", {"mode": 420}),
    ],
)
def test_a_number_with_one_reading_is_taken(load, text, name, value):
    assert getattr(load(text), name) == value


@pytest.mark.parametrize("text", ["accel_kube_context: 1.10", "accel_pool: no", "device_access_members: [ann, no]"])
def test_text_that_became_a_fraction_or_a_truth_value_is_refused(load, text):
    with pytest.raises(Refusal, match=f"^{text.partition(':')[0]} holds .*in quotes"):
        load(text)


@pytest.mark.parametrize("key", ["no", "1.10", "null"])
def test_a_key_that_is_no_longer_text_is_refused(load, key):
    with pytest.raises(Refusal, match=r"^node_labels_extra has the key .*in quotes"):
        load(f"node_labels_extra: {{{key}: rack}}")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("accel_proxy", ["robot:Sesame9@proxy.example"]),
        ("rocm_key_url", {"mirror.example/key?s=Sesame9": None}),
        ("device_plugins_hami_values", "{dockerconfigjson: Sesame9, more: [}"),
    ],
)
def test_a_refused_list_or_mapping_is_not_shown(name, value):
    with pytest.raises(Refusal, match=f"^{name} ") as caught:
        settings.load({name: value})
    assert "Sesame9" not in str(caught.value)


@pytest.mark.parametrize("password", [5349, 1.5, True, ["Sesame9"], {"Sesame9": None}])
def test_a_password_must_be_text_and_is_not_shown(password):
    with pytest.raises(Refusal, match=r"^device_plugins_pull_password .*in quotes") as caught:
        settings.load(LOGIN | {"device_plugins_pull_password": password})
    assert not any(part in str(caught.value) for part in ("5349", "1.5", "True", "Sesame9"))


@pytest.mark.parametrize("name", ["rocm_repo_url", "nvidia_key_url", "mofed_tarball_url", "device_plugins_hami_chart"])
@pytest.mark.parametrize(
    "url",
    [
        "https://mirror.example/rocm?token=Sesame9",
        "https://mirror.example/key?X-Amz-Signature=Sesame9&X-Amz-Expires=60",
        "https://mirror.example/key?who=a:b@Sesame9",
        "mirror.example/key?s=Sesame9",
        "/srv/key?Sesame9",
        "https://mirror.example/a key?s=Sesame9",
        "https://robot:Sesame9@mirror.example/",
        "https://robot:Sesame9?x@mirror.example/",
    ],
)
def test_a_refused_address_is_shown_without_its_query_and_password(name, url):
    with pytest.raises(Refusal, match=f"^{name} holds") as caught:
        settings.load({name: url})
    assert "Sesame9" not in str(caught.value)
