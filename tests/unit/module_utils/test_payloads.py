"""What Ansible's packer sends to a node, imported from its zip file by an interpreter that has nothing else.

No module runs here. The runner finds its programs and its PCI functions in a temporary directory.
"""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._vendors.registry import VENDORS

ROOT = Path(__file__).parents[3]
PLUGINS = "ansible_collections.accel.nodes.plugins"
MODULES = ("_node", "_burn_in", "_support_logs")  # those that load something by name
# In a process of its own, since Ansible's collection loader takes over the imports.
PACK = f"""
import datetime, inspect, pathlib, sys, zipfile
from ansible.plugins.loader import init_plugin_loader
init_plugin_loader([{str(ROOT / "collections")!r}])
from ansible.executor import module_common

more = dict()
if "extension_manager" in inspect.signature(module_common.recursive_finder).parameters:  # from ansible-core 2.19 on
    more.update(date_time=datetime.datetime.now(), extension_manager=module_common._builder.ExtensionManager())
elif hasattr(module_common, "ModuleMetadata"):
    more.update(date_time=datetime.datetime.now())
for name in {MODULES!r}:
    source = pathlib.Path({str(ROOT / "plugins/modules")!r}, name + ".py").read_bytes()
    with zipfile.ZipFile(name + ".zip", "w") as payload:
        module_common.recursive_finder(name, "{PLUGINS}.modules." + name, source, payload, **more)
"""
# Starts a burn-in as the module does, and prints the command that systemd would have been given.
START = f"""
import json, pathlib, shutil
from {PLUGINS}.module_utils._burn_in import control

control.HOME = pathlib.Path("home").absolute()
control.detached.is_active = lambda unit: False
control.journal.note = lambda top: None
commands = []
control.detached.check = commands.append
spec = json.loads(pathlib.Path("spec.json").read_text())
control.start(spec=spec, record=dict())
if spec["retries"]:
    shutil.rmtree(control.HOME / control._PACKAGE)  # as if a release with another layout had started it
    control.retry(steps=spec["retries"])
print(json.dumps(commands[-1]))
"""
# Runs the unit's module as `-m` does, but away from this machine's programs and devices.
RUN = """
import importlib, pathlib, runpy, sys
del sys.argv[0]
sys.path.insert(0, "")
package, programs = sys.argv[0].partition(".")[0], pathlib.Path("../bin").absolute()
importlib.import_module(package + "._system.commands").search_path = lambda: str(programs)
importlib.import_module(package + "._hardware.pci").SYSFS = pathlib.Path("../sys").absolute()
runpy.run_module(sys.argv[0], run_name="__main__")
"""
GPU = "0000:11:00.0"
NPU_TABLE = f"| 0     910B3 | OK | 90.0   50   0 / 0 |\n| 0            | {GPU} | 0  0 / 0 |"
SENSORS = {"": None, "amd": GPU, "nvidia": GPU, "ascend": "0/0"}


