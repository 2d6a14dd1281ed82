import random
import re
from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd.stack import (
    RocmRequest,
    colour,
    exact_version,
    resolve,
)
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Driver, Package, Platform, Repository

from tests.unit.amd_catalogue import load
from tests.unit.observations import settings

FOCAL = Platform("ubuntu", "20.04", "focal", "x86_64")
JAMMY = Platform("ubuntu", "22.04", "jammy", "x86_64")
NOBLE = Platform("ubuntu", "24.04", "noble", "x86_64")
BOOKWORM = Platform("debian", "12", "bookworm", "x86_64")
TRIXIE = Platform("debian", "13", "trixie", "x86_64")
K5_15, K6_2, K6_8 = "5.15.0-140-generic", "6.2.0-39-generic", "6.8.0-60-generic"
K6_1, K6_12 = "6.1.0-47-amd64", "6.12.43+deb13-amd64"


def ask(version="6.4.3", platform=NOBLE, kernel=K6_8, models="MI210", driver=None, **options):
    return RocmRequest(version, driver, platform, kernel, tuple(models.split()), **options)


def refusal(request, rows=None):
    with pytest.raises(Refusal) as caught:
        resolve(load(rows), request)
    return caught.value


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (ask("5.7.0", JAMMY, K6_2), "green"),
        (ask("5.7.1", FOCAL, K5_15, "MI100"), "green"),
        (ask("6.4.3", JAMMY), "green"),
        (ask("6.4.3", NOBLE, models="MI210 MI300X"), "green"),
        (ask("6.4.3", NOBLE, models=""), "green"),
        (ask("6.4.3", BOOKWORM, K6_1, "MI300X"), "green"),
        (ask("6.2.0", NOBLE, "6.8.0-41-generic"), "green"),
        (ask("7.0.2", TRIXIE, K6_12, "MI300X"), "green"),
        (ask("7.2.4", NOBLE, "6.17.0-19-generic", "MI355X"), "green"),
        (ask("10.0.0", TRIXIE, K6_12, "MI355X"), "green"),
        (ask("10.1.0"), "green"),
        (ask("6.4.3", NOBLE, "6.14.0-24-generic", driver="30.10.2"), "green"),
        (ask("7.2.4", driver="6.4.3"), "green"),
        (ask("5.7.0", JAMMY, K5_15), "yellow"),
        (ask("6.2.4", JAMMY, K6_8, "MI300X"), "yellow"),
        (ask("6.4.3", NOBLE, K6_8, "MI325X"), "yellow"),
        (ask("6.4.3", BOOKWORM, K6_1), "yellow"),
        (ask(models="MI308X"), "yellow"),
        (ask(models="MI210 unknown"), "yellow"),
        (ask("6.4.4"), "yellow"),
        (ask("7.0.0", models="MI355X"), "yellow"),
        (ask("7.14.0", JAMMY, K6_8), "yellow"),
        (ask("7.2.4", NOBLE, "6.17.0-19-generic", driver="30.10.2"), "yellow"),
        (ask("10.2.0"), "yellow"),
        (ask("10.1.0", driver="31.50.0"), "yellow"),
        (ask("5.7.1", JAMMY, K6_2, "MI300X"), "red"),
        (ask("6.0.0", JAMMY, K6_2, "MI300X", driver="5.7.1"), "red"),
        (ask("6.3.0", JAMMY, K5_15, "MI325X"), "red"),
        (ask(models="MI210 MI355X"), "red"),
        (ask("6.1.2", NOBLE, "6.8.0-31-generic"), "red"),
        (ask("7.2.4", FOCAL, K5_15), "red"),
        (ask("6.2.0"), "red"),
        (ask("6.4.1", NOBLE, "6.14.0-24-generic"), "red"),
        (ask("7.14.0", driver="6.4.3"), "red"),
        (ask("6.4.3", driver="31.40.0"), "red"),
        (ask(platform=replace(NOBLE, architecture="aarch64")), "red"),
        (ask(platform=Platform("ubuntu", "25.04", "plucky", "x86_64")), "red"),
    ],
)
def test_colours(wanted, expected):
    assert colour(load(), wanted) == expected


