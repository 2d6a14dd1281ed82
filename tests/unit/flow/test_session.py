"""Which of a task's failures are a loss of contact, and so roll nothing back."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core.errors import Interruption
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import calls


def refusal_for(**result):
    with pytest.raises(Refusal) as raised:
        for require in (calls.require_contact, calls.require_success):
            require({"failed": True, "msg": "no result", **result})
    return raised.value


@pytest.mark.parametrize(
    ("status", "cause"), [(255, "closed"), (-13, "closed"), (129, "SIGHUP"), (137, "SIGKILL"), (143, "SIGTERM")]
)
def test_a_module_that_was_cut_off_is_an_interruption(status, cause):
    refusal = refusal_for(rc=status, module_stdout="", module_stderr="closed")
    assert isinstance(refusal, Interruption)
    assert cause in str(refusal)


@pytest.mark.parametrize("status", [1, 127, 134, 139])
def test_a_module_that_crashed_is_a_failure(status):
    assert not isinstance(refusal_for(rc=status, module_stdout=""), Interruption)


@pytest.mark.parametrize("status", [137, 255])
def test_the_status_of_a_command_that_a_module_ran_is_a_failure(status):
    assert not isinstance(refusal_for(rc=status), Interruption)
