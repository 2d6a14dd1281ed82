"""What is newer than the catalogue needs accel_allow_untested, and then works. The observations are synthetic."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend.vendor import Ascend
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.hami import catalogue as hami

from tests.unit.ascend_nodes import ADDRESSES, bare, devices, situation, working, working_950
from tests.unit.observations import settings


def files(*names):
    return {"cann_checksums": dict.fromkeys(names, "0" * 64)}


def chips(model):
    return bare(accelerators=devices(model, "19e5:d8ff", ADDRESSES))


CANN = ("Ascend-cann-toolkit_9.1.0_linux-x86_64.run", "Ascend-cann-910b-ops_9.1.0_linux-x86_64.run")
DRIVER = "Ascend-hdk-910b-npu_26.1.0_linux-x86-64.zip"
NEW_CHIP = ("Ascend-hdk-960-npu_26.0.rc1_linux-x86-64.zip", "Ascend-cann-960-ops_9.0.0_linux-x86_64.run")


@pytest.mark.parametrize(
    ("observed", "variables", "note", "fetched"),
    [
        (bare(), {"cann_version": "9.1.0", **files(*CANN)}, "no CANN 9.1.0", [*CANN, "-npu_26.0.rc1_", "time_26.0.0"]),
        (bare(), {"cann_version": "9.0.0", "cann_driver_version": "26.1.0", **files(DRIVER)}, "not pair", [DRIVER]),
        (bare(platform__version="26.04"), {}, "does not list ubuntu 26.04", ["-npu_25.2.0_"]),
        (chips("Atlas350"), {"cann_version": "9.0.0", **files(*NEW_CHIP, DRIVER)}, "Ascend Atlas350", NEW_CHIP),
        (chips("unknown"), {"cann_version": "9.0.0", **files(*NEW_CHIP)}, "Ascend unknown", NEW_CHIP),
        (working(), {"device_plugins_hami_version": "2.11.0"}, "HAMi 2.11.0", []),
    ],
)
def test_it_is_refused_until_allowed_and_then_noted(observed, variables, note, fetched):
    with pytest.raises(Refusal, match="accel_allow_untested=true"):
        situation(observed, **variables)
    allowed = situation(observed, accel_allow_untested=True, **variables)
    assert any(each.startswith("untested: ") and note in each for each in allowed.target.notes)
    names = " ".join(artifact.name for artifact in Ascend().changes(allowed).artifacts)
    assert [name for name in fetched if name not in names] == []


@pytest.mark.parametrize(
    ("observed", "variables", "message"),
    [
        (bare(), {"cann_version": "9.1.0"}, "Ascend-cann-toolkit_9.1.0_linux-x86_64.run.*cann_checksums"),
        (bare(), {"cann_version": "7.0.0"}, "no driver for CANN 7.0.0.*cann_driver_version"),
        (chips("unknown"), {"cann_version": "9.0.0"}, r"\*-npu_26.0.rc1_linux-x86-64.zip.*cann_checksums"),
        (chips("unknown"), {"cann_version": "9.0.0", **files(NEW_CHIP[0], f"B{NEW_CHIP[0]}")}, "several files"),
        (chips("310P+910B"), {}, "chips of one model"),
    ],
)
def test_what_is_still_missing_is_named(observed, variables, message):
    with pytest.raises(Refusal, match=message):
        Ascend().changes(situation(observed, accel_allow_untested=True, **variables))


@pytest.mark.parametrize(("version", "tag"), [("2.9.1", "v1.3.0"), ("3.0.0", "v1.4.0")])
def test_a_newer_chart_is_taken_to_be_like_the_one_before(version, tag):
    release = hami.release(settings(device_plugins_hami_version=version, accel_allow_untested=True))
    assert (release.plugin.tag, "910B3" in release.chips) == (tag, True)


@pytest.mark.parametrize(("model", "allowed"), [("Atlas350", False), ("unknown", True)])
def test_the_950_has_a_resource_of_its_own_and_no_devmm_svm(model, allowed):
    observed = working_950(accelerators=devices(model, "", ADDRESSES))
    (offer,) = Ascend.kubernetes.offers(settings(accel_allow_untested=allowed), observed, 2).offers
    assert (offer.resource, "devmm_svm" in offer.probes[0].command[-1]) == ("huawei.com/npu", False)
    assert "devmm_svm" in Ascend.kubernetes.offers(settings(), working(), 2).offers[0].probes[0].command[-1]
