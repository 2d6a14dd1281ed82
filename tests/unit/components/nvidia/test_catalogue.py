"""Branches, systems and models that have ended, are current, or are newer than the catalogue, on synthetic nodes."""

import datetime
from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.nvidia import catalogue
from ansible_collections.accel.nodes.plugins.plugin_utils._components.nvidia.audit import NvidiaAudit
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import Member
from ansible_collections.accel.nodes.plugins.plugin_utils._plan.target import Fleet

from tests.unit.nvidia_nodes import PROVIDER, VERSION, bare, query, running, situation
from tests.unit.observations import ALL, operations, settings


@pytest.fixture(autouse=True)
def today(monkeypatch):
    def set_to(text):
        monkeypatch.setattr(catalogue, "today", lambda: datetime.date.fromisoformat(text), raising=False)

    set_to("2026-12-29")
    return set_to


def on(distribution, version, device_id="2330"):
    system = {"distribution": distribution, "version": version, "codename": "", "architecture": "x86_64"}
    return bare(device_id, platform=system, own__fabric=None)


def target(observed, **variables):
    return situation(observed, kernel_version=None, **variables).target


def rating(version, device_id="2330", **variables):
    return NvidiaAudit().rating(settings(**variables), running(query(device_id=device_id).replace(VERSION, version)))


@pytest.mark.parametrize("version", ["580.196.11", "595.112.13", "620.70.10"])
def test_the_supported_branches(version):
    found = target(bare(), nvidia_driver_version=version[:3])
    assert (found.versions["nvidia"], found.notes) == (version, ())
    assert rating(version).colour == "green"


@pytest.mark.parametrize("branch", ["535", "550", "570", "590", "610", "615"])
def test_an_ended_branch_works_and_says_so(branch):
    found = target(bare(), nvidia_driver_version=branch)
    (note,) = found.notes
    rated = rating(found.versions["nvidia"])
    assert f"branch {branch} reached its end of life" in note
    assert (rated.colour, rated.reason in note) == ("yellow", True)


def test_a_branch_ends_by_the_date(today):
    today("2027-03-31")
    assert (rating("595.112.13").colour, target(bare(), nvidia_driver_version="595").notes) == ("green", ())
    today("2027-04-01")
    assert rating("595.112.13").colour == "yellow"
    assert "end of life in 2027-03" in target(bare(), nvidia_driver_version="595").notes[0]


def test_an_inventory_can_still_end_a_branch():
    rows = {"nvidia": {"branches": [{"branch": "580", "ended": "last spring"}]}}
    assert "end of life in last spring" in rating(VERSION, accel_catalogue=rows).reason


@pytest.mark.parametrize("version", ["615", "620", "620.70.06", "625.10.01"])
def test_no_proprietary_modules_from_615(version):
    with pytest.raises(Refusal, match="has no proprietary kernel modules"):
        target(bare(), nvidia_driver_version=version, nvidia_module_type="proprietary")


@pytest.mark.parametrize("device_id", ["3182", "31c2"])
@pytest.mark.parametrize("version", ["570.211.01", "575.57.08", "580.65.06"])
def test_b300_needs_the_first_driver_that_lists_it(device_id, version):
    with pytest.raises(Refusal, match=r"does not drive the G?B300.*580\.82\.07"):
        target(bare(device_id), nvidia_driver_version=version)
    assert rating(version, device_id).colour == "red"
    assert target(bare(device_id), nvidia_driver_version="580.82.07").drivers


@pytest.mark.parametrize("device_id", ["2920", "2bb5", "2c3a", "3000"])
def test_blackwell_and_later_need_the_open_modules(device_id):
    with pytest.raises(Refusal, match="proprietary kernel modules do not drive"):
        target(bare(device_id), nvidia_driver_version="595", nvidia_module_type="proprietary")


@pytest.mark.parametrize(
    ("device_id", "faults"),
    [("2901", {"pcie"}), ("2324", {"pcie"}), ("2329", {"pcie"}), ("3182", set()), ("2941", set())],
)
def test_a_narrow_link_fails_the_boards_that_have_x16(device_id, faults):
    found = PROVIDER.judge(settings(), running(query(width=8, device_id=device_id.upper())), 2)
    assert {fault.check for fault in found.faults} == faults


@pytest.mark.parametrize(
    ("driver", "cuda", "colour"),
    [
        ("595.112.13", "13.2", "green"),
        ("610.57.04", "13.3", "green"),
        ("620.70.10", "13.5", "green"),
        ("615.71.10", "13.5", "yellow"),
        ("620.70.10", "13.6", "yellow"),
    ],
)
def test_cuda_after_13_1(driver, cuda, colour):
    assert NvidiaAudit().serves(settings(), running(query().replace(VERSION, driver)), cuda).colour == colour


@pytest.mark.parametrize(
    ("system", "key"),
    [(("ubuntu", "26.04"), "ubuntu2604/x86_64/60DF8A40.pub"), (("debian", "13"), "debian13/x86_64/8793F200.pub")],
)
def test_the_new_systems_have_keys_of_their_own(system, key):
    repository = target(on(*system), nvidia_driver_version="620", accel_allow_untested=True).drivers[0].repositories[0]
    assert repository.key_url.endswith(key)
    assert [each[-8:] for each in repository.fingerprints] == [key[-12:-4]]


@pytest.mark.parametrize(("release", "version"), [("12", "535.261.03"), ("13", "550.163.01")])
def test_a_branch_of_debians_archive_is_the_version_that_it_has(release, version):
    variables = {"nvidia_driver_source": "distribution", "accel_allow_untested": True}
    assert target(on("debian", release), nvidia_driver_version=version[:3], **variables).versions["nvidia"] == version


