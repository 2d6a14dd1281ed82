"""The collection within a user's site.yml: hooks, the fact, the result file, Events, and accel_roles."""

import pytest

from tests.integration.fleet import KERNEL, NEW_KERNEL
from tests.integration.site_project import Site

pytestmark = pytest.mark.long

OLD = {"kernel_version": KERNEL, "rocm_version": "6.4.3"}
NEW = OLD | {"kernel_version": NEW_KERNEL}
IN_A_WAVE = ["before_drain n1", "drained n1", "before_release n1"]


@pytest.fixture(scope="module", autouse=True)
def serving(fleet):
    fleet.succeed("node_setup", **OLD)
    fleet.deploy("web", 1, gpus=1)


@pytest.fixture
def site(fleet, tmp_path):
    site = Site(fleet, tmp_path)
    site.events("n1")
    return site


def test_check_mode_writes_the_plan_and_runs_only_the_last_hook(fleet, site):
    assert site.imports("rolling_upgrade", "--check", **NEW).status == 0
    host = site.result["hosts"]["n1"]
    assert (site.result["check_mode"], site.result["waves"], host["verdict"]) == (True, [["n1"]], "would change")
    assert host["changes"] == {"kernel": {"old": KERNEL, "new": NEW_KERNEL}}
    assert host["evicted"] == [f"default/{pod['metadata']['name']}" for pod in fleet.pods("web").values()]
    assert site.events("n1") == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "there is no file"),
        ("- no_such_module: {}", "cannot be loaded"),
        ("- hosts: all\n  tasks: []", "is a playbook"),
        ("- debug: [", "cannot be loaded"),
        ("# nothing yet", "holds no list of tasks"),
        ("- block: [{meta: end_host}]", "would cut the run short"),
        ("- {command: 'true', notify: restart}", "notifies a handler"),
        ("- include_role: {name: firmware}", "Add its directory to roles_path"),
    ],
)
def test_a_hook_that_cannot_run_is_refused_at_the_plan(fleet, site, content, cause):
    path = site.directory / "hooks/drained.yml"
    path.write_text(content) if content else path.unlink()
    assert site.imports("rolling_upgrade", **NEW).status == 2
    assert (site.order, site.result["hosts"]["n1"]["verdict"]) == (["finished"], "REFUSED")
    assert cause in site.result["hosts"]["n1"]["reason"]
    assert site.events("n1") == []


def test_a_panic_is_rolled_back_and_reported(fleet, site):
    fleet.lab.node("n1").fault("kernel-panics", when_kernel=NEW_KERNEL)
    try:
        assert site.imports("rolling_upgrade", **NEW).status == 2
    finally:
        fleet.lab.node("n1").repair()
    assert site.order == [*IN_A_WAVE, "on_failure n1", "finished"]
    host = site.given("on_failure")
    assert (host["verdict"], host["changes"], host["stack"]["kernel"]) == ("ROLLED BACK", {}, KERNEL)
    assert NEW_KERNEL in host["reason"]
    assert site.result == site.given("finished")
    assert (site.result["outcome"], site.result["failed"], site.result["hosts"]) == ("stopped", ["n1"], {"n1": host})
    assert "RolledBack" in fleet.lab.kubectl("describe", "node", fleet.lab.node("n1").kubernetes_name).stdout
    assert site.events("n1") == ["Gated", "RolledBack", "Released"]
    fleet.assert_serves("n1", KERNEL, "6.4.3")


def test_an_upgrade_runs_each_hook_in_its_place(fleet, site):
    fleet.lab.kubectl("rollout", "status", "deployment/web", "--timeout=120s")
    pods = [f"default/{pod['metadata']['name']}" for pod in fleet.pods("web").values()]
    node = fleet.lab.node("n1").kubernetes_name
    for hook, cordoned, kernel in zip(IN_A_WAVE, ("", "true", "true"), (KERNEL, KERNEL, NEW_KERNEL), strict=True):
        ask = f"kubectl get node {node} -o jsonpath={{.spec.unschedulable}}"
        site.hook(
            hook.split()[0],
            {"command": ask, "delegate_to": "localhost", "register": "cordon"},
            {"command": "uname -r", "register": "kernel"},
            {"assert": {"that": [f"cordon.stdout == '{cordoned}'", f"kernel.stdout == '{kernel}'"]}},
        )
    assert site.imports("rolling_upgrade", **NEW, accel_retry_failed=True).status == 0
    assert site.order == [*IN_A_WAVE, "finished", "fact n1"]
    fact, changes = site.given("fact"), {"kernel": {"old": KERNEL, "new": NEW_KERNEL}}
    assert (fact["verdict"], fact["changes"], fact["evicted"]) == ("verified", changes, pods)
    assert site.given("before_drain")["changes"] == changes
    assert site.given("before_release")["verdict"] is None
    assert (site.result["format"], site.result["outcome"], site.result["hosts"]) == (1, "finished", {"n1": fact})
    assert site.events("n1") == ["Gated", "Released"]
    fleet.assert_serves("n1", NEW_KERNEL, "6.4.3")


