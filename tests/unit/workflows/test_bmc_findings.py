"""What the audit, the burn-in and the diagnosis make of the BMCs of simulated nodes."""

from functools import partial

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils import _reports
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.diagnose import steps as diagnosis

from tests.lab.bmc.wire import Refused
from tests.simulation import controller
from tests.simulation.history import Fleet, Run


@pytest.fixture
def world(simulate):
    made = simulate(Fleet(("amd", "amd", "amd"), bmcs=1))
    for bmc in made.bmcs.values():
        bmc.become("supermicro")
    return made


@pytest.fixture
def reports(monkeypatch, world):
    published = []
    monkeypatch.setattr(_reports, "publish", lambda report, *_: published.append(report) or [])
    return published


def unusual(report, *checks):
    found = [each for each in report.results if each.check in checks and each.status.name != "PASS"]
    return [(each.host, each.status.name, each.summary) for each in found]


def audit(world, reports, **variables):
    world.run(Run("audit"), **variables)
    return unusual(reports[-1], "BMC", "BIOS", "server firmware")


def test_like_servers_have_no_findings(world, reports):
    assert audit(world, reports) == []
    assert {each.check for each in reports[-1].results} >= {"BMC", "BIOS", "server firmware"}


def test_the_audit_names_the_odd_one_out_and_what_is_pending(world, reports):
    world.bmcs["n1"].service.set_firmware("bios", "9.9")
    world.bmcs["n2"].service.set_bios("SR_IOVSupport_0047", "Other")
    world.bmcs["n3"].service.stage_bios("SR_IOVSupport_0047", "Next")
    found = sorted(audit(world, reports))
    assert [each[:2] for each in found] == [("n1", "WARN"), ("n2", "WARN"), ("n3", "WARN")]
    assert "is 9.9, where 2 of 3 like servers have" in found[0][2]
    assert found[2][2] == "The next boot changes BIOS settings: SR_IOVSupport_0047 to Next"


def test_a_declared_value_is_a_must(world, reports):
    world.bmcs["n2"].service.set_bios("SR_IOVSupport_0047", "Other")
    found = audit(world, reports, audit_bios={"SR_IOVSupport_0047": "other"}, audit_firmware={"Typo": "1"})
    assert [subject for subject, status, _ in found if status == "FAIL"] == ["n1", "n3"]
    assert [status for _, status, summary in found if "Typo" in summary] == ["UNKNOWN"] * 3


@pytest.mark.parametrize(("declared", "status"), [({}, "WARN"), ({"SR_IOVSupport_0047": "Enabled"}, "UNKNOWN")])
def test_a_bmc_that_is_down_passes_nothing(world, reports, declared, status):
    world.bmcs["n1"].down_until = float("inf")
    assert [each[1] for each in audit(world, reports, audit_bios=declared) if each[0] == "n1"] == [status]


def test_a_burn_in_reports_what_was_logged_during_it(world, reports):
    service = world.bmcs["n1"].service
    service.add_log_entry("Critical", "An old fault.")
    record = world.record

    def overheat(kind, node, **facts):
        if kind == "load":
            service.add_log_entry("Warning", "The inlet is hot.")
        record(kind, node, **facts)

    world.machines["n1"].record = overheat
    assert world.run(Run("burn_in", limit=0), burn_in_level="quick").verdicts == {"n1": "verified"}
    assert unusual(reports[-1], "BMC log") == [("n1", "WARN", "1 new event: Warning: The inlet is hot.")]


def test_the_diagnosis_names_what_was_logged_since_the_last_verification(world, monkeypatch):
    monkeypatch.setattr(diagnosis, "Kubernetes", partial(diagnosis.Kubernetes, controller._Api))
    machine, module = world.machines["n1"], world.machines["n1"].module
    monkeypatch.setattr(machine, "module", lambda name, *rest: {"texts": {}} if "logs" in name else module(name, *rest))
    service = world.bmcs["n1"].service
    service.add_log_entry("Critical", "An old fault.")
    assert world.run(Run("rolling_upgrade", 1, limit=0)).verdicts == {"n1": "verified"}
    service.add_log_entry("Warning", "The inlet is hot.")
    calm = world.run(Run("diagnose", limit=0, check=True))
    assert (calm.status, "The inlet is hot." in calm.output) == (0, True)
    service.add_log_entry("Critical", "DIMM A1 has failed.")
    alarmed = world.run(Run("diagnose", limit=0, check=True))
    assert (alarmed.status, "hardware event" in alarmed.output, "DIMM A1" in alarmed.output) == (2, True, True)
    assert "An old fault" not in calm.output + alarmed.output


def test_a_log_that_is_lost_under_the_load_is_not_taken_for_a_clean_one(world, reports, monkeypatch):
    service, record = world.bmcs["n1"].service, world.record
    read = service._read

    def fail(path, query):
        if path.endswith("/Entries"):
            raise Refused(500, "Base.1.12.InternalError", "An internal error.")
        return read(path, query)

    def lose_the_log(kind, node, **facts):
        if kind == "load":
            monkeypatch.setattr(service, "_read", fail)
        record(kind, node, **facts)

    world.machines["n1"].record = lose_the_log
    world.run(Run("burn_in", limit=0), burn_in_level="quick")
    assert unusual(reports[-1], "BMC log") == [("n1", "WARN", "Systems/1/Log1 could not be read both times")]
