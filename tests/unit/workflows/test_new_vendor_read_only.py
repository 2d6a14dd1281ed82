"""A vendor that only this file registers gets through audit.yml and diagnose.yml. Its node is synthetic."""

import tarfile

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._components import registry
from ansible_collections.accel.nodes.plugins.plugin_utils._components.audit_support import AuditSupport, Rating
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Fault, Health
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import store
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.pods import COMPONENT, Pod
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.audit import steps as audit
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.diagnose import cluster, event_log, workload
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.diagnose import steps as diagnose

from tests.unit.audit_samples import containerd
from tests.unit.controllers import Controller, host_state
from tests.unit.kube.test_drain import raw
from tests.unit.observations import bare, settings
from tests.unit.placements import placed
from tests.unit.schedulers.kubernetes.test_vendors import Acme


class AcmeAudit(AuditSupport):
    def rating(self, settings, observed):
        return Rating("green", "Acme has tested it")

    def serves(self, settings, observed, version):
        return Rating("green", "any image runs")


class AuditedAcme(Acme):
    audit = AcmeAudit()

    def judge(self, settings, observed, count):
        return Health(tuple(Fault(*each) for each in observed["vendors"]["acme"]["faults"]), allocatable=count)


class Quiet(Controller):
    said = ""

    def say(self, text):
        self.said += text


@pytest.fixture(autouse=True)
def acme(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "VENDORS", (*registry.VENDORS, AuditedAcme()))
    monkeypatch.setattr(store, "directory", lambda: tmp_path)


def node(*faults):
    chip = {"vendor": "acme", "model": "X1", "pci_id": "acac:0001", "pci_address": "0000:11:00.0"}
    own = {"accelerators": [chip], "vendors": {"acme": {"faults": faults}}, "modules": {}, "device_nodes": {}}
    return bare(activity__joined=False, containerd=containerd()) | own


def test_no_vendor_can_leave_out_its_ratings():
    assert AuditSupport.__abstractmethods__ == {"rating", "serves"}


def test_the_audit_judges_its_nodes_and_proposes_an_inventory(tmp_path):
    output = {"audit_report_dir": str(tmp_path / "report"), "audit_proposal": str(tmp_path / "proposal.yml")}
    for name, observed in (("good", node()), ("bad", node(("chip", "it is cold")))):
        host = host_state(name, observed=observed, **output)
        host.result.state, host.policy = host, audit.POLICY
        audit._OBSERVED.of(name).put(audit._Observed(host.result))
    audit.report(Quiet(), ["good", "bad"])
    assert audit.verdict("good") == {"msg": "clean"}
    assert audit.verdict("bad")["checks"] == ["health"]
    assert '"good":' in (tmp_path / "proposal.yml").read_text().partition("accel_outliers")[0]


def test_the_diagnosis_gives_its_own_remedy_and_not_that_of_another_vendors_check(tmp_path):
    observed = node(("fabric", "the ring is open; plug the cable in"))
    host = host_state("n", observed=observed, diagnose_archive_dir=str(tmp_path / "support"))
    host.result.state = host
    store.save(host.result)
    diagnose._LOGS.of("n").put({})
    diagnose._NEWS.of("n").put(event_log.News())
    diagnose.explain(controller := Quiet(), ["n"])
    assert diagnose.verdict("n")["causes"] == ["faulty device", "not joined"]
    assert "Fix: Plug the cable in" in controller.said
    with tarfile.open(next((tmp_path / "support").iterdir())) as archive:
        assert any(name.endswith("hosts/n/state.json") for name in archive.getnames())


def test_the_diagnosis_knows_its_plugin_and_its_resources():
    def names(*running):
        offering = Node("n", allocatable={"acme.example/chip": "1"})
        return {cause.name for cause in cluster.causes(settings(), node(), placed(offering, running), [])} - {
            "node not ready"
        }

    assert names() == {"no device plugin"}
    assert not names(Pod("kube-system", "p", labels={COMPONENT: "acme-plugin"}, ready=True))
    pod = raw("p")
    pod["spec"]["containers"][0]["resources"]["limits"] = {"acme.example/chip": "1"}
    assert not list(workload.on_its_node(pod, settings(), node(), {}))
