"""The simulated node fails as a real one does, and tells the oracle the truth. All of it is synthetic."""

import functools
import pickle

import pytest

from tests.simulation.history import Fleet
from tests.simulation.node import PROFILES, Down, Machine
from tests.simulation.node.profiles import NEW
from tests.simulation.timeline import Timeline

BARE, CONFIG = "5.15.0-119-generic", "/etc/containerd/config.toml"
KERNEL_PACKAGES = [f"linux-{part}-{NEW}" for part in ("image", "headers")]
OBSERVE = {"sysctls": [], "groups": [], "gids": [], "users": [], "containerd_path": None, "vendors": {}}


def note(events, kind, node, **facts):
    events.append((kind, facts))


def build(profile="amd"):
    return Machine("n1", profile, Timeline(), functools.partial(note, []))


@pytest.fixture
def machine():
    return build()


def ask(machine, name, /, **args):
    return machine.module("accel.nodes._node", {"operations": [{"name": name, "args": args}]})


def call(machine, name, /, **args):
    return ask(machine, name, **args)["answers"][0]


def events(machine, kind):
    return [facts for found, facts in machine.record.args[0] if found == kind]


def install_kernel(machine):
    wants = [{"name": name, "version": "*", "optional": False, "variable": ""} for name in KERNEL_PACKAGES]
    request = {"sources": [], "wants": wants, "families": [], "updates": "none", "never_update": []}
    solved = call(machine, "prepare", request=request, download=True)
    return call(
        machine, "transaction", install=solved["install"], remove=[], may_remove=[], automatic=[], lock_timeout=1
    )


def start_trial(machine):
    call(machine, "pin")
    install_kernel(machine)
    call(machine, "arm", kernel=NEW, args=[], token="abc", timeout=300, one_shot=True)
    machine.reboot()


def test_a_new_kernel_becomes_the_default_unless_the_old_one_is_pinned(machine):
    pinned = pickle.loads(pickle.dumps(machine))
    call(pinned, "pin")
    for each in (machine, pinned):
        install_kernel(each)
    assert (machine.next_kernel, pinned.next_kernel) == (NEW, BARE)


def test_a_trial_that_panics_falls_back(machine):
    machine.panics.add(NEW)
    start_trial(machine)
    machine.timeline.advance(300)
    assert events(machine, "booted") == [{"kernel": BARE, "entry": "accel-nodes-fallback"}]


def test_a_default_that_panics_needs_someone_to_come(machine):
    install_kernel(machine)
    machine.panics.add(NEW)
    assert not machine.boots_unattended()
    machine.reboot()
    machine.timeline.advance(3600)
    with pytest.raises(Down):
        call(machine, "observe", **OBSERVE)
    machine.repair()
    machine.timeline.advance(90)
    assert call(machine, "observe", **OBSERVE)["kernel"] == NEW


@pytest.mark.parametrize(("contact", "kernels"), [(True, [NEW]), (False, [NEW, BARE])])
def test_the_timer_ends_a_trial_unless_contact_is_made(machine, contact, kernels):
    old = machine.boot_id
    start_trial(machine)
    machine.timeline.advance(100)
    if contact:
        call(machine, "confirm_boot", previous=old)
    machine.timeline.advance(3600)
    assert [boot["kernel"] for boot in events(machine, "booted")] == kernels


def test_a_power_cut_leaves_a_transaction_half_done_and_the_next_one_mends_it(machine):
    machine.timeline.after(0.7, machine.power_cut)
    with pytest.raises(Down):
        install_kernel(machine)
    machine.timeline.advance(90)
    packages = call(machine, "observe", **OBSERVE)["packages"]
    assert (packages["broken"], packages["torn"]) == (sorted(KERNEL_PACKAGES), [f"linux-headers-{NEW}"])
    assert install_kernel(machine)["error"] is None
    assert not call(machine, "observe", **OBSERVE)["packages"]["interrupted"]


def test_a_read_only_disk_fails_a_write_and_changes_nothing(machine):
    machine.read_only.add("/etc")
    before = machine.fingerprint()
    assert "Read-only file system" in ask(machine, "file", path="/etc/x", content="")["msg"]
    assert machine.fingerprint() == before
    machine.repair()
    call(machine, "file", path="/etc/x", content="")
    assert machine.fingerprint() != before


def test_an_observation_follows_someone_elses_edit(machine):
    before = call(machine, "observe", **OBSERVE)["containerd"]
    machine.timeline.advance(5)
    machine.edit(CONFIG, "# theirs")
    after = call(machine, "observe", **OBSERVE)["containerd"]
    assert (before["stale"], after["stale"]) == (False, True)
    assert before["checksum"] != after["checksum"]


def test_a_damaged_journal_is_refused_after_a_sound_one_has_passed(machine):
    call(machine, "note", top={"device_count": 2})
    call(machine, "observe", **OBSERVE)
    call(machine, "note", top={"device_count": "2"})
    assert "is damaged" in ask(machine, "observe", **OBSERVE)["msg"]


def test_an_unknown_command_is_no_answer(machine):
    with pytest.raises(NotImplementedError):
        ask(machine, "commands", commands=[["frobnicate"]])


@pytest.mark.parametrize("vendor", PROFILES)
def test_a_node_matches_its_own_stack_and_no_other(simulate, vendor):
    machine = simulate(Fleet((vendor,))).machines["n1"]
    assert [not machine.matches(target) for target in PROFILES[vendor].targets] == [True, False, False, False]
    assert machine.healthy()
    machine.lose_device(until_reboot=True)
    assert not machine.healthy()
    assert not build(vendor).healthy()
