"""Which plugin a node gets, what it has to prove, and how it switches, on synthetic observations."""

from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend import offers, state
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend.state import Chip
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend.vendor import Ascend
from ansible_collections.accel.nodes.plugins.plugin_utils._components.nvidia.kubernetes import NvidiaKubernetes
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Disruption, Health, Offer, Probe
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import Member, Situation, Target
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import gate, probe
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node, edited
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.pods import Pod
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import labels as marks
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import plugins
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.hami import add_on, ascend
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.hami.ascend import AscendWithHami
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.hami.nvidia import NvidiaWithHami
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.scheduler import Kubernetes

from tests.unit.observations import ALL, bare, settings

ASCEND = AscendWithHami()
HAMI = {"device_plugins_hami_version": "2.9.0"}
THEIRS = Pod(
    "kube-system",
    "theirs",
    owner="DaemonSet",
    images=("ascend-k8sdeviceplugin:v7.3.0",),
    node_selector={"host-arch": "huawei-arm", "accelerator": "huawei-Ascend910"},
)
THEIR_HAMI = replace(THEIRS, images=("projecthami/ascend-device-plugin:v1.2.0",), node_selector={"ascend": "on"})
JOB = Pod("ml", "train", owner="Job", claims={"huawei.com/Ascend910": 1})


@pytest.fixture(autouse=True)
def driver(monkeypatch):
    """What the driver's side would make of npu-smi."""
    for module in (ascend, offers, state):
        monkeypatch.setattr(module, "chips", lambda observed: [Chip(name, 0, 0, 0, "") for name in observed["names"]])
    monkeypatch.setattr(state, "installed", lambda _: {"driver": "25.2.0"})
    monkeypatch.setattr(offers, "gids", lambda *_: [1900])
    monkeypatch.setattr(Ascend, "description", lambda *_: {})


def host(model="910B", names=("910B3", "910B3"), vendor="ascend"):
    return bare(accelerators=[{"vendor": vendor, "model": model}], names=names)


def changes(node, running=(), scope=ALL, **variables):
    situation = Situation(settings(**variables), frozenset(scope), host(), Target.unchanged(host()))
    return plugins.changes(situation, node, running)


def marked(node, scope=ALL, **variables):
    return edited(node, gate.resume, marks.edit(settings(**variables), frozenset(scope), host(), {}))


def drained(node, running, **variables):
    chosen = settings(**variables)
    labels = plugins.foreign_pause_labels(chosen, host(), running)
    return edited(node, plugins.before_pause(chosen, host(), running), gate.pause(labels))


@pytest.mark.parametrize(
    ("version", "model", "name", "resource", "units", "smallest"),
    [
        (None, "910C", "Ascend910", "Ascend910", 1, None),
        (None, "310P", "310P3", "Ascend310P", 1, None),
        ("2.4.1", "310P", "310P3", "Ascend310P", 7, 3072),
        ("2.6.1", "910B", "910B3", "Ascend910B", 4, 16384),
        ("2.7.0", "910", "910A", "Ascend910A", 15, 2184),
        ("2.9.0", "910C", "Ascend910", "Ascend910C", 1, None),
        ("2.10.0", "910C", "Ascend910", "Ascend910C", 4, None),
        ("2.8.3", "910B", "910B4-1", "Ascend910B4-1", 4, 16384),
    ],
)
def test_the_node_advertises_slices_and_proves_the_smallest(version, model, name, resource, units, smallest):
    found = ASCEND.offers(settings(device_plugins_hami_version=version), host(model, [name] * 2), 1)
    (offer,) = found.offers
    assert (offer.resource, offer.allocatable) == (f"huawei.com/{resource}", 2 * units)
    slices = [((f"{offer.resource}-memory", str(smallest)),)] if smallest else []
    assert [each.other_limits for each in offer.probes] == [(), *slices]
    assert {(each.gids, each.scheduler) for each in offer.probes} == {((1900,), version and "hami-scheduler")}
    assert offer.resource in found.warnings[0]


@pytest.mark.parametrize(
    ("version", "observed", "message"),
    [
        ("2.10.0", host(names=["910B2C"]), "no entry for the chip 910B2C"),
        ("2.5.3", host(names=["910B2"]), "no entry for the chip 910B2"),
        ("2.8.3", host("910C", []), "no entry for any chip of the 910C family"),
        ("2.9.0", host(names=["910B3", "910B4"]), "several kinds"),
        (None, host("unknown", []), "for the model unknown is unknown"),
    ],
)
def test_a_chip_without_an_entry_is_refused_and_never_passes(version, observed, message):
    chosen = settings(device_plugins_hami_version=version)
    with pytest.raises(Refusal, match=message):
        Kubernetes().resolve(Member(chosen, ALL, observed))
    (fault,) = ASCEND.offers(chosen, observed, 1).faults
    assert message in fault.message


@pytest.mark.parametrize(
    ("version", "model", "name", "said"),
    [
        ("2.7.1", "910B", "910B4-1", ["twice the memory", "2.8"]),
        ("2.9.0", "910C", "Ascend910", ["1 becomes 2", "odd"]),
        ("2.10.0", "910C", "Ascend910", ["1 becomes 2", "odd", "never starts"]),
    ],
)
def test_slices_that_a_release_gets_wrong_are_not_advised(version, model, name, said):
    text = " ".join(ASCEND.offers(settings(device_plugins_hami_version=version), host(model, [name] * 2), 1).warnings)
    assert [words for words in said if words not in text] == []
    assert "for a slice" not in text


