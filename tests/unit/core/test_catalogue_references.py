"""A row of the inventory that can never match is refused, and one about a coming release is not."""

import re

import pytest
import yaml
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components import registry
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.scheduler import Kubernetes


def validate(text):
    chosen = settings.load({"accel_catalogue": yaml.safe_load(text)})
    registry.validate(chosen)
    Kubernetes().validate(chosen)


def red(condition):
    return f"amd: {{support: [{{colour: red, {condition}}}]}}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (red("releases: 6.4.1-6.4.4"), "support[0].releases is '6.4.1-6.4.4', which covers no known"),
        (red("releases: 6.4.3-128"), "'6.4.3-128'"),
        (red("releases: 6.4.4-129"), "'6.4.4-129'"),
        (red("releases: '6.43'"), "'6.43'"),
        (red("releases: [6.4.3, 7.0-7.1]"), "'7.0-7.1'"),
        (red("releases: 6.4.3-128..7.0"), "begins at 6.4.3-128"),
        (red("releases: 6.43.."), "begins at 6.43"),
        (red("drivers: 6.12.12..30.10"), "begins at 6.12.12"),
        (red("releases: '30.10'"), "'30.10'"),
        (red("drivers: 6.12.12"), "support[0].drivers is '6.12.12'"),
        (red("drivers: 7.0.2"), "'7.0.2'"),
        (red("kernels: 6.8-6.11"), "support[0].kernels is '6.8-6.11'"),
        (red("kernels: 6.8-generic"), "'6.8-generic'"),
        (red("kernels: 6.8.0-60-6.8.0-64"), "'6.8.0-60-6.8.0-64'"),
        ("amd: {pairings: [{driver: '30.10', releases: 6.2-7.0}]}", "pairings[0].releases is '6.2-7.0'"),
        ("amd: {images: [{name: amd_plugin, reference: 'a/b:1'}]}", "images[0].name is 'amd_plugin'"),
        ("nvidia: {models: [{name: h100, branches: 580..}]}", "models[0].name is 'h100'"),
        ("nvidia: {models: [{name: H100, branches: 570-580}]}", "models[0].branches is '570-580'"),
        ("nvidia: {models: [{name: H100, branches: 12.8..}]}", "'12.8..'"),
        ("hami: {plugins: [{releases: 2.7-2.9, tag: v1}]}", "plugins[0].releases is '2.7-2.9'"),
        ("mellanox: {kernels: [{stack: doca, releases: 3.2.0-3.2.2, kernels: '6.8', builds: false}]}", "3.2.0-3.2.2"),
        ("mellanox: {kernels: [{stack: doca, releases: '24.10', kernels: '6.8', builds: false}]}", "'24.10'"),
        ("mellanox: {kernels: [{stack: doca, kernels: 6.8-6.11, builds: false}]}", "kernels[0].kernels"),
    ],
)
def test_a_row_that_cannot_match_is_refused_by_its_place(text, message):
    with pytest.raises(Refusal, match=re.escape(message)):
        validate(text)


@pytest.mark.parametrize(
    "text",
    [
        red("releases: [6.4.1..6.4.4, '6.4', '..5', 6.4.5, '10.2', '11..'], source: OPS-1"),
        red("releases: [6.5.., 6.5.0..7.1, 4.., 5.0..6.1, 8.., 6.3.9..7, 6.4..99, ..6.4.3-128], drivers: [7.., 20..]"),
        red("drivers: [30.30.0, 30.10.3, '31.70', '32']"),
        red("kernels: ['6.8', 6.8.0-60-generic, 5.14.0-427.13.1, 5.10.0-60.18.0.50, 6.12.41+deb13, 6.8.0-44..]"),
        "amd: {releases: [{version: 7.3.0, driver: 30.35.0}], support: [{colour: red, releases: '7.3'}]}",
        "nvidia: {models: [{name: H100, branches: 580.82.07..590}]}",
        "hami: {plugins: [{releases: 2.11.., tag: v1}]}",
        "mellanox: {kernels: [{stack: mlnx_ofed, releases: 24.10-4.1.4.0.., kernels: '6.8', builds: false}]}",
    ],
)
def test_a_row_about_a_known_or_a_coming_version_is_taken(text):
    extra = yaml.safe_load(text)
    validate(text)
    assert settings.load({"accel_catalogue": extra}).accel_catalogue == extra
