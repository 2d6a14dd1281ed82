"""AMD's RPM rows, and whatever is newer than the catalogue. Versions past the catalogue's end are synthetic."""

from dataclasses import replace
from fnmatch import fnmatchcase

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._packages import anchors
from ansible_collections.accel.nodes.plugins.module_utils._packages import model as _packages
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd import matrix, packaging, stack
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd.audit import AmdAudit
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Platform
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import packages

from tests.unit.amd_catalogue import load
from tests.unit.components.amd.test_stack import NOBLE, ask, refusal
from tests.unit.observations import bare, settings, situation

RESOLUTE = Platform("ubuntu", "26.04", "resolute", "x86_64")
K7_0 = "7.0.0-14-generic"
EL_KERNELS = {"9.5": 503, "9.6": 570, "9.7": 611, "9.8": 687, "9.9": 750}
DKMS, FIRMWARE = "amdgpu-dkms", "amdgpu-dkms-firmware"
OLD = {DKMS: "1:6.12.12-2194681.el9", FIRMWARE: "1:6.12.12-2194681.el9"}
NEW = {DKMS: "1:6.16.13-2999999.el9", FIRMWARE: "1:30.30.0.0.30300000-2999999.el9"}


def on_el(version, os="rocky 9.6", models="MI300X", **options):
    name, release = os.split()
    kernel = f"5.14.0-{EL_KERNELS[release]}.1.1.el9.x86_64" if release in EL_KERNELS else "6.12.0-211.1.1.el10.x86_64"
    return ask(version, Platform(name, release, "", "x86_64"), kernel, models, **options)


def sources(resolved):
    return [f"{row.url.split('/', 3)[3]} {row.suite}".strip() for row in resolved.driver.repositories]


@pytest.mark.parametrize(
    "wanted",
    [
        *(on_el(version) for version in ("7.0.2", "7.1.1", "7.2.0", "7.2.4", "7.14.1", "10.0.0", "10.1.0")),
        on_el("6.3.1", "rhel 9.5"),
        on_el("7.2.4", "rhel 9.7", "MI355X"),
        on_el("7.14.1", "rhel 9.8", "MI350P"),
        on_el("10.0.0", "rhel 10.2", "MI325X"),
        ask("10.1.0", RESOLUTE, K7_0, "MI350P"),
    ],
    ids=lambda wanted: f"{wanted.rocm_version} {wanted.platform}",
)
def test_what_amd_lists_needs_no_consent(wanted):
    assert stack.resolve(load(), wanted).notes == ()


@pytest.mark.parametrize(
    "wanted",
    [on_el("10.0.0", "rocky 9.8"), on_el("7.2.4", models="MI210"), on_el("7.2.4", "rhel 9.8"), on_el("6.4.3")],
)
def test_what_amd_does_not_list_stays_yellow(wanted):
    assert stack.colour(load(), wanted) == "yellow"


SDK = "rocm/core/packages"


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        pytest.param(ask("11.0"), ["amdgpu/31.60/ubuntu noble", f"{SDK}/ubuntu2404 stable"], id="release"),
        pytest.param(
            ask("7.2.5"),
            ["amdgpu/30.30.4/ubuntu noble", "rocm/apt/7.2.5 noble", "graphics/7.2.5/ubuntu noble"],
            id="release of an older series",
        ),
        pytest.param(ask("6.4.5"), ["amdgpu/6.4.5/ubuntu noble", "rocm/apt/6.4.5 noble"], id="release with its driver"),
        pytest.param(
            ask("10.0.0", driver="31.50.1"), ["amdgpu/31.50.1/ubuntu noble", f"{SDK}/ubuntu2404 stable"], id="driver"
        ),
        pytest.param(
            on_el("10.2", driver="32.10"), ["amdgpu/32.10/el/9/main/x86_64", f"{SDK}/rhel9/x86_64"], id="both on EL"
        ),
        pytest.param(
            ask("10.1", Platform("ubuntu", "28.04", "vivid2", "x86_64"), "7.9.0-1-generic"),
            ["amdgpu/31.60/ubuntu vivid2", f"{SDK}/ubuntu2804 stable"],
            id="Ubuntu",
        ),
        pytest.param(
            ask("10.1", Platform("debian", "14", "forky", "x86_64"), "7.5.0-1-amd64"),
            ["amdgpu/31.60/ubuntu noble", f"{SDK}/debian14 stable"],
            id="Debian",
        ),
        pytest.param(on_el("10.0", "rocky 9.9"), ["amdgpu/31.50/el/9.9/main/x86_64", f"{SDK}/rhel9/x86_64"], id="EL 9"),
        pytest.param(
            on_el("10.0", "rhel 10.3"), ["amdgpu/31.50/el/10/main/x86_64", f"{SDK}/rhel10/x86_64"], id="EL 10"
        ),
        pytest.param(
            ask("10.1", kernel="7.4.0-9-generic"),
            ["amdgpu/31.60/ubuntu noble", f"{SDK}/ubuntu2404 stable"],
            id="kernel",
        ),
        *(
            pytest.param(ask("10.1", models=model), ["amdgpu/31.60/ubuntu noble", f"{SDK}/ubuntu2404 stable"], id=model)
            for model in ("MI450X", "unknown")
        ),
    ],
)
def test_what_is_newer_is_yellow_and_works_with_consent(wanted, expected):
    error = refusal(wanted)
    assert "is yellow (untested)" in error.found and error.remedy.endswith("set accel_allow_untested=true")
    resolved = stack.resolve(load(), replace(wanted, allow_yellow=True))
    assert sources(resolved) == expected
    assert "is untested" in resolved.notes[0]


