"""Partial versions across a synthetic fleet."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components import registry
from ansible_collections.accel.nodes.plugins.plugin_utils._components.base import Component, Resolution
from ansible_collections.accel.nodes.plugins.plugin_utils._core import kernel_release
from ansible_collections.accel.nodes.plugins.plugin_utils._plan.target import Fleet, Member

from tests.unit.observations import ALL, NEW, OLD, bare, converged, settings, situation

GA, NEWEST = "5.15.0-130-generic", "6.8.0-100-generic"


def targets(nodes, elsewhere=(), **variables):
    members = {
        str(n): Member(settings(**variables), ALL, observed, offers) for n, (observed, offers) in enumerate(nodes)
    }
    fleet = Fleet(members, elsewhere)
    return [fleet.target(host) for host in members]


@pytest.mark.parametrize(
    ("partial", "flavour", "release", "expected"),
    [
        ("6.8", "generic", NEW, True),
        ("6.8.0-60", "generic", NEW, True),
        ("6.8.0-6", "generic", NEW, False),
        ("6.1", "generic", "6.11.0-9-generic", False),
        ("6.8", "generic", "6.8.0-60-generic-64k", False),
        ("6.1", "amd64", "6.1.0-47-cloud-amd64", False),
        ("6.12.48", "amd64", "6.12.48+deb13-amd64", True),
    ],
)
def test_a_partial_kernel_matches_whole_numbers_of_one_flavour(partial, flavour, release, expected):
    assert kernel_release.matches(partial, flavour, release) is expected


@pytest.mark.parametrize(
    ("running", "offers", "elsewhere", "expected"),
    [
        pytest.param([GA, GA], [[NEW, NEWEST], [NEW, NEWEST]], [], NEWEST, id="newest"),
        pytest.param([GA, GA], [[NEW, NEWEST], [OLD, NEW]], [], NEW, id="one mirror lags"),
        pytest.param([OLD, GA], [[OLD, NEW], [OLD, NEW]], [], OLD, id="already running"),
        pytest.param([GA, GA], [[OLD, NEW], [OLD, NEW]], [{"kernel": OLD}], OLD, id="outside the limit"),
    ],
)
def test_a_partial_kernel_is_one_release_for_the_fleet(running, offers, elsewhere, expected):
    nodes = [(bare(kernel=kernel), offered) for kernel, offered in zip(running, offers, strict=True)]
    assert [target.kernel for target in targets(nodes, elsewhere, kernel_version="6.8")] == [expected] * 2


def test_a_kernel_that_some_node_cannot_get_is_refused():
    with pytest.raises(Refusal, match=r"No generic kernel 6\.8 has"):
        targets([(bare(kernel=GA), [NEW]), (bare(kernel=GA), [OLD])], kernel_version="6.8")


def test_newer_releases_do_not_move_partial_versions_and_new_nodes_follow():
    old = converged(journal__resolved={"kernel": OLD, "rocm": "6.4.1"}, packages__versions={})
    nodes = [(old, []), (bare(kernel=GA), [OLD, NEWEST])]
    found = targets(nodes, kernel_version="6.8", rocm_version="6.4.x")
    assert [target.versions for target in found] == [{"kernel": OLD, "rocm": "6.4.1", "amdgpu": "6.4.1"}] * 2


def test_unset_versions_manage_nothing():
    (target,) = targets([(converged(), [])])
    assert (target.kernel, target.versions, target.kernel_args) == (OLD, {}, ())


def test_vendor_arguments_come_before_the_users():
    target = situation(bare(cpu_vendor="intel"), kernel_vendor_args=True, kernel_args="quiet iommu=pt").target
    assert target.kernel_args == ("pci=realloc=off", "pci=bfsort", "iommu=pt", "intel_iommu=on", "quiet")


def test_someone_elses_driver_has_to_suit_the_new_kernel():
    with pytest.raises(Refusal, match=r"ROCm 6\.4\.3 .* is (red|yellow)"):
        situation(converged(), rocm_version=None, kernel_version="6.17.0-5-generic")


def test_components_that_share_a_role_all_have_their_say(monkeypatch):
    sharing = [type(name, (Component,), {"role": "shared"}) for name in ("One", "Other")]
    monkeypatch.setattr(registry, "components", lambda: [kind() for kind in sharing])
    for kind in sharing:
        monkeypatch.setattr(kind, "resolve", lambda self, *_: Resolution(notes=(type(self).__name__,)))
    assert {"One", "Other"} <= set(situation(bare()).target.notes)
    for kind in sharing:
        monkeypatch.setattr(kind, "resolve", lambda *_: Resolution(detail=1))
    with pytest.raises(ValueError, match="one role have details"):
        situation(bare())
