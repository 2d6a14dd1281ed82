"""node_health_info and stack_info, on simulated nodes."""

import importlib
from dataclasses import replace
from fnmatch import fnmatchcase
from types import SimpleNamespace
from unittest import mock

import pytest
import yaml
from ansible.errors import AnsibleConnectionFailure
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import artifacts
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import gate, node
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.info import node_health, stack

from tests.simulation import controller as controllers
from tests.simulation.history import Fault, Fleet, Run
from tests.simulation.node import PROFILES
from tests.simulation.node.archive import PACKAGES
from tests.simulation.node.machine import Machine

SETUP = Run("node_setup")
EXTRAS = {"burn_in_level": "quick", "monitoring_enabled": True}
HAMI = {"device_plugins_hami_version": "2.8.3"}
UNCONFIRMED = {
    "os": ["ubuntu 22.04"],
    "directory": "ubuntu2204",
    "packaging": "ubuntu",
    "key": "made-up.pub",
    "fingerprints": ["A" * 40],
    "unconfirmed": True,
}


def ask(world, plugin, host="n1", run=SETUP, **variables):
    """Return a plugin's result, as a task of a playbook of its own."""
    own = controllers.Controller(world, "site", {host: world.variables(host, run) | variables}, machine="two")
    controllers._running.append(own)
    try:
        return plugin.info(controllers._Task(own, host, [host]), host)
    finally:
        controllers._running.pop()
        assert own.stored == {}


def without_the_oracle(world):
    """Return the world for a test that edits a Node itself, or has versions that the oracle does not know."""
    world.oracle = mock.Mock(violations=[])
    return world


def edit_node(world, host, *edits):
    without_the_oracle(world)
    own = controllers.Controller(world, "site", {host: {}})
    controllers._running.append(own)
    try:
        node.update(controllers._Api(None, 0, own.clock), host, *edits)
    finally:
        controllers._running.pop()


def checks(result):
    return [fault["check"] for fault in result["faults"]]


def leave_the_cluster(monkeypatch):
    joined = Machine.activity
    monkeypatch.setattr(Machine, "activity", lambda self: joined(self) | {"joined": False})


# node_health_info


@pytest.mark.parametrize("vendor", PROFILES)
def test_a_node_that_serves_is_healthy_and_stays_untouched(simulate, vendor):
    world = simulate(Fleet((vendor,)))
    machine, events = world.machines["n1"], []
    before = machine.fingerprint()
    world.oracle.see = lambda kind, *_: events.append(kind)
    result = ask(world, node_health)
    ask(world, stack, kernel_version="6.8.0-64")
    assert (result["healthy"], result["faults"], result["unknown"]) == (True, [], [])
    assert result["gate"] == {"gated": False, "reason": "", "quarantined": False, "verified": True}
    assert result["stack"]["kernel"] == machine.kernel and result["open_change"] is None
    assert ["/serve-n1" in name for name in result["workloads"]] == [True]
    assert len({device["serial"] for device in result["devices"]} - {None}) == result["expected_accelerators"] == 2
    assert (machine.fingerprint(), events, machine.read("/run/accel-nodes/holder.json")) == (before, [], None)


@pytest.mark.parametrize("vendor", PROFILES)
def test_it_finds_the_fault_for_which_the_flow_then_quarantines(simulate, vendor):
    world = simulate(Fleet((vendor,)))
    world.machines["n1"].lose_device(until_reboot=False)
    found = ask(world, node_health)
    outcome = world.run(SETUP)
    fault = next(each for each in found["faults"] if each["check"] == "count")
    assert not found["healthy"] and not found["gate"]["gated"]
    assert outcome.verdicts == {"n1": "FAILED"} and f"count: {fault['message']}" in outcome.reasons["n1"]
    after = ask(world, node_health)
    assert after["gate"]["quarantined"] and fault["message"] in after["gate"]["reason"] and not after["unknown"]

    world.machines["n1"].repair()
    repaired = ask(world, node_health)
    assert (repaired["healthy"], repaired["faults"]) == (False, []) and "quarantined" in repaired["unknown"][0]
    assert world.run(SETUP).verdicts == {"n1": "verified"}
    assert ask(world, node_health)["healthy"]