def test_a_host_without_work_gets_its_fact_and_no_hook(site):
    assert site.imports("rolling_upgrade", **NEW).status == 0
    assert (site.order, site.given("fact")["verdict"]) == (["finished", "fact n1"], "ok")


def test_a_failing_hook_before_the_drain_leaves_the_node_in_service(fleet, site):
    site.hook("before_drain", {"name": "Ask for {{ '{{ 6 * 7 }}' }}", "fail": {"msg": "made-up-secret"}})
    assert site.imports("rolling_upgrade", **OLD).status == 2
    assert site.order == ["on_failure n1", "finished"]
    reason = site.given("on_failure")["reason"]
    assert "The hook before_drain failed in the task 'Ask for " in reason and "made-up-secret" not in reason
    assert site.events("n1") == []
    fleet.assert_serves("n1", NEW_KERNEL, "6.4.3")


def test_an_include_that_fails_in_a_hook_is_a_failure_like_any_other(site):
    site.hook("before_drain", {"include_tasks": "missing.yml"})
    assert site.imports("rolling_upgrade", **OLD).status == 2
    assert (site.order, site.result["outcome"]) == (["on_failure n1", "finished"], "stopped")


def test_a_hook_that_loses_its_connection_for_a_moment_keeps_the_node_out(fleet, site):
    boot = fleet.boot_id("n1")
    site.hook("drained", {"name": "Flash", "command": "true", "vars": {"ansible_ssh_args": "-o ProxyCommand=false"}})
    assert site.imports("rolling_upgrade", **OLD).status == 2
    assert site.order == ["before_drain n1", "on_failure n1", "finished"]
    assert "The hook drained lost its connection in the task 'Flash'" in site.result["hosts"]["n1"]["reason"]
    assert (fleet.is_gated("n1"), fleet.boot_id("n1")) == (True, boot)
    assert site.events("n1") == ["Gated", "Quarantined"]


def test_hooks_may_take_long_and_reboot_and_have_handlers(fleet, site):
    ask = "kubectl -n kube-system get lease accel-nodes -o jsonpath={.spec.renewTime}"
    first = {"command": ask, "delegate_to": "localhost", "register": "first"}
    renewed = {**first, "register": "later", "until": "later.stdout != first.stdout", "retries": 30, "delay": 5}
    site.hook("drained", first, renewed, {"reboot": {}, "become": True})
    site.write("role/tasks/main.yml", [{"command": "true", "notify": "log"}])
    site.write("role/handlers/main.yml", [{"name": "log", **site.logs("handler")}])
    site.write("hooks/part.yml", [{"include_role": {"name": str(site.directory / "role")}}])
    site.hook("before_drain", {"import_tasks": "{{ part }}.yml"})
    assert site.imports("rolling_upgrade", **OLD, part="part").status == 0
    assert site.order[:3] == ["before_drain n1", "handler n1", "drained n1"]
    assert "accel-nodes" not in fleet.lab.kubectl("get", "leases", "-A").stdout
    fleet.assert_serves("n1", KERNEL, "6.4.3")


def test_a_failing_last_hook_fails_the_run_after_its_table(site):
    site.hook("finished", {"fail": {}})
    run = site.imports("rolling_upgrade", **OLD)
    assert (run.status, run.verdicts, site.result["outcome"]) == (2, {"n1": "ok"}, "finished")


def test_listed_roles_are_one_change(fleet, site):
    boots = len(fleet.lab.node("n1").boots())
    role = {"role": "accel.nodes.accel", "accel_roles": ["kernel", "rocm"]}
    play = {"hosts": "all", "gather_facts": False, "roles": [role], "tasks": [site.logs("fact", "accel_result")]}
    wanted = {"kernel_version": NEW_KERNEL, "rocm_version": "7.0.2", "node_labels_extra": {"rack": "r1"}}
    assert site.run([play], **wanted, accel_allow_drain=True).status == 0
    assert site.given("fact")["changes"].keys() == {"kernel", "rocm", "amdgpu"}
    assert (fleet.stack("n1"), len(fleet.lab.node("n1").boots())) == ((NEW_KERNEL, "7.0.2"), boots + 1)
    assert "rack" not in fleet.node("n1")["metadata"]["labels"]
