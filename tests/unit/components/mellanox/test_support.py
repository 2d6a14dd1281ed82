"""Releases and systems that the catalogue does not have, and releases whose support has ended."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox.audit import MellanoxAudit

from tests.unit.components.mellanox.test_stack import SHA, resolve
from tests.unit.observations import settings
from tests.unit.rdma_nodes import node, planned

UNTESTED = {"accel_allow_untested": True}
FUTURE = {"doca-ofed": "4.1.0-012000"}
ENDED = "5.8-4.1.5.0"


def having(packages):
    observed = node()
    observed["packages"]["versions"] |= packages
    return observed


@pytest.mark.parametrize(
    ("version", "system", "place"),
    [
        ("4.1.0", "ubuntu 24.04 x86_64", "/4.1.0/ubuntu24.04/x86_64"),
        ("3.5.0", "ubuntu 28.04 aarch64", "/3.5.0/ubuntu28.04/arm64-sbsa"),
        ("3.2.3", "ubuntu 26.04 x86_64", "/3.2.3/ubuntu26.04/x86_64"),
        ("3.5.0", "debian 14 x86_64", "/3.5.0/debian14/x86_64"),
        ("3.5.0", "rocky 11.0 x86_64", "/3.5.0/rhel11/x86_64"),
        ("24.10-4.1.4.0", "ubuntu 26.04 x86_64", "-24.10-4.1.4.0-ubuntu26.04-x86_64.tgz"),
        ("27.10-1.0.0.0", "ubuntu 24.04 x86_64", "-27.10-1.0.0.0-ubuntu24.04-x86_64.tgz"),
    ],
)
def test_what_is_newer_than_the_catalogue_needs_only_consent(version, system, place):
    with pytest.raises(Refusal, match="accel_allow_untested"):
        resolve(version, system)
    found = resolve(version, system, **UNTESTED)
    assert (found.detail.source if found.detail else found.drivers[0].repositories[0].url).endswith(place)
    assert any(note.startswith("untested") for note in found.notes)


@pytest.mark.parametrize(
    ("version", "system", "place"),
    [
        ("3.2.9", "ubuntu 22.04 x86_64", "/3.2.9/ubuntu22.04/x86_64"),
        ("3.5.0", "ubuntu 26.04 aarch64", "/3.5.0/ubuntu26.04/arm64-sbsa"),
        ("3.2.2", "debian 13 x86_64", "/3.2.2/debian13/x86_64"),
    ],
)
def test_what_it_has_needs_none(version, system, place):
    assert resolve(version, system).drivers[0].repositories[0].url.endswith(place)


def test_a_release_that_the_node_has_already_needs_none():
    assert any(note.startswith("untested") for note in planned(having(FUTURE), mofed_version="4.1.0").notes)


def test_a_row_in_the_inventory_makes_a_release_or_a_system_known():
    platform = {"stack": "doca", "os": "openeuler 22.03", "directory": "openeuler22.03sp3"}
    rows = {"mellanox": {"releases": [{"stack": "doca", "releases": "4.1"}], "platforms": [platform]}}
    found = resolve("4.1.0", "openEuler 22.03 aarch64", accel_catalogue=rows)
    assert found.drivers[0].repositories[0].url.endswith("/4.1.0/openeuler22.03sp3/aarch64")
    assert not any("untested" in note for note in found.notes)


def test_another_vendors_system_is_not_guessed_to_be_a_newer_rhel():
    with pytest.raises(Refusal, match=r"mellanox\.platforms"):
        resolve("3.5.0", "openEuler 22.03 aarch64", **UNTESTED)


def test_a_release_whose_support_has_ended_is_planned_with_a_note():
    notes = planned(node(), mofed_version=ENDED, mofed_tarball_sha256=SHA).notes
    assert sum("support" in note and "ended" in note for note in notes) == 1


@pytest.mark.parametrize(
    ("packages", "colour", "words"),
    [
        ({"doca-ofed": "3.2.1-044000"}, "green", "DOCA 3.2.1"),
        (FUTURE, "yellow", "no DOCA 4.1.0"),
        ({"mlnx-ofed-basic": ENDED}, "yellow", "ended"),
        ({"mlnx-ofed-kernel-dkms": "23.10.OFED.23.10.3.2.1.1-1"}, "yellow", "ended"),  # by mlnxofedinstall
    ],
)
def test_the_audit_rates_the_installed_release(packages, colour, words):
    rating = MellanoxAudit().rating(settings(), having(packages))
    assert rating.colour == colour
    assert words in rating.reason


@pytest.mark.parametrize("packages", [{}, {"mlnx-ofed-kernel-dkms": "25.10.OFED.25.10.1.7.1.1-1"}])
def test_the_audit_rates_no_stack_that_does_not_name_its_release(packages):
    assert MellanoxAudit().rating(settings(), having(packages)) is None