def test_a_whole_driver():
    resolved = resolve(load(), ask(packages=("amd-smi-lib", "rocminfo", "amdgpu-dkms")))
    key = ("https://repo.radeon.com/rocm/rocm.gpg.key", ("CA8BB4727A47B4D09B4EE8969386B48A1A693C5C",))
    assert resolved.notes == ()
    assert replace(resolved.driver, families=()) == Driver(
        role="rocm",
        versions={"rocm": "6.4.3", "amdgpu": "6.4.3"},
        repositories=(
            Repository("amdgpu", "https://repo.radeon.com/amdgpu/6.4.3/ubuntu", "noble", ("main",), *key),
            Repository("rocm", "https://repo.radeon.com/rocm/apt/6.4.3", "noble", ("main",), *key),
        ),
        apt_preferences="Package: *\nPin: release o=repo.radeon.com\nPin-Priority: 600\n",
        packages=tuple(
            Package(name, "*.60403-*") for name in ("amdgpu-dkms", "amdgpu-dkms-firmware", "rocminfo", "amd-smi-lib")
        ),
        families=(),
        dkms_module="amdgpu",
        kernel_modules=("amdgpu",),
        module_packages="amdgpu-dkms.*",
        module_release="amdgpu",
    )


@pytest.mark.parametrize(
    ("wanted", "lines"),
    [
        (ask("5.7", JAMMY, K6_2), ["/amdgpu/5.7/ubuntu jammy", "/rocm/apt/5.7 jammy"]),
        (ask("6.3.3", driver="6.4"), ["/amdgpu/6.4/ubuntu noble", "/rocm/apt/6.3.3 noble"]),
        (
            ask("7.0.0", BOOKWORM, K6_1),
            ["/amdgpu/30.10/ubuntu jammy", "/rocm/apt/7.0 jammy", "/graphics/7.0/ubuntu jammy"],
        ),
        (ask("7.2.2"), ["/amdgpu/30.30.2/ubuntu noble", "/rocm/apt/7.2.2 noble", "/graphics/7.2.1/ubuntu noble"]),
        (
            ask(driver="30.10.2"),
            ["/amdgpu/30.10.2/ubuntu noble", "/rocm/apt/6.4.3 noble", "/amdgpu/6.4.3/ubuntu noble"],
        ),
        (
            ask("7.14.0"),
            ["/amdgpu/31.40/ubuntu noble", "https://repo.amd.com/rocm/packages-multi-arch/ubuntu2404 stable"],
        ),
        (
            ask("10.0.0", TRIXIE, K6_12, "MI300X"),
            ["/amdgpu/31.50/ubuntu noble", "https://stable.repo.amd.com/rocm/core/packages/debian13 stable"],
        ),
    ],
)
def test_repositories(wanted, lines):
    repositories = resolve(load(), wanted).driver.repositories
    assert [f"{row.url.removeprefix('https://repo.radeon.com')} {row.suite}" for row in repositories] == lines
    assert len({row.name for row in repositories}) == len(lines)


def test_keys_follow_a_mirror_unless_given():
    mirrored = ask("10.0.0", repo_url="http://m.example/radeon/", sdk_repo_url="http://m.example/sdk")
    assert [(row.url, row.key_url) for row in resolve(load(), mirrored).driver.repositories] == [
        ("http://m.example/radeon/amdgpu/31.50/ubuntu", "http://m.example/radeon/rocm/rocm.gpg.key"),
        ("http://m.example/sdk/rocm/core/packages/ubuntu2404", "http://m.example/sdk/rocm/gpg/packages.gpg"),
    ]
    own = replace(mirrored, key_url="file:///a.asc", sdk_key_url="file:///b.asc", fingerprints=("AB12" * 10,))
    assert [(row.key_url, row.fingerprints) for row in resolve(load(), own).driver.repositories] == [
        ("file:///a.asc", ("AB12" * 10,)),
        ("file:///b.asc", ("AB12" * 10,)),
    ]


