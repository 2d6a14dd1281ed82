"""The read-only playbooks judge a joined host's device plugin even where they have not read its Node."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.standalone import StandalonePlacement
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.audit import findings
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.diagnose.host import host_causes

from tests.unit.ascend_nodes import npu_smi, working
from tests.unit.observations import settings


@pytest.mark.parametrize(("chip", "served"), [("910B3", True), ("910B9", False)])
def test_a_chip_that_hami_does_not_know_is_a_fault(chip, served):
    answers = npu_smi()
    observed = working(npu__npu_smi=answers | {"info": answers["info"].replace("910B3", chip)})
    chosen = settings(device_plugins_hami_version="2.9.0")
    audited = [
        each.summary for each in findings.of_node(chosen, observed, StandalonePlacement()) if each.check == "health"
    ]
    assert any(summary.startswith("plugin: HAMi 2.9.0 has no entry") for summary in audited) != served
    assert ("device plugin refused" in [cause.name for cause in host_causes(chosen, observed)]) != served
