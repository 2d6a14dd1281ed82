"""What a new verdict leaves of the last, where the fabric is tested alone or a device has computed wrongly."""

from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core import burn_in_record
from ansible_collections.accel.nodes.plugins.plugin_utils._core.burn_in_record import Record, after, after_fabric_alone

SOAK = Record("passed", "soak", 99, "then", "i", run="r", fabric="loopback", training="none seen")
PASS = Record("passed", "quick", 1, "now", "i", run="r", fabric="tested")
FAIL = replace(PASS, outcome="failed", reason="a cable", besides_fabric="passed")


def alone(earlier, verdict, *, links_asked=True):
    record = after_fabric_alone(earlier, verdict, links_asked=links_asked)
    assert burn_in_record.parse(record.stored, "") == record
    return record


def test_the_fabric_alone_adds_to_a_pass_and_makes_none():
    assert alone(SOAK, PASS) == replace(SOAK, fabric="tested")
    assert alone(SOAK, replace(PASS, identity="other")) == SOAK
    assert alone(Record(), PASS) == Record(run="r")


@pytest.mark.parametrize("earlier", [replace(SOAK, fabric="tested"), Record(run="r")])
def test_a_failure_of_the_fabric_lasts_until_its_links_pass(earlier):
    failed = alone(alone(earlier, FAIL), FAIL)
    assert (failed.outcome, failed.reason) == ("failed", "a cable")
    assert alone(failed, replace(PASS, fabric="loopback")) == failed
    assert alone(failed, replace(PASS, fabric="loopback"), links_asked=False) == earlier
    assert alone(failed, PASS) == earlier
    assert after(failed, PASS).outcome == "passed"


def test_a_soak_that_failed_in_the_fabric_only_is_not_repeated():
    failed = after(Record(), replace(SOAK, outcome="failed", reason="a cable", besides_fabric="passed"))
    assert alone(failed, PASS) == replace(SOAK, fabric="tested")
    assert alone(after(failed, replace(FAIL, besides_fabric="", reason="ECC")), PASS).outcome == "failed"


@pytest.mark.parametrize("verdict", [PASS, FAIL])
def test_the_fabric_alone_never_ends_a_failure_of_the_load(verdict):
    failed = replace(SOAK, outcome="failed", reason="ECC")
    assert alone(alone(failed, verdict), PASS) == failed


def test_a_wrong_device_goes_on_record_below_the_level_of_an_earlier_failure():
    verdict = replace(FAIL, level="standard", besides_fabric="", training="wrong device", corrupting=("6900",))
    record = after(replace(SOAK, outcome="failed"), verdict)
    assert (record.level, record.training, record.corrupting) == ("soak", "wrong device", ("6900",))
    assert burn_in_record.parse(record.stored, "") == record


def test_a_whole_burn_in_without_a_partner_does_not_end_a_failure_of_the_links():
    lone = after(FAIL, replace(SOAK, at="now"), links_asked=True)
    assert (lone.outcome, lone.reason) == ("failed", "a cable")
    assert (alone(lone, PASS).outcome, alone(lone, PASS).level) == ("passed", "soak")
    assert after(FAIL, SOAK, links_asked=False).outcome == "passed"