@pytest.mark.parametrize(
    ("observed", "variables", "subject"),
    [
        (bare(), {"nvidia_driver_version": "625.10.01"}, "no driver branch 625"),
        (bare(), {"nvidia_toolkit_version": "1.21.0"}, "toolkit 1.21.0"),
        (bare("3fff"), {}, "10de:3fff"),
        (bare("3000"), {}, "GR100"),
    ],
)
def test_what_is_newer_and_exactly_named_needs_no_consent(observed, variables, subject):
    (note,) = target(observed, **variables).notes
    assert subject in note


def test_the_audit_rates_an_unknown_model_yellow():
    assert (rating(VERSION, "3FFF").colour, rating(VERSION, "26B9").colour) == ("yellow", "green")


def member(observed=None, **variables):
    return Member(settings(**{"nvidia_driver_version": "625"} | variables), frozenset(ALL), observed or bare())


def test_a_newer_branch_is_resolved_from_the_repository():
    (asked,) = PROVIDER.enquiries(member(accel_allow_untested=True))
    assert {package.version for package in asked.packages} == {"625.*-*"}
    members = {
        host: replace(member(accel_allow_untested=True), packages_on_offer={"nvidia-dkms-open": f"{version}-1ubuntu1"})
        for host, version in (("a", "625.100.02"), ("b", "625.20.01"))
    }
    assert {Fleet(members, []).target(host).versions["nvidia"] for host in members} == {"625.20.01"}


def test_the_repository_is_asked_only_with_consent_and_for_want_of_a_version():
    assert not PROVIDER.enquiries(member())
    with pytest.raises(Refusal, match="accel_allow_untested=true"):
        target(bare(), nvidia_driver_version="625")
    for text in ("620", "625.10.01", None):
        assert not PROVIDER.enquiries(member(nvidia_driver_version=text, accel_allow_untested=True))
    assert not PROVIDER.enquiries(member(running(query().replace(VERSION, "625.10.01")), accel_allow_untested=True))


def test_ubuntus_archive_is_asked_for_its_version_of_a_known_branch():
    asking = member(nvidia_driver_version="580", nvidia_driver_source="distribution")
    assert PROVIDER.enquiries(asking)
    answered = replace(asking, packages_on_offer={"nvidia-dkms-580-server-open": "580.95.05-0ubuntu0.22.04.1"})
    assert Fleet({"a": answered}, []).target("a").versions["nvidia"] == "580.95.05"


def sliced(counts, **variables):
    return {"nvidia_mig_layout": {"all": counts}, "device_plugins_nvidia_mig_strategy": "mixed"} | variables


def mig_units(observed, **variables):
    changes = PROVIDER.changes(situation(observed, **variables)).configuration
    return {each["path"]: each["content"] for each in operations(changes, "file") if "-mig" in each["path"]}


@pytest.mark.parametrize(
    ("device_id", "counts"), [("2bb5", {"1g.24gb+gfx": 2, "2g.48gb": 1}), ("2c3a", {"1g.16gb": 2})]
)
def test_mig_on_the_rtx_pro_cards(device_id, counts):
    variables = {"nvidia_driver_version": "620"}
    assert "-cgi" in str(mig_units(bare(device_id), **sliced(counts, **variables)))
    with pytest.raises(Refusal, match="do not fit"):
        mig_units(bare(device_id), **sliced({name: count + 1 for name, count in counts.items()}, **variables))


def test_mig_on_a_newer_model_takes_consent_and_can_be_turned_off_again():
    observed = bare("3fff")
    with pytest.raises(Refusal, match="accel_allow_untested=true"):
        mig_units(observed, **sliced({"1g.36gb": 2}))
    assert not mig_units(observed, **sliced({}))
    observed["files"] |= mig_units(observed, **sliced({"1g.36gb": 2}, accel_allow_untested=True))
    assert "-i 0,1 -cgi 1g.36gb,1g.36gb -C" in str(observed["files"])
    assert "-i 0,1 -mig 0" in str(mig_units(observed, **sliced({})))


def test_consent_gives_no_mig_to_a_model_without_it():
    with pytest.raises(Refusal, match="no MIG profiles"):
        mig_units(bare("26b9"), **sliced({"1g.10gb": 1}, accel_allow_untested=True))


def test_an_older_system_is_refused_in_spite_of_consent():
    with pytest.raises(Refusal, match="no NVIDIA packages"):
        target(on("ubuntu", "18.04"), accel_allow_untested=True)


@pytest.mark.parametrize(("version", "name"), [("570.133.20", "nvidia-open"), ("570.211.01", "nvidia")])
def test_the_dkms_name_on_el_changed_within_branch_570(version, name):
    assert target(on("rocky", "9.6"), nvidia_driver_version=version).drivers[0].dkms_module == name


@pytest.mark.parametrize(
    ("system", "directory"),
    [(("ubuntu", "28.04"), "ubuntu2804"), (("debian", "14"), "debian14"), (("rocky", "11.1"), "rhel11")],
)
def test_a_newer_system_works_with_consent(system, directory):
    with pytest.raises(Refusal, match="accel_allow_untested=true"):
        target(on(*system), nvidia_driver_version="620")
    found = target(on(*system), nvidia_driver_version="620", accel_allow_untested=True)
    assert found.drivers[0].repositories[0].url.endswith(f"/{directory}/x86_64")
    assert "nvidia_key_fingerprints" in found.notes[0]
    assert NvidiaAudit().rating(settings(), running(platform=on(*system)["platform"])).colour == "yellow"