def test_a_mirror_is_pinned_by_version_too():
    preferences = resolve(load(), ask(repo_url="http://m.example")).driver.apt_preferences
    assert preferences.endswith("\n\nPackage: /./\nPin: version /[.]60403-/\nPin-Priority: 600\n")


def test_core_sdk_names_carry_the_series():
    extras = ("amdrocm-amdsmi", "amdrocm-blas-gfx942", "amdrocm-core-dev7.14", "amdrocm", "amdrocm-base7.14")
    assert [(row.name, row.version) for row in resolve(load(), ask("7.14.1", packages=extras)).driver.packages] == [
        ("amdgpu-dkms", "*.31400100-*"),
        ("amdgpu-dkms-firmware", "*.31400100-*"),
        ("amdrocm-base7.14", "7.14.1-*"),
        ("amdrocm-amdsmi7.14", "7.14.1-*"),
        ("amdrocm-blas7.14-gfx942", "7.14.1-*"),
        ("amdrocm-core-dev7.14", "7.14.1-*"),
        ("amdrocm7.14", "7.14.1-*"),
    ]


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (ask("6.2.3"), "the nearest are 6.2.1, 6.2.2, 6.2.4, 6.3.0. Choose one of those, or add the release to accel_"),
        (ask("4.5"), "the nearest are 5.7.0, 5.7.1."),
        (ask(6.4), "rocm_version was read as the number 6.4"),
        (ask("6.x"), "rocm_version is '6.x'"),
        (ask(driver="7.0.2"), "rocm_driver_version is 7.0.2, which the catalogue does not know"),
        (ask(packages=("rocm6.4.3",)), "rocm6.4.3 is not a package of ROCm's single-version user space"),
        (ask(packages=("amdgpu-install",)), "amdgpu-install is not a package of"),
        (ask(packages=("amdrocm-amdsmi",)), "amdrocm-amdsmi is a Core SDK package"),
        (ask("10.0.0", packages=("amd-smi-lib",)), "amd-smi-lib is not a package of ROCm 10.0.0"),
        (ask("10.0.0", packages=("amdrocm-amdsmi7.14",)), "amdrocm-amdsmi7.14 is not a package of ROCm 10.0.0"),
    ],
)
def test_bad_requests(wanted, message):
    assert message in str(refusal(wanted))


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("rocm_packages", ["rocm=6.4.3"]),
        ("rocm_repo_url", "mirror.example"),
        ("rocm_sdk_repo_url", "mirror.example"),
        ("rocm_key_url", "http://m.example/key\nTrusted: yes"),
        ("rocm_sdk_key_url", "http://m.example/key\nTrusted: yes"),
        ("rocm_key_fingerprints", ["9386B48A1A693C5C"]),
    ],
)
def test_malformed_variables_never_become_a_request(variable, value):
    with pytest.raises(Refusal, match=variable):
        settings(rocm_version="6.4.3", **{variable: value})


def test_red_gives_rule_source_and_way_out_even_when_yellow_is_allowed():
    error = refusal(ask("6.2.4", kernel="6.11.0-26-generic", allow_yellow=True))
    assert "is red (unsupported): drivers up to 6.2 do not build on kernel 6.11 or later" in error.found
    assert "(source: https://github.com/ROCm/legacy-rocm-build/issues/3870, checked " in error.found
    assert error.remedy == 'For the nearest green stack, set "kernel_version=6.8"'


def test_yellow_needs_consent_and_leaves_a_note():
    wanted = ask("6.4.3", BOOKWORM, K6_1)
    assert refusal(wanted).remedy == (
        'For the nearest green stack, set "rocm_version=7.0.0". To run this one anyway, set accel_allow_untested=true'
    )
    resolved = resolve(load(), replace(wanted, allow_yellow=True))
    assert "is untested: 6.4.3 does not list MI210 on debian 12" in resolved.notes[0]