def test_a_newer_release_says_whose_driver_it_gets():
    resolved = stack.resolve(load(), ask("10.2", allow_yellow=True))
    assert resolved.driver.versions == {"rocm": "10.2.0", "amdgpu": "31.60.0"}
    assert "taken to be like 10.1.0" in resolved.notes[0] and "rocm_driver_version" in resolved.notes[0]


def test_a_partial_version_keeps_a_newer_release_that_nodes_have():
    assert stack.exact_version(load(), "10.x", ["10.2.0"], bool) == "10.2.0"


@pytest.mark.parametrize(
    "wanted",
    [
        ask("7.2.5", kernel=K7_0),
        ask("11.0", replace(NOBLE, architecture="aarch64")),
        ask("10.1", Platform("ubuntu", "28.04", "vivid2", "aarch64")),
        ask("10.1", Platform("ubuntu", "28.04", "", "x86_64")),
        ask("10.1", Platform("ubuntu", "18.04", "bionic", "x86_64")),
    ],
)
def test_being_newer_lifts_no_red_rule(wanted):
    assert stack.colour(load(), wanted) == "red"


def rocky(installed, os="9.6"):
    return bare(
        platform={"distribution": "rocky", "version": os, "codename": "", "architecture": "x86_64"},
        kernel="5.14.0-570.17.1.el9_6.x86_64",
        packages__versions=installed,
        packages__kernel_metapackages=[],
        packages__holds_need=[],
    )


def planned(installed, **variables):
    variables = {"rocm_version": "7.2.0", "kernel_version": None, "accel_allow_untested": True, **variables}
    return situation(rocky(installed), **variables)


@pytest.mark.parametrize("offers", [[NEW], [NEW, OLD], [OLD, NEW]], ids=["alone", "first", "last"])
@pytest.mark.parametrize("installed", [{}, OLD], ids=["bare", "upgrade"])
def test_the_build_comes_from_the_drivers_repository(installed, offers):
    """With ROCm 6.4 user space, the repository of driver 6.4 is planned too, for its libdrm."""
    now = planned(installed)
    database = now.observed["packages"]
    request = anchors.spelled_out(packages.request(now), offers, database)
    pairs = [pair for repository in offers for pair in repository.items()]
    assert _packages.vendor_versions(pairs, request, database) == NEW
    assert set(_packages.strays(request["families"], database)) == set(installed)
    assert all(fnmatchcase(NEW[want["name"]], want["version"]) for want in request["wants"] if want["name"] in NEW)


def test_the_installed_firmware_names_the_release_and_pins_the_build():
    now = planned(NEW)
    assert packaging.installed_release(NEW) == {"amdgpu": now.target.versions["amdgpu"]} == {"amdgpu": "30.30.0"}
    assert not {DKMS, FIRMWARE} & set(packages.moving(now))


def test_new_firmware_does_not_vouch_for_an_old_module():
    mixed = {**NEW, DKMS: OLD[DKMS]}
    assert packaging.installed_release(mixed) == {"amdgpu": "6.4.3"}
    assert DKMS in packages.moving(planned(mixed))


def test_the_audit_rates_a_newer_system_yellow():
    rating = AmdAudit().rating(settings(), rocky({**NEW, "rocminfo": "1.0.0.70200-43.el9"}, "9.9"))
    assert rating.colour == "yellow"


@pytest.mark.parametrize(("release", "colour"), [("10.1.0", "green"), ("10.0.0", "yellow")])
def test_a_driver_without_a_table_row_serves_its_own_release(release, colour):
    assert matrix.pairing(load(), matrix.RocmStack(release, "31.60.0", "", "", "", ())).colour == colour


def test_a_platform_row_chooses_the_directory():
    rows = {"amd": {"platforms": [{"os": "rhel 9.8", "suite": "9"}]}}
    assert sources(stack.resolve(load(rows), on_el("10.0.0", "rhel 9.8")))[0] == "amdgpu/31.50/el/9/main/x86_64"
