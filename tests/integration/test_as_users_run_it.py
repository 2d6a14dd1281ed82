"""One converged node, reached through inventories as people write them and through the installed collection."""

import json
import shutil
import subprocess
from datetime import datetime, timezone

import pytest
import yaml

from tests.integration.fleet import KERNEL, Run
from tests.lab import host
from tests.lab.inventory import GROUP_VARS

BOM = "\ufeff"
# Hand-edited: a comment after a value, single quotes and a continued line.
GRUB = """GRUB_DEFAULT='0'  # the newest\nGRUB_CMDLINE_LINUX_DEFAULT="quiet \\\n  splash"\nGRUB_TERMINAL=console\n"""


@pytest.fixture(scope="module", autouse=True)
def converged(fleet):
    node = fleet.lab.node("n1")
    node.run("cat > /etc/default/grub; update-grub", input=GRUB)
    node.run("useradd -m deploy; cp -r /root/.ssh /home/deploy; chown -R deploy /home/deploy")
    node.run("echo 'deploy ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/deploy")
    fleet.succeed("node_setup", ansible_user="deploy")
    assert {"quiet", "splash"} <= set(fleet.sh("n1", "cat /proc/cmdline").split())


@pytest.fixture(scope="module")
def variables(fleet):
    """The lab's, as one flat mapping."""
    lab = json.loads((fleet.lab.inventory / "hosts.yml").read_text())["all"]["vars"]
    return lab | yaml.safe_load(GROUP_VARS.read_text()) | {"ansible_host": fleet.lab.node("n1").address}


def run(fleet, *argv, **options):
    result = fleet.lab.run(argv, stderr=subprocess.STDOUT, **options)
    print(result.stdout)
    return Run(result.returncode, result.stdout)


def play(fleet, inventory, *arguments):
    return run(fleet, "ansible-playbook", "-i", inventory, "playbooks/node_setup.yml", *arguments)


def assert_converged(result):
    assert (result.status, result.verdicts, result.changed) == (0, {"n1": "ok"}, 0)
    shown = result.output.replace("$REDACTED$", KERNEL)  # ansible-core 2.22 masks a value that was vaulted
    assert f"kernel {KERNEL}, rocm 6.4.3" in shown


def ini(variables):
    lines = "".join(
        f"{name} = {value if isinstance(value, str) else json.dumps(value)}  \n" for name, value in variables.items()
    )
    return f"[kube_node]\nn1 ip=10.0.0.1\n[kube_control_plane]\n[k8s_cluster:children]\nkube_node\n[all:vars]\n{lines}"


def test_a_kubespray_ini_with_a_mark_crlf_stray_spaces_a_vaulted_value_and_a_user_who_becomes_root(
    fleet, variables, tmp_path
):
    typed = {name: value for name, value in variables.items() if name != "kernel_version"}
    typed |= {"ansible_user": "deploy", "rocm_version": "v6.4.3"}
    (tmp_path / "inventory.ini").write_bytes((BOM + ini(typed)).replace("\n", "\r\n").encode())
    (tmp_path / "vault").write_text("open sesame")
    vault = ["--vault-password-file", tmp_path / "vault"]
    secret = fleet.lab.run(
        ["ansible-vault", "encrypt_string", *vault, f" {KERNEL}", "--name", "kernel_version"], check=True
    )
    theirs = yaml.safe_dump({"node_labels": {"a": "b"}, "containerd_version": 1.7, "container_manager": "containerd"})
    host.write(tmp_path / "group_vars/k8s_cluster/k8s-cluster.yml", f"{theirs}{secret.stdout}\n")
    assert_converged(play(fleet, tmp_path / "inventory.ini", *vault, "--limit", "kube_node"))


def test_yaml_with_a_byte_order_mark_and_strings_on_the_command_line(fleet, variables, tmp_path):
    text = BOM + yaml.safe_dump({"all": {"hosts": {"n1": variables}}}).replace("\n", "\r\n")
    (tmp_path / "hosts.yml").write_bytes(text.encode())
    strings = "accel_allow_reboot=no accel_device_count=2 accel_verify_waive=pcie,xgmi kernel_args=[]"
    assert_converged(play(fleet, tmp_path / "hosts.yml", "-e", strings, "--tags", "kernel,rocm,device_plugins"))


def test_an_ini_that_ansible_cannot_read_is_no_empty_fleet(fleet, variables, tmp_path):
    (tmp_path / "hosts").write_text(ini(variables).replace("[kube_node]", "[kube_node"))
    result = play(fleet, tmp_path / "hosts")
    assert result.status != 0
    assert "Completely failed to parse inventory source" in result.output


