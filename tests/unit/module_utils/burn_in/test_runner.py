"""The node side, with real processes and a directory for sysfs."""

import json
import os

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._burn_in import control, runner, sensors
from ansible_collections.accel.nodes.plugins.module_utils._hardware import pci
from ansible_collections.accel.nodes.plugins.module_utils._system.commands import Output, write
from ansible_collections.accel.nodes.plugins.module_utils._vendors import ascend_sensors, nvidia_sensors
from ansible_collections.accel.nodes.plugins.plugin_utils._tools.registry import parse

from tests.unit.captures import capture
from tests.unit.tool_captures import CASES

GPU = "0000:11:00.0"


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(pci, "SYSFS", tmp_path)
    monkeypatch.setattr(sensors, "run", lambda *_, **__: Output(0, "", ""))
    path = tmp_path / "bus/pci/devices" / GPU
    files = {"numa_node": 0, "local_cpulist": f"{min(os.sched_getaffinity(0))},9000-9003"}
    files |= {"hwmon/hwmon3/temp1_input": 50000, "hwmon/hwmon3/temp1_crit": 100000}
    for name, value in files.items():
        write(path / name, f"{value}\n")
    return path


def run(directory, *scripts, timeout=60):
    spec = {"seconds": 1, "vendor": "amd", "max_temperature": None, "pod_patience": 1}
    spec["devices"] = [{"name": GPU, "address": GPU, "sensor": GPU}]
    task = {"check": "load", "tool": "t", "near": GPU, "files": {}, "timeout": timeout, "image": ""}
    steps = [[task | {"id": f"t{index}", "script": script}] for index, script in enumerate(scripts)]
    runner.RoundRunner(directory, spec).run(steps)
    return json.loads((directory / "status.json").read_text())


@pytest.mark.usefixtures("gpu")
def test_a_task_is_bound_to_the_processors_near_its_device_and_the_runner_is_not(tmp_path):
    allowed = os.sched_getaffinity(0)
    status = run(tmp_path, "grep Cpus_allowed_list /proc/self/status; exit 3")
    assert (tmp_path / "t0.log").read_text().split()[1] == str(min(allowed))
    assert (status["finished"], status["endings"]["t0"]["rc"], os.sched_getaffinity(0)) == (True, 3, allowed)


def test_heat_ends_the_task_and_starts_no_other(gpu, tmp_path):
    status = run(tmp_path, f"echo 100000 > {gpu}/hwmon/hwmon3/temp1_input; sleep 600", "true")
    assert (status["stop"]["device"], status["devices"][GPU]["peak"]) == (GPU, 100)
    assert {name: ending["rc"] for name, ending in status["endings"].items()} == {"t0": None}


def test_a_sensor_that_goes_blind_stops_the_load(gpu, tmp_path):
    assert "could not be read" in run(tmp_path, f"rm -r {gpu}/hwmon; sleep 600")["stop"]["why"]


@pytest.mark.usefixtures("gpu")
def test_a_task_that_hangs_is_ended_and_the_next_one_runs(tmp_path):
    status = run(tmp_path, "sleep 600", "true", timeout=1)
    assert (status["endings"]["t0"]["why"], status["endings"].keys()) == ("did not end within 1 s", {"t0", "t1"})


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("info-")])
def test_the_runner_reads_the_same_temperatures_as_the_parser(name):
    text = capture(CASES[name].path)
    expected = {m.device: m.value for m in parse(text, "npu-smi").measurements if m.name == "temperature"}
    assert expected
    assert {chip: reading["temperature"] for chip, reading in ascend_sensors.parse(text).items()} == expected


def test_nvidias_readings():
    text = "00000000:1B:00.0, 71, 0x0000000000000044\n00000000:2C:00.0, [N/A], [N/A]\n00000000:3D:00.0, 40, [N/A]\n"
    assert nvidia_sensors.parse(text) == {
        "0000:1b:00.0": {"temperature": 71, "events": 0x44},
        "0000:3d:00.0": {"temperature": 40},
    }


def test_the_kernel_log_is_followed_by_its_cursor(monkeypatch):
    xid = "h kernel: NVRM: Xid (PCI:0000:19:00): 79,"
    answers = {
        "--lines=1": f"[1.0] {xid} old\n-- cursor: a\n",
        "--after-cursor=a": f"[2.0] {xid} new\n[2.1] h kernel: veth0: up\n-- cursor: b\n",
        "--after-cursor=b": "-- cursor: b\n",
    }
    monkeypatch.setattr(sensors, "run", lambda argv, **_: Output(0, answers[argv[-1]], ""))
    log = sensors.KernelLog()
    for _ in range(3):
        log.poll()
    assert (list(log.lines.values()), log.error) == ([f"[2.0] {xid} new"], "")


def test_a_long_output_keeps_whole_lines_of_both_ends(tmp_path):
    (tmp_path / "log").write_text("".join(f"line {number:07}\n" for number in range(100_000)))
    lines = set(filter(None, control._output(tmp_path / "log").splitlines()))
    assert {"line 0000000", "line 0099999"} < lines
    assert {line for line in lines if len(line) != 12} == {control.CUT.strip()}