def test_a_hook_sees_a_quarantined_node_as_healthy_while_its_own_run_verifies_it(simulate):
    world = simulate(Fleet(("amd",)))
    edit_node(world, "n1", gate.quarantine("a test pod failed"))
    own = controllers.Controller(world, "node_setup", {"n1": world.variables("n1", SETUP)})
    seen = {}

    def hook(controller):
        if controller.step in ("drain", "verify"):
            stored = dict(controller.stored)
            seen[controller.step] = node_health.info(controllers._Task(controller, "n1", ["n1"]), "n1")
            stack.info(controllers._Task(controller, "n1", ["n1"]), "n1")
            assert controller.stored == stored

    own.on_step.append(hook)
    assert own.run().verdicts == {"n1": "verified"}
    assert [(each["gate"]["quarantined"], each["healthy"]) for each in seen.values()] == [(True, False), (True, True)]


def test_a_waived_fault_is_a_note(simulate):
    world = simulate(Fleet(("amd",)))
    files = world.machines["n1"].files
    files.remove(*files.glob("/opt/*/bin/rocminfo"))
    assert checks(ask(world, node_health)) == ["rocminfo"]
    waived = ask(world, node_health, accel_verify_waive=["rocminfo"])
    assert waived["healthy"] and any(note.startswith("waived: rocminfo") for note in waived["notes"])


def test_a_verified_node_has_to_advertise_its_devices(simulate):
    world = simulate(Fleet(("amd",)))
    edit_node(world, "n1", lambda each: each.labels.pop("accel.nodes/amd-device-plugin"))
    world.timeline.advance(600)
    assert checks(ask(world, node_health)) == ["allocatable"]


def test_a_device_that_came_after_the_burn_in_is_a_fault(simulate):
    world = simulate(Fleet(("amd",)))
    world.run(Run("burn_in"))
    assert ask(world, node_health)["burn_in"].items() >= {"state": "passed", "level": "quick"}.items()
    world.machines["n1"].replace_device()
    result = ask(world, node_health)
    assert (checks(result), result["burn_in"]["state"], result["gate"]["verified"]) == (["burn-in"], "stale", False)


def test_it_reads_a_node_whose_run_was_killed_with_the_locks(simulate):
    world = simulate(Fleet(("amd",)))
    world.run(Run("rolling_upgrade", target=1, faults=(Fault("kill", "reboot", on="arm", after=True),)))
    result = ask(world, node_health)
    assert result["open_change"] == {"direction": "forward", "phase": "boot", "failed": False}
    assert result["gate"]["gated"] and "Being changed" in result["gate"]["reason"]


def test_what_cannot_be_known_is_said_and_is_not_healthy(simulate):
    world = simulate(Fleet(("amd",)))
    world.api_lost_until = world.timeline.now + 1000
    result = ask(world, node_health)
    assert (result["healthy"], result["faults"], result["gate"], result["workloads"]) == (False, [], None, None)
    assert "Kubernetes API" in result["unknown"][0]
    world.machines["n1"].lose_device(until_reboot=False)
    assert "count" in checks(ask(world, node_health))


def test_a_node_that_cannot_be_found_or_read_is_not_healthy(simulate):
    world = simulate(Fleet(("amd",)))
    assert "0 Nodes match" in ask(world, node_health, accel_node_name="other")["unknown"][0]
    edit_node(world, "n1", lambda each: each.annotations.update({node.STATE: "{"}))
    result = ask(world, node_health)
    assert not result["healthy"] and "cannot be read" in result["unknown"][0]


def test_a_host_in_no_cluster_is_judged_without_the_api(simulate, monkeypatch):
    world = simulate(Fleet(("amd",)))
    leave_the_cluster(monkeypatch)
    world.api_lost_until = world.timeline.now + 1000
    result = ask(world, node_health)
    assert (result["healthy"], result["workloads"], result["gate"]["gated"]) == (True, [], False)