def test_a_node_without_a_driver_is_admitted_by_its_family():
    Kubernetes().resolve(Member(settings(**HAMI), ALL, host(names=[])))
    assert ASCEND.offers(settings(**HAMI), host(names=[]), 1) == Health()


def test_a_driver_too_old_for_the_plugin_is_reported():
    assert "asks for driver 25.5 or newer, not 25.2.0" in ASCEND.offers(settings(**HAMI), host(), 1).warnings[-1]
    assert len(ASCEND.offers(settings(device_plugins_hami_version="2.8.3"), host(), 1).warnings) == 1


@pytest.mark.parametrize("vendor", ["ascend", "amd"])
def test_memory_scaling_is_for_nvidia_alone(vendor):
    chosen = settings(**HAMI, device_plugins_hami_memory_scaling=1.2)
    add_on.resolve(Member(chosen, ALL, host(vendor="nvidia")))
    with pytest.raises(Refusal, match="only HAMi's NVIDIA code reads it"):
        add_on.resolve(Member(chosen, ALL, host(vendor=vendor)))


@pytest.mark.parametrize(("old", "new"), [({}, HAMI), (HAMI, {})])
def test_a_switch_takes_a_drain_even_if_the_old_pod_is_gone(old, new):
    node = marked(Node("n"), **old)
    assert not any(change.disruption for change in changes(node, **old))
    assert Disruption.RESTART in [change.disruption for change in changes(node, **new)]
    selectors = [key for key in marked(node, **new).labels if key in plugins.selector_labels()]
    assert selectors == ["accel.nodes/hami-ascend-plugin" if new else "accel.nodes/ascend-device-plugin"]
    assert marked(node, ["device_plugins"], **new) == marked(node, **new)
    assert ("ascend" in marked(node, **new).labels) == bool(new)
    with pytest.raises(Refusal, match="asks for another plugin"):
        changes(node, scope=["kernel"], **new)


def test_chips_that_a_vanished_plugin_handed_out_are_freed_first():
    assert changes(Node("n"), [JOB], **HAMI)[0].disruption is Disruption.RESTART


def test_one_claim_on_a_sliced_resource_may_be_all_there_is():
    (offer,) = ASCEND.offers(settings(**HAMI), host(), 1).offers
    assert probe.free_devices(offer, [replace(JOB, claims={offer.resource: 1})]) == 0


def test_a_foreign_plugin_is_retired_across_a_killed_run_and_can_be_handed_back():
    node = Node("n", labels=dict(THEIRS.node_selector))
    assert "by removing the label accelerator=huawei-Ascend910" in changes(node, [THEIRS], **HAMI)[0].summary
    again = drained(drained(node, [THEIRS], **HAMI), [], **HAMI)  # the second run no longer sees the pod
    done = marked(again, **HAMI)
    assert (done.labels.get("accelerator"), done.labels["host-arch"]) == (None, "huawei-arm")
    assert "accelerator" not in marked(done).labels
    back = marked(done, device_plugins_ascend_enabled=False)
    assert THEIRS.node_selector.items() <= back.labels.items()
    assert "accel.nodes/retired" not in back.annotations


def test_a_plugin_left_in_charge_only_pauses_for_a_drain():
    off = {"device_plugins_ascend_enabled": False}
    node = drained(Node("n", labels=dict(THEIRS.node_selector)), [THEIRS], **off)
    assert node.labels["accelerator"] == "paused"
    assert marked(node, **off).labels["accelerator"] == "huawei-Ascend910"
    assert changes(node, [THEIRS], **off) == []


@pytest.mark.parametrize(
    ("pod", "variables", "message"),
    [
        (THEIRS, {}, "Another Ascend device plugin"),
        (THEIR_HAMI, {}, "Another Ascend device plugin"),
        (THEIR_HAMI, HAMI, "Another HAMi Ascend device plugin"),
        (replace(THEIRS, node_selector={"kubernetes.io/arch": "arm64"}), HAMI, "no label of the Node"),
        (replace(THEIRS, owner="Node"), HAMI, "no label of the Node"),
    ],
)
def test_a_plugin_that_cannot_be_retired_is_refused(pod, variables, message):
    with pytest.raises(Refusal, match=message):
        changes(Node("n"), [pod], **variables)


def test_hamis_nvidia_plugin_takes_the_place_of_nvidias():
    def wanted(**variables):
        return NvidiaWithHami().plugins(settings(**variables), host(vendor="nvidia"))

    shared = wanted(**HAMI)
    assert (shared.daemon_sets, shared.rivals) == ({}, ("nvidia-device-plugin",))
    assert (shared.objects, tuple(shared.charted)) == (wanted().objects, wanted().rivals)
    assert wanted(**HAMI, device_plugins_hami_memory_scaling=1.5).charted != shared.charted
    assert wanted(**HAMI, device_plugins_nvidia_enabled=False).charted == {}


def test_nvidias_probes_go_through_the_scheduler_and_into_a_slice(monkeypatch):
    own = Health(offers=(Offer("nvidia.com/gpu", 8, (Probe(("sh",)), Probe((), "sample", 1))),))
    monkeypatch.setattr(NvidiaKubernetes, "offers", lambda *_: own)
    assert NvidiaWithHami().offers(settings(), host(vendor="nvidia"), 8) == own
    (offer,) = NvidiaWithHami().offers(settings(**HAMI), host(vendor="nvidia"), 8).offers
    assert offer.allocatable == 80
    assert [(each.units, bool(each.other_limits)) for each in offer.probes] == [(8, False), (1, True), (1, True)]
    assert {each.scheduler for each in offer.probes} == {"hami-scheduler"}