def test_a_user_whose_sudo_asks_for_a_password(fleet, tmp_path):
    node = fleet.lab.node("n1")
    node.run("useradd -m asks; cp -r /root/.ssh /home/asks; chown -R asks /home/asks; echo asks:Sesame9 | chpasswd")
    node.run("echo 'asks ALL=(ALL) ALL' > /etc/sudoers.d/asks")
    without = fleet.play("node_setup", ansible_user="asks")
    assert without.verdicts == {"n1": "REFUSED"}
    assert "Missing sudo password" in without.output
    (tmp_path / "password").write_text("Sesame9")
    result = fleet.play("node_setup", "--become-password-file", str(tmp_path / "password"), ansible_user="asks")
    assert_converged(result)
    assert "Sesame9" not in result.output


def test_the_lock_of_another_controller_is_taken_over_only_by_name(fleet):
    now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {"holderIdentity": "theirs"}}
    lease["spec"]["renewTime"], lease["metadata"] = now, {"name": "accel-nodes", "namespace": "kube-system"}
    fleet.apply(lease)
    refused = fleet.play("node_setup", node_labels_extra={"rack": "r1"}, accel_lock_takeover="another")
    taken = fleet.play("node_setup", node_labels_extra={"rack": "r1"}, accel_lock_takeover="theirs")
    assert refused.verdicts == {"n1": "REFUSED"}
    assert "set accel_lock_takeover=theirs" in refused.output
    assert (taken.status, fleet.node("n1")["metadata"]["labels"].get("rack")) == (0, "r1")
    fleet.succeed("node_setup")


def test_a_misspelt_variable_is_named(fleet):
    result = fleet.play("node_setup", kernel_agrs="quiet")
    assert result.verdicts == {"n1": "REFUSED"}
    assert "Did you mean kernel_args?" in result.output


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository with what git would give a user, uncommitted work included."""
    directory = tmp_path_factory.mktemp("source")
    for name in ("galaxy.yml", "README.md", "LICENSE", "requirements.txt", "bindep.txt"):
        shutil.copy(host.CHECKOUT / name, directory)
    for name in ("collections", "docs", "meta", "playbooks", "plugins", "roles"):
        shutil.copytree(
            host.CHECKOUT / name, directory / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    author = ["-c", "user.name=lab", "-c", "user.email=lab@lab.test"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "The collection"]):
        host.run(["git", *command], cwd=directory)
    return directory


def install(fleet, what, tmp_path):
    """Gives the environment of a user who has never seen the checkout, or its ansible.cfg."""
    (tmp_path / "ansible.cfg").touch()
    env = {"ANSIBLE_CONFIG": str(tmp_path / "ansible.cfg"), "ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "collections")}
    env["ANSIBLE_HOME"] = str(tmp_path / "home")
    fleet.lab.run(["ansible-galaxy", "collection", "install", "--offline", what], env=env, cwd=tmp_path, check=True)
    return env


def test_the_built_collection_runs_from_another_directory_and_ansible_builder_finds_its_needs(fleet, source, tmp_path):
    fleet.lab.run(["ansible-galaxy", "collection", "build", "--output-path", tmp_path], cwd=source, check=True)
    env = install(fleet, next(tmp_path.glob("*.tar.gz")), tmp_path)
    assert_converged(run(fleet, "ansible-playbook", "accel.nodes.node_setup", env=env, cwd=tmp_path))
    needs = run(fleet, "ansible-builder", "introspect", tmp_path / "collections", cwd=tmp_path).output
    libraries = [line for line in (source / "requirements.txt").read_text().split() if "ansible-core" not in line]
    assert all(name in needs for name in (*libraries, "openssh-clients"))


def test_the_collection_from_a_git_url_runs_through_ansible_runner(fleet, source, tmp_path):
    env = install(fleet, f"git+file://{source}", tmp_path)
    command = [
        "ansible-runner",
        "run",
        tmp_path / "job",
        "-p",
        "accel.nodes.node_setup",
        "--inventory",
        fleet.lab.inventory,
    ]
    result = run(fleet, *command, env={**env, "ANSIBLE_NOCOLOR": "1"}, cwd=tmp_path)
    assert_converged(Run(result.status, result.printed.replace("\r", "")))
    assert next(tmp_path.glob("job/artifacts/*/status")).read_text() == "successful"


@pytest.mark.parametrize("library", ["kubernetes", "tomlkit"])
def test_a_missing_library_gives_the_command_that_installs_it(fleet, tmp_path, library):
    (tmp_path / f"{library}.py").write_text("raise ImportError")
    command = fleet.lab.playbook_command(
        "node_setup", "--check", container_runtime_handlers={"other": "/usr/sbin/runc"}
    )
    result = run(fleet, *command, env={"PYTHONPATH": str(tmp_path)})
    assert result.verdicts == {"n1": "REFUSED"}
    assert f"-m pip install {library}" in result.output