def python(*arguments, cwd):
    done = subprocess.run([sys.executable, "-B", *arguments], cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def isolated(source, code, cwd):
    """Run code that can import from `source` and the standard library alone."""
    return python("-I", "-S", "-c", f"import sys; sys.path.insert(0, {str(source)!r})\n{code}", cwd=cwd)


@pytest.fixture(scope="module")
def payloads(tmp_path_factory):
    directory = tmp_path_factory.mktemp("payloads")
    python("-c", PACK, cwd=directory)
    return {name: directory / f"{name}.zip" for name in MODULES}


@pytest.mark.parametrize(
    ("module", "code"),
    [
        (
            "_node",
            f"""from {PLUGINS}.module_utils import _operations
for name in [*_operations.FUNCTIONS, *_operations.OF_THE_MANAGER, *(n for v in VENDORS for n in v.operations)]:
    _operations.find(name)
for name in ("_packages.model", "_system.job", *("_vendors." + vendor.name for vendor in VENDORS)):
    _operations._module(name)""",
        ),
        ("_support_logs", "for vendor in VENDORS: load(vendor.name).support"),
        ("_burn_in", f"import {PLUGINS}.module_utils._burn_in.control"),
    ],
    ids=MODULES,
)
def test_a_payload_has_each_module_that_is_loaded_by_name(payloads, tmp_path, module, code):
    isolated(payloads[module], f"from {PLUGINS}.module_utils._vendors.registry import VENDORS, load\n{code}", tmp_path)


def test_an_observation_compiles_no_reader_and_no_solver_before_it_needs_one(payloads, tmp_path):
    code = f"from {PLUGINS}.module_utils import _observation\n_observation.managers.reader()\nprint(*sys.modules)"
    loaded = {name.partition(".module_utils.")[2] for name in isolated(payloads["_node"], code, tmp_path).split()}
    cheap = {"registry", "declaration", "nvidia_xids", *(f"{vendor.name}_declaration" for vendor in VENDORS)}
    assert {name.removeprefix("_vendors.") for name in loaded if name.startswith("_vendors.")} == cheap
    assert not [name for name in loaded if name.endswith(("_prepare", "_apply"))]


def start(directory, source, vendor, *, retry=False):
    """Start a burn-in from this source, on a machine at 50 degrees, and return the command of its unit."""
    for name, text in {
        f"sys/bus/pci/devices/{GPU}/hwmon/hwmon0/temp1_input": "50000",
        "bin/nvidia-smi": f"#!/bin/sh\necho '0000{GPU}, 50'",
        "bin/npu-smi": f"#!/bin/sh\necho '{NPU_TABLE}'",
    }.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(f"{text}\n")
        (directory / name).chmod(0o755)
    task = {"id": "t", "check": "load", "tool": "", "near": "", "files": {}, "timeout": 60, "image": ""}
    steps = [[task | {"script": "echo loaded"}]]
    spec = {"format": 1, "seconds": 1, "vendor": vendor, "max_temperature": None, "pod_patience": 1, "steps": steps}
    spec["devices"] = [{"name": GPU, "address": GPU, "sensor": SENSORS[vendor]}] if vendor else []
    (directory / "spec.json").write_text(json.dumps(spec | {"retries": steps if retry else []}))
    return json.loads(isolated(source, START, directory))


@pytest.mark.parametrize(
    ("vendor", "zipped", "retry"),
    [*((vendor, True, False) for vendor in SENSORS), ("amd", False, False), ("amd", True, True)],
)
def test_the_runner_works_from_its_copy_of_the_code(payloads, tmp_path, vendor, zipped, retry):
    command = start(tmp_path, payloads["_burn_in"] if zipped else ROOT / "collections", vendor, retry=retry)
    assert f"--property=WorkingDirectory={tmp_path / 'home'}" in command
    assert command[-5:-2] == [sys.executable, "-B", "-m"]
    python("-I", "-S", "-c", RUN, *command[-2:], cwd=tmp_path / "home")
    status = json.loads(Path(command[-1], "status.json").read_text())
    assert (status["finished"], status["stop"], Path(command[-1], "t.log").read_text()) == (True, None, "loaded\n")
    assert [each["peak"] for each in status["devices"].values()] == ([50] if vendor else [])


def test_the_runner_imports_nothing_after_its_start(payloads, tmp_path):
    """Its copy holds only what was imported when it was made."""
    module = start(tmp_path, payloads["_burn_in"], "amd")[-2]
    code = f"import {module}\nprint(*(m.__file__ for n, m in sys.modules.items() if n.count('.') and 'accel' in n))"
    files = [Path(name) for name in isolated(tmp_path / "home", code, tmp_path).split() if name != "None"]
    late = {
        f"{path.stem}.{function.name}"
        for path in files
        for function in ast.walk(ast.parse(path.read_text()))
        if isinstance(function, ast.FunctionDef)
        and any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(function))
    }
    assert late == {"journal._intend"}  # the runner never writes the journal
