"""The Redfish code against each vendor's shape of the lab's BMC."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._redfish import event_log, inventory, power, updates
from ansible_collections.accel.nodes.plugins.plugin_utils._redfish.client import NoAnswer
from ansible_collections.accel.nodes.plugins.plugin_utils._redfish.system import Identity

from tests.lab.bmc import SHAPES, sessions
from tests.lab.bmc.wire import Refused
from tests.unit.bmcs import HOST, Bmc

OTHER = Identity("9f1c2a70-55aa-4c1e-8d11-0cc47a000001", "S4419X1")


@pytest.fixture(params=SHAPES)
def bmc(request):
    made = Bmc(request.param)
    yield made
    assert made.service.down or made.service.open_sessions == 0


def cycle(bmc, *, gracefully=False):
    with bmc.visit() as found:
        power.switch_off(*found, gracefully=gracefully)
        assert not bmc.server.is_on
        power.switch_on(*found)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("board_first", [False, True])
def test_a_cycle_switches_the_host_off_and_on(bmc, swapped, board_first):
    bmc.service.identity.swapped, bmc.service.tree.board_first = swapped, board_first
    cycle(bmc)
    assert (bmc.service.resets, bmc.server.is_on) == (["ForceOff", "On"], True)


@pytest.mark.parametrize("is_heeded", [False, True])
def test_a_shutdown_that_is_ignored_is_forced(bmc, is_heeded):
    bmc.service.power.ignores_graceful = not is_heeded
    cycle(bmc, gracefully=True)
    assert bmc.service.resets == ["GracefulShutdown", *([] if is_heeded else ["ForceOff"]), "On"]


def test_a_reset_whose_answer_is_lost_is_not_sent_again(bmc):
    bmc.service.drop_next_write = True
    cycle(bmc)
    assert bmc.service.resets == ["ForceOff", "On"]


def test_a_busy_bmc_and_a_lost_session_are_outlasted(bmc):
    with bmc.visit() as found:
        bmc.service.busy_for = 2
        power.switch_off(*found, gracefully=False)
        bmc.service.sessions.forget()
        power.switch_on(*found)
    assert bmc.server.is_on


def test_a_bmc_that_refuses_the_reset_leaves_the_power_on_for_certain(bmc):
    bmc.service.lockdown = True
    with pytest.raises(Refusal) as raised:
        cycle(bmc)
    assert not isinstance(raised.value, NoAnswer)
    assert bmc.server.is_on


@pytest.mark.parametrize("host", [OTHER, HOST._replace(uuid=OTHER.uuid), Identity("", ""), Identity("0" * 32, "N/A")])
def test_a_bmc_that_is_not_proven_to_be_the_hosts_gets_no_write(bmc, host):
    with pytest.raises(Refusal, match="Correct accel_bmc_address") as raised, bmc.visit(host):
        pass
    assert not isinstance(raised.value, NoAnswer)
    assert not bmc.writes


def test_a_placeholder_that_both_sides_show_proves_nothing():
    twin = Identity("03000200-0400-0500-0006-000700080009", "To Be Filled By O.E.M.")
    with pytest.raises(Refusal, match="cannot be proven"), Bmc("supermicro", twin).visit(twin):
        pass


def test_a_wrong_password_is_tried_once(bmc):
    with pytest.raises(Refusal, match="does not accept the login") as raised, bmc.visit(password="MadeUp"):
        pass
    assert "MadeUp" not in str(raised.value)
    assert [method for method, _ in bmc.service.requests].count("POST") == 1


def test_a_bmc_that_is_down_is_no_fault_of_the_inventory(bmc):
    bmc.service.down = True
    with pytest.raises(NoAnswer), bmc.visit():
        pass


@pytest.mark.parametrize("at_next_boot", [False, True])
def test_an_update_counts_until_it_has_ended(bmc, at_next_boot):
    with bmc.visit() as (client, _):
        assert updates.unfinished(client) == []
        task = bmc.service.start_update("bios", "9.9", at_next_boot=at_next_boot)
        assert updates.unfinished(client)
        bmc.service.finish_task(task)
        assert updates.unfinished(client) == []


def test_the_inventory_shows_what_runs_and_what_is_pending(bmc):
    with bmc.visit() as found:
        before = inventory.read(*found)
        name = min(before.bios)
        bmc.service.set_firmware("bios", "9.9")
        bmc.service.stage_bios(name, "Other")
        after = inventory.read(*found)
    assert (before.pending, after.pending, after.bios[name]) == ({}, {name: "Other"}, before.bios[name])
    assert after.firmware.keys() == before.firmware.keys()
    assert {version for part, version in after.firmware.items() if before.firmware[part] != version} == {"9.9"}


def test_only_new_warnings_and_faults_are_news_whatever_the_clock_and_the_ids(bmc):
    service = bmc.service
    service.page_size = 2
    for number in range(5):
        service.add_log_entry("Warning", f"Old {number}.")
    with bmc.visit() as (client, _):
        marks = event_log.marks(event_log.read(client))
    with bmc.visit() as (client, _):  # a login is no event
        assert event_log.since(marks, event_log.read(client)) == []
        service.clear_log()
        service.clock_error = -86400
        service.add_log_entry("OK", "A fan is back.")
        service.add_log_entry("Critical", "A DIMM failed.")
        news = event_log.since(marks, event_log.read(client))
    assert [(entry.severity, entry.message) for entry in news] == [("Critical", "A DIMM failed.")]
    assert not bmc.writes


def test_an_event_that_happens_again_is_news_again(bmc):
    bmc.service.add_log_entry("Critical", "A DIMM failed.")
    with bmc.visit() as (client, _):
        marks = event_log.marks(event_log.read(client))
        bmc.clock.sleep(5)
        bmc.service.add_log_entry("Critical", "A DIMM failed.")
        assert len(event_log.since(marks, event_log.read(client))) == 1


@pytest.mark.parametrize("is_stuck", [False, True], ids=["late", "never"])
def test_power_that_may_still_go_off_is_no_certain_refusal(bmc, is_stuck):
    bmc.service.power.delay, bmc.service.power.is_stuck = 150, is_stuck
    with pytest.raises(NoAnswer, match="accepts ForceOff"):
        cycle(bmc)


@pytest.mark.parametrize(("words", "is_wrong"), [("The login failed.", True), ("The session limit is reached.", False)])
def test_a_login_that_is_rejected_with_400_is_a_wrong_password(bmc, monkeypatch, words, is_wrong):
    def reject(*_):
        raise Refused(400, "Base.1.12.GeneralError", words)

    monkeypatch.setattr(sessions.Sessions, "log_in", reject)
    with pytest.raises(Refusal) as caught, bmc.visit():
        pass
    assert isinstance(caught.value, NoAnswer) != is_wrong
