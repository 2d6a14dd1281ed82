"""What the real action lets through to Ansible, over a scripted connection. The secrets are made up."""

from types import SimpleNamespace

import pytest
from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure
from ansible.utils.display import Display
from ansible_collections.accel.nodes.plugins.plugin_utils._core.operations import Observe
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import calls
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.action import StepAction

ADDRESS = "https://ann:MadeUp@mirror.invalid"


def run(step, *, execute=None, command=None, diff=False):
    class Action(StepAction):
        def step(self, args, host):
            return step(self)

        def _execute_module(self, **_):
            return execute(self._connection._play_context)

        def _early_needs_tmp_path(self):
            return False

    context = SimpleNamespace(no_log=False)
    connection = SimpleNamespace(
        _shell=SimpleNamespace(tmpdir=None), _play_context=context, exec_command=lambda *_, **__: command(context)
    )
    task = SimpleNamespace(args={}, async_val=0, check_mode=False, diff=diff)
    return Action(task, connection, context, None, None, None).run(task_vars={"inventory_hostname": "n1"})


def observe(action):
    return {"answers": calls.run(action, [Observe({})])}


def test_a_diff_is_given_only_on_request_and_without_secrets():
    def step(_):
        return {"msg": ADDRESS, "diff": [{"before": f"URIs: {ADDRESS}"}]}

    assert run(step) == {"msg": "https://ann:[removed]@mirror.invalid"}
    assert run(step, diff=True)["diff"] == [{"before": "URIs: https://ann:[removed]@mirror.invalid"}]


def test_an_unforeseen_error_is_named_without_its_secret():
    with pytest.raises(AnsibleActionFail, match=r"ValueError in test_action\.py") as raised:
        run(lambda _: int(ADDRESS))
    assert "MadeUp" not in str(raised.value)
    assert raised.value.__cause__ is raised.value.__context__ is None


def test_an_uncaught_exception_on_a_node_has_a_message():
    """ansible-core 2.19 gives it no `msg`, only an `exception` with an `event`."""
    result = {"failed": True, "exception": SimpleNamespace(event=SimpleNamespace(msg="No module named 'mmap'"))}
    with pytest.raises(AnsibleActionFail, match="A task failed on the node: No module named 'mmap'"):
        run(observe, execute=lambda _: result)


@pytest.mark.parametrize("verbosity", [2, 3])
def test_verbose_output_gets_no_answer_of_a_node(monkeypatch, verbosity):
    monkeypatch.setattr(Display(), "verbosity", verbosity)
    assert run(observe, execute=lambda context: {"answers": [context.no_log]}) == {"answers": [verbosity == 3]}


def test_verbose_output_still_says_why_a_connection_failed(monkeypatch):
    def fail(context):
        raise AnsibleConnectionFailure("censored" if context.no_log else "Permission denied (publickey)")

    monkeypatch.setattr(Display(), "verbosity", 3)
    with pytest.raises(AnsibleActionFail, match="unreachable: Permission denied"):
        run(observe, execute=fail, command=fail)


def test_all_that_a_step_says_is_folded(monkeypatch):
    shown = []
    monkeypatch.setattr(Display(), "display", shown.append)
    run(lambda action: action.say(f"{'word ' * 30}{ADDRESS}") or {})
    assert shown == [f"{'word ' * 23}word\n    {'word ' * 6}https://ann:[removed]@mirror.invalid"]