def test_a_host_without_accelerators_is_not_called_healthy_and_has_no_stack(simulate):
    world = simulate(Fleet(("amd",), bare=True))
    devices = world.machines["n1"].devices
    devices.lost.update(dict.fromkeys(devices.present, False))
    devices.probe()
    result = ask(world, node_health, accel_device_count=None)
    assert (result["healthy"], result["unknown"]) == (False, ["It has no accelerator."])
    assert "count" in checks(ask(world, node_health))
    declared = ask(world, stack, accel_device_count=None)
    assert (declared["versions"], declared["colour"]) == ({}, None) and not any(declared["supplies"].values())


# stack_info


def set_up_and_watch(world, monkeypatch, **variables):
    """Run node_setup.yml, and return the repositories that the node read, and the files and images that were used."""
    machine, used = world.machines["n1"], SimpleNamespace(repositories=set(), files=set(), images=set())
    private_apt, fetch, request = machine.apt.private, artifacts.fetch, world.cluster.request

    def solving(directory, sources, release):
        used.repositories.update((source["url"], source["suite"], source["key_url"]) for source in sources)
        return private_apt(directory, sources, release)

    def fetching(settings, artifact):
        used.files.add((artifact.source, artifact.sha256))
        return fetch(settings, artifact)

    def requesting(method, path, body, **options):
        used.images.update(images_in(body))
        return request(method, path, body, **options)

    monkeypatch.setattr(machine.apt, "private", solving)
    monkeypatch.setattr(artifacts, "fetch", fetching)
    monkeypatch.setattr(world.cluster, "request", requesting)
    assert world.run(SETUP, **variables).verdicts == {"n1": "verified"}
    return used


def images_in(body):
    if isinstance(body, dict):
        return [*([body["image"]] if "image" in body else []), *images_in(list(body.values()))]
    return [image for part in body for image in images_in(part)] if isinstance(body, list) else []


def with_dependencies(names, installed):
    pending = [name for name in names if name in installed]
    for name in pending:
        pending += [need for need, _ in PACKAGES[name, installed[name]].depends if need not in pending]
    return set(pending)


@pytest.mark.parametrize("vendor", [each for each in PROFILES if each != "operated"])  # its set-up fetches no driver
def test_the_supplies_hold_all_that_a_set_up_fetches_and_do_not_shrink_after_it(simulate, monkeypatch, vendor):
    world = simulate(Fleet((vendor,), bare=True))
    machine = world.machines["n1"]
    bare, old_kernel = dict(machine.dpkg.versions), machine.kernel
    first = ask(world, stack, **EXTRAS)
    supplies = first["supplies"]
    used = set_up_and_watch(world, monkeypatch, **EXTRAS)

    assert used.repositories == {(each["url"], each["suite"], each["key_url"]) for each in supplies["repositories"]}
    assert used.files == {(each["url"], each["sha256"]) for each in supplies["files"]}
    assert used.images == set(supplies["images"]) and (used.repositories or used.files)
    installed = machine.dpkg.versions
    new = {name for name, version in installed.items() if bare.get(name) != version}
    assert "stress-ng" in new and new <= with_dependencies([each["name"] for each in supplies["packages"]], installed)
    for each in supplies["packages"]:
        assert each["optional"] or fnmatchcase(installed[each["name"]], each["version"])
    assert supplies["unlisted"] == []
    assert first["versions"] == ask(world, node_health)["stack"]

    # The headers of the kernel that it has left were for a fallback.
    supplies["packages"].remove({"name": f"linux-headers-{old_kernel}", "version": "*", "optional": True})
    assert ask(world, stack, **EXTRAS) == first


def test_an_installed_ascend_driver_still_needs_headers_without_a_pinned_kernel(simulate):
    world = simulate(Fleet(("ascend",)))
    names = {each["name"] for each in ask(world, stack, kernel_version=None)["supplies"]["packages"]}
    assert {f"linux-headers-{world.machines['n1'].kernel}", "gcc", "python3-pip"} <= names


