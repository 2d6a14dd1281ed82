"""What passes from one playbook to the next within one ansible-playbook."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import store
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import HostResult, Verdict
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in import keys


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "directory", lambda: tmp_path)


def test_a_new_run_forgets_the_last_ones_findings_and_keeps_the_hosts_that_were_just_observed():
    keys.JUDGED.of("n1").put(keys.Judged(level="quick"))
    store.save(HostResult("n1", Verdict.SKIPPED))
    assert keys.JUDGED.of("n1").require().level == "quick"
    assert keys.JUDGED.of("n2").get() is None
    store.begin_run()
    assert keys.JUDGED.of("n1").get() is None
    assert store.load("n1").verdict is Verdict.SKIPPED


def test_a_step_that_comes_before_the_plan_is_refused():
    with pytest.raises(Refusal, match="--start-at-task"):
        store.RUN.require()