@pytest.mark.parametrize(
    ("wanted", "remedy"),
    [
        (ask(models="MI355X"), 'set "rocm_version=7.0.1"'),
        (ask("7.2.4", FOCAL, "5.4.0-200-generic"), 'set "rocm_version=6.1.5 kernel_version=5.15"'),
        (ask("7.2.4", driver="6.2.4"), "stack, unset rocm_driver_version"),
        (ask("6.4.3", FOCAL, K5_15, "MI355X"), "no green stack for this hardware on ubuntu 20.04 x86_64"),
        (
            ask(platform=replace(NOBLE, architecture="aarch64")),
            "There is no green stack",
        ),
    ],
)
def test_nearest_green(wanted, remedy):
    assert remedy in refusal(wanted).remedy


def test_following_any_remedy_gives_a_green_stack():
    chance, amd, followed = random.Random(1), load(), 0
    kernels = [K5_15, K6_1, K6_2, K6_8, K6_12, "5.4.0-200-generic", "6.14.0-24-generic", "7.0.0-14-generic"]
    for _ in range(200):
        wanted = ask(
            chance.choice(amd.releases).version,
            chance.choice([FOCAL, JAMMY, NOBLE, BOOKWORM, TRIXIE]),
            chance.choice(kernels),
            chance.choice(amd.models).name,
            chance.choice([None, None, chance.choice(amd.releases).driver]),
        )
        if colour(load(), wanted) == "green" or "no green stack" in (remedy := refusal(wanted).remedy):
            continue
        settings = dict(re.findall(r"(\w+_version)=([\d.]+)", remedy))
        moved = replace(
            wanted,
            rocm_version=settings.get("rocm_version", wanted.rocm_version),
            kernel=f"{settings['kernel_version']}.0-90-generic" if "kernel_version" in settings else wanted.kernel,
            driver_version=None if "unset rocm_driver_version" in remedy else wanted.driver_version,
        )
        assert not resolve(load(), moved).notes, (wanted, remedy)
        followed += 1
    assert followed > 80


def test_inventory_rows_win_and_the_worst_of_them_decides():
    tested = {"colour": "green", "releases": "6.4.1", "kernels": "6.14"}
    wanted = ask("6.4.1", kernel="6.14.0-24-generic")
    assert not resolve(load({"amd": {"support": [tested]}}), wanted).notes
    banned = {"colour": "red", "models": "MI210", "reason": "it hangs", "source": "ticket 7"}
    assert refusal(wanted, {"amd": {"support": [banned, tested]}}).found.endswith("it hangs (source: ticket 7)")


def test_a_remedy_avoids_what_the_inventory_forbids():
    rows = {"amd": {"support": [{"colour": "red", "releases": "6.4.2..6.4.3"}]}}
    assert refusal(ask(), rows).remedy == 'For the nearest green stack, set "rocm_version=6.4.1"'


def test_an_added_release_is_yellow_until_a_row_covers_it():
    rows = {"amd": {"releases": [{"version": "10.2.0", "driver": "31.70.0"}]}}
    resolved = resolve(load(rows), ask("10.2", allow_yellow=True))
    assert "is untested" in resolved.notes[0]
    assert resolved.driver.packages[-1] == Package("amdrocm-base10.2", "10.2.0-*")


@pytest.mark.parametrize(
    ("text", "recorded", "usable", "version"),
    [
        ("6.4", ["6.4.2"], ["6.4.3"], "6.4.0"),
        ("v6.4.3", ["6.4.2"], [], "6.4.3"),
        ("6.4.x", ["7.0.0", "6.4.1", "6.4.2"], ["6.4.3"], "6.4.1"),
        ("6.4.*", [], ["6.4.1", "6.4.3", "7.0.0"], "6.4.3"),
        ("6.x", [], ["6.1.5"], "6.1.5"),
        ("6", [], [], "6.4.4"),
        ("7.1.x", ["7.14.0"], [], "7.1.1"),
        ("7", [], [], "7.14.1"),
    ],
)
def test_exact_version(text, recorded, usable, version):
    assert exact_version(load(), text, recorded, usable.__contains__) == version


@pytest.mark.parametrize("text", ["latest", "6.x.3", "8", "6.9.x", "6.4.", ""])
def test_exact_version_refuses(text):
    with pytest.raises(Refusal, match=r"^rocm_version is "):
        exact_version(load(), text, [], bool)