def test_an_installer_without_a_checksum_and_os_updates_are_said_to_be_unlisted(simulate):
    world = simulate(Fleet(("ascend",)))
    unknown = {"cann_version": "8.2.RC9", "accel_allow_untested": True, "accel_os_updates": "security"}
    unlisted = " ".join(ask(world, stack, **unknown)["supplies"]["unlisted"])
    assert "No sha256 is known for the toolkit of 8.2.RC9" in unlisted and "accel_os_updates" in unlisted


def test_burn_in_and_monitoring_are_listed_only_when_they_are_declared(simulate):
    world = simulate(Fleet(("amd",), bare=True))
    plain = ask(world, stack)["supplies"]
    assert not [each for each in plain["images"] if "exporter" in each]
    assert "stress-ng" not in [each["name"] for each in plain["packages"]]
    in_a_pod = ask(world, stack, burn_in_level="quick", burn_in_images={"rvs": "example.org/rvs:1"})["supplies"]
    assert in_a_pod["images"] == [*plain["images"], "example.org/rvs:1"]
    assert [each["name"] for each in in_a_pod["packages"] if each not in plain["packages"]] == ["stress-ng"]


@pytest.mark.parametrize("declared", [{"rocm_version": "5.7.0"}, {"rocm_version": "99.0.0"}], ids=["red", "yellow"])
def test_a_refused_stack_fails_with_the_flows_message(simulate, declared):
    world = without_the_oracle(simulate(Fleet(("amd",))))
    with pytest.raises(Refusal, match=r"is (red|yellow)") as raised:
        ask(world, stack, **declared)
    assert world.run(SETUP, check=True, **declared).reasons == {"n1": str(raised.value)}


@pytest.mark.parametrize(
    ("vendor", "declared"),
    [
        ("amd", {"rocm_version": "99.0.0"}),
        ("nvidia", {"nvidia_driver_version": "999.10.01"}),
        ("ascend", {"cann_version": "8.2.RC9"}),
        ("nvidia", {"accel_catalogue": {"nvidia": {"platforms": [UNCONFIRMED]}}}),
    ],
)
def test_an_untested_stack_is_yellow_and_says_why(simulate, vendor, declared):
    world = simulate(Fleet((vendor,)))
    newer = replace(SETUP, target=2)
    assert ask(world, stack, run=newer, accel_allow_untested=True)["colour"] == "green"
    result = ask(world, stack, run=newer, accel_allow_untested=True, **declared)
    assert result["colour"] == "yellow" and result["notes"]


def test_a_partial_version_resolves_as_in_a_run_over_that_host_alone(simulate):
    world = without_the_oracle(simulate(Fleet(("amd", "amd"), bare=True)))
    partial = {"rocm_version": "6.4.x", "kernel_version": "6.8"}
    newest = ask(world, stack, "n2", **partial)["versions"]
    assert newest["kernel"] == "6.8.0-64-generic" and newest["rocm"] != "6.4.1"
    world.run(replace(SETUP, limit=0))
    followed = ask(world, stack, "n2", **partial)["versions"]
    assert (followed["kernel"], followed["rocm"]) == ("6.8.0-60-generic", "6.4.1")

    world.api_lost_until = world.timeline.now + 5
    alone = ask(world, stack, "n2", **partial)
    assert (alone["versions"], alone["colour"]) == (newest, "green") and "without the cluster" in alone["notes"][0]
    world.run(replace(SETUP, limit=1, pause=10), **partial)
    assert ask(world, node_health, "n2")["stack"] == followed


