import dataclasses
import datetime
import re

import pytest
import yaml
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd import state
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd.vendor import Amd

from tests.unit import compatibility_page
from tests.unit.amd_catalogue import load
from tests.unit.observations import settings

MANUAL = compatibility_page.PAGE.read_text()
COMMON = ("pci=realloc=off", "pci=bfsort", "iommu=pt")


def test_shipped_data_is_parsed_once():
    assert load() is load({})


def test_every_shipped_row_has_a_source_and_a_date():
    for table in dataclasses.fields(load()):
        for row in getattr(load(), table.name):
            assert datetime.date.fromisoformat(row.date), row
            assert " " in row.source or row.source.startswith("https://"), row


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("MI100", ("gfx908", 90008, 16.0, 16)),
        ("MI210", ("gfx90a", 90010, 16.0, 16)),
        ("MI250", ("gfx90a", 90010, 16.0, 16)),
        ("MI250X", ("gfx90a", 90010, 16.0, 16)),
        ("MI300A", ("gfx942", 90402, 32.0, 16)),
        ("MI300X", ("gfx942", 90402, 32.0, 16)),
        ("MI308X", ("gfx942", 90402, 32.0, 16)),
        ("MI325X", ("gfx942", 90402, 32.0, 16)),
        ("MI350X", ("gfx950", 90500, 32.0, 16)),
        ("MI355X", ("gfx950", 90500, 32.0, 16)),
    ],
)
def test_models(name, facts):
    model = load().model(name)
    assert (model.gfx, model.gfx_target_version, model.link_speed, model.link_width) == facts


@pytest.mark.parametrize(
    ("name", "cpu", "architecture", "arguments"),
    [
        ("MI210", "amd", "x86_64", COMMON),
        ("MI210", "", "x86_64", COMMON),
        ("MI300X", "intel", "x86_64", (*COMMON, "intel_iommu=on")),
        ("MI355X", "amd", "x86_64", (*COMMON, "numa_balancing=disable")),
        ("MI300A", "amd", "x86_64", ("pci=realloc=off", "transparent_hugepage=always", "numa_balancing=disable")),
        ("MI210", "", "aarch64", ()),
    ],
)
def test_kernel_arguments(name, cpu, architecture, arguments):
    assert load().model(name).kernel_args_for(cpu, architecture) == arguments


def test_unknown_hardware_has_no_model():
    assert load().model("unknown") is None
    device = {"vendor": "acme", "model": "MI210", "pci_id": "1002:740f", "pci_address": "0000:11:00.0"}
    assert state.models(settings(), {"accelerators": [device]}) == {}


def test_images_are_pinned():
    assert load().image("amd_device_plugin") == "docker.io/rocm/k8s-device-plugin:1.31.0.11"
    assert load().image("amd_labeller") == "docker.io/rocm/k8s-device-plugin:labeller-1.31.0.9"


def test_a_model_is_added_by_pci_id():
    row = {"name": "W1", "pci_ids": "1002:7ABC", "gfx": "gfx1100", "link_speed": 16, "link_width": 8}
    rows = {"amd": {"models": [row]}}
    model = load(rows).model(Amd().reader_arguments(settings(accel_catalogue=rows))["models"]["names"]["1002:7abc"])
    assert (model.name, model.gfx_target_version, model.source) == ("W1", 110000, "accel_catalogue.amd.models[0]")


def test_a_row_amends_the_shipped_one_without_touching_the_cache():
    model = load({"amd": {"models": [{"name": "MI210", "link_width": 8, "kernel_args": []}]}}).model("MI210")
    assert (model.gfx, model.link_width, model.kernel_args) == ("gfx90a", 8, ())
    assert load().model("MI210").link_width == 16


def test_a_new_release_is_published_where_its_predecessor_is():
    rows = [{"version": "10.2.0", "driver": "31.70.0"}, {"version": "6.3.4", "driver": "6.3.4"}]
    amd = load({"amd": {"releases": rows}})
    assert (amd.release("10.2.0").repository, amd.release("6.3.4").repository) == ("sdk-stable", "rocm")


def test_moving_a_release_to_another_repository_leaves_its_successors_where_they_are():
    amd = load({"amd": {"releases": [{"version": "6.4.0", "repository": "sdk-stable"}]}})
    assert (amd.release("6.4.0").repository, amd.release("6.4.1").repository) == ("sdk-stable", "rocm")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[amd]", "accel_catalogue is ['amd']"),
        ("AMD: {}", "accel_catalogue has the unknown key 'AMD'"),
        ("amd:", "accel_catalogue.amd is None"),
        ("amd: {release: []}", "Rename it to releases"),
        ("amd: {sources: []}", "accel_catalogue.amd.sources is []"),
        ("amd: {releases: {version: 7.3.0}}", "Expected a list of rows"),
        ("amd: {releases: [7.3.0]}", "accel_catalogue.amd.releases[0] is '7.3.0'"),
        ("amd: {releases: [{version: 7.10, driver: 30.40.0}]}", "releases[0].version was read as the number 7.1,"),
        ("amd: {releases: [{version: '7.3', driver: 30.40.0}]}", "Expected a full version such as 6.4.0"),
        ("amd: {releases: [{version: 7.3.0}]}", "releases[0] lacks driver"),
        ("amd: {releases: [{version: 7.2.4, repository: mine}]}", "'mine', which is not among its repositories"),
        ("amd: {support: [{colour: blue}]}", "Expected green, yellow or red"),
        ("amd: {support: [{color: red}]}", "Rename it to colour"),
        ("amd: {support: [{colour: red, kernels: [6.10]}]}", "support[0].kernels was read as the number 6.1,"),
        ("amd: {support: [{colour: red, releases: 6.4.x}]}", "support[0].releases is '6.4.x'"),
        ("amd: {support: [{colour: red, releases: 6.4..6.2}]}", "which covers nothing"),
        ("amd: {support: [{colour: green, models: []}]}", "support[0].models is an empty list"),
        ("amd: {support: [{colour: red, models: mi210}]}", "'mi210', which is not among its models"),
        ("amd: {support: [{colour: red, os: ubuntu 22.4}]}", "'ubuntu 22.4', which is not among its platforms"),
        ("amd: {models: [{name: MI210, link_width: x16}]}", "Expected a positive whole number"),
        ("amd: {models: [{name: MI210, kernel_args: ['a=$(b)']}]}", "Expected one kernel argument"),
        ("amd: {repositories: [{name: rocm, path: '{release}'}]}", "repositories[0].path is '{release}'"),
    ],
)
def test_bad_rows_are_refused(text, message):
    with pytest.raises(Refusal, match=re.escape(message)):
        load(yaml.safe_load(text))


def test_the_manuals_example_loads():
    example = yaml.safe_load(re.search(r"```yaml\n(accel_catalogue:.*?)```", MANUAL, re.S)[1])
    assert [rule.colour for rule in load(example["accel_catalogue"]).overrides] == ["green", "red"]


def test_the_manuals_tables_are_those_of_the_catalogue():
    assert compatibility_page.filled(MANUAL) == MANUAL, f"Run {compatibility_page.COMMAND}"
