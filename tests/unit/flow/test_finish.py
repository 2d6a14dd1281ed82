"""The last two steps hold a host's state only while they look at it, and still save what they change."""

import gc
import json
import weakref

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._system import secrets
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import store
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import Run, Verdict
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.steps import Flow
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.standalone import Standalone
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import WORKFLOWS

from tests.benchmarks import stored_burn_in
from tests.unit import controllers


class Controller(controllers.Controller):
    def say(self, text):
        pass


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "directory", lambda: tmp_path)
    monkeypatch.setattr(secrets, "_remembered", set())


def stored(name, verdict, reason="", **variables):
    host = controllers.host_state(name, **variables)
    host.result.verdict, host.result.reason = verdict, reason
    store.save(host.result)
    return host


def finish(*names, **fields):
    store.RUN.put(Run(controllers.HOLDER, list(names), [Standalone()], **fields))
    Flow(Controller(), WORKFLOWS).finish()


def test_the_states_are_not_held_together(tmp_path, monkeypatch):
    stored_burn_in.fill_store(12, tmp_path / "reports")
    run = store.RUN.require()
    run.result_file = tmp_path / "result.json"
    store.RUN.put(run)
    load, alive, counts = store.load, weakref.WeakSet(), []

    def counting(name):
        gc.collect()
        if (result := load(name)).state:
            alive.add(result.state)
        counts.append(len(alive))
        return result

    monkeypatch.setattr(store, "load", counting)
    flow = Flow(Controller(), WORKFLOWS)
    flow.finish()
    flow.report()
    assert 1 <= max(counts) <= 3  # the present one, and those that a loop's variable still names
    assert len(json.loads(run.result_file.read_text())["hosts"]) == 12


def test_only_the_hosts_that_have_changed_are_saved(monkeypatch):
    stored("done", Verdict.VERIFIED)
    stored("pending", None)
    hooked = stored("hooked", Verdict.INTERRUPTED, "Its hook did not end.")
    hooked.awaits_release = True
    store.save(hooked.result)
    save, saved = store.save, []
    monkeypatch.setattr(store, "save", lambda result: (saved.append(result.name), save(result)))
    finish("done", "pending", "hooked", "unobserved")
    assert saved == ["pending", "hooked"]
    assert store.load("pending").verdict is Verdict.INTERRUPTED
    assert (store.load("hooked").reason, store.load("hooked").state.awaits_release) == ("Its hook did not end.", False)


def test_a_scheduler_that_cannot_finish_interrupts_its_verified_hosts(monkeypatch):
    def refuse(_, hosts):
        raise Refusal(f"{len(hosts)} hosts from {hosts[0].name}, then {[host.name for host in hosts[1:]]}", "", "")

    monkeypatch.setattr(Standalone, "finish", refuse)
    for name, verdict in (("n1", Verdict.VERIFIED), ("n2", Verdict.FAILED), ("n3", Verdict.VERIFIED)):
        stored(name, verdict)
    finish("n1", "n2", "n3")
    assert [store.load(name).verdict_text for name in ("n1", "n2", "n3")] == ["INTERRUPTED", "FAILED", "INTERRUPTED"]
    assert "2 hosts from n1, then ['n3']" in store.load("n3").reason


@pytest.mark.parametrize("earlier", [[], ["n1", "n2"]])
def test_the_result_file_has_no_secret_of_a_later_host(tmp_path, monkeypatch, earlier):
    monkeypatch.setattr(Controller, "other_batches", lambda _: (earlier, []))
    stored("n1", Verdict.FAILED, "It said MadeUpTwo.")
    stored("n2", Verdict.VERIFIED, accel_proxy="http://ann:MadeUpTwo@p:1")
    stored("n3", Verdict.VERIFIED)
    secrets._remembered.clear()
    finish(*(name for name in ("n1", "n2", "n3") if name not in earlier), result_file=tmp_path / "result.json")
    assert json.loads((tmp_path / "result.json").read_text())["hosts"]["n1"]["reason"] == f"It said {secrets.REMOVED}."