@pytest.mark.parametrize("vendor", ["nvidia", "ascend"])
def test_hami_brings_its_chart_and_images_in_place_of_the_vendors_plugin(simulate, monkeypatch, vendor):
    world = simulate(Fleet((vendor,), bare=True))
    mirrored = HAMI | {"device_plugins_hami_image_mirror": "example.org"}
    plain, supplies = ask(world, stack)["supplies"], ask(world, stack, **mirrored)["supplies"]
    (chart,) = supplies["charts"]
    assert (chart["name"], chart["version"], len(chart["sha256"])) == ("hami", "2.8.3", 64)
    assert "example.org/projecthami/hami:v2.8.3" in supplies["images"] and plain["images"][-2] not in supplies["images"]
    (scheduler,) = (each for each in supplies["images"] if "kube-scheduler:v1." in each)

    leave_the_cluster(monkeypatch)
    unjoined = ask(world, stack, **mirrored)["supplies"]
    assert {*unjoined["images"], scheduler} == set(supplies["images"]) and "kube-scheduler" in unjoined["unlisted"][0]


# Both


def plugin_file(kind, name):
    return importlib.import_module(f"ansible_collections.accel.nodes.plugins.{kind}.{name}")


def paths_in(value, documented, above=""):
    """Yield the path of each key of a result, and require that its value has the documented type."""
    for key, each in value.items():
        yield above + key
        entry = documented.get(key)
        if entry and each is not None:
            assert type(each).__name__ == entry["type"], key
            items = each if isinstance(each, list) else [each]
            assert {type(item).__name__ for item in items} <= {entry.get("elements", entry["type"])}, key
            for item in items if "contains" in entry else ():
                yield from paths_in(item, entry["contains"], f"{above}{key}.")


def documented_paths(documented, above=""):
    for key, entry in documented.items():
        yield above + key
        yield from documented_paths(entry.get("contains", {}), f"{above}{key}.")


@pytest.mark.parametrize(("name", "plugin"), [("node_health_info", node_health), ("stack_info", stack)])
def test_the_documentation_has_exactly_the_keys_that_are_returned(simulate, name, plugin):
    world = simulate(Fleet(("amd", "ascend"), bare=True))
    world.run(Run("node_setup", limit=0, faults=(Fault("kill", "reboot"),)))
    documented = yaml.safe_load(plugin_file("modules", name).RETURN)
    results = [ask(world, plugin, "n1"), ask(world, plugin, "n2", **HAMI)]
    assert [result.keys() for result in results] == [documented.keys()] * 2
    assert {path for result in results for path in paths_in(result, documented)} == set(documented_paths(documented))


def run_action(name, execute, args=None, **variables):
    """Run the real action plugin over a scripted connection."""

    class Action(plugin_file("action", name).ActionModule):
        def read_variables(self):
            return variables

        def _execute_module(self, **_):
            assert self._task.check_mode
            return execute()

        def _early_needs_tmp_path(self):
            return False

    context = SimpleNamespace(no_log=False)
    connection = SimpleNamespace(_shell=SimpleNamespace(tmpdir=None), _play_context=context)
    task = SimpleNamespace(args=args or {}, async_val=0, check_mode=False, diff=False)
    return Action(task, connection, context, None, None, None).run(task_vars={"inventory_hostname": "n1"})


def lose_contact():
    raise AnsibleConnectionFailure("No route to host")


@pytest.mark.parametrize(("name", "always"), [("node_health_info", {"healthy": False}), ("stack_info", {})])
@pytest.mark.parametrize(
    ("execute", "given", "outcome", "said"),
    [
        (lose_contact, {}, "unreachable", "No route to host"),
        (lambda: {"failed": True, "hung": "A read does not return"}, {}, "unreachable", "The node hangs"),
        (lambda: {"failed": True, "msg": "token=MadeUp-1"}, {}, "failed", "token=[removed]"),
        (lambda: {"answers": []}, {}, "failed", "IndexError in calls.py"),
        (None, {"accel_pool": "NOT A POOL"}, "failed", "accel_pool holds"),
        (None, {"args": {"rocm_version": "6.4.3"}}, "failed", "takes no options, and got rocm_version"),
    ],
)
def test_a_task_without_a_result_says_why(name, always, execute, given, outcome, said):
    result = run_action(name, execute, **given)
    assert said in result.pop("msg") and result == {"changed": False, outcome: True, **always}
