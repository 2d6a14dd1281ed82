"""Burn-in's own tasks, given to the lab's stand-ins, and the verdicts on what those print. All of it is synthetic."""

import contextlib
import io
import re
from types import SimpleNamespace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._burn_in import sensors
from ansible_collections.accel.nodes.plugins.module_utils._hardware import pci

from tests.lab.standins.burn_in import load as standin
from tests.unit.workflows.burn_in.test_verdicts import GPUS, Run

MI210, MI300X, MI355X, H100 = "1002:740f", "1002:74a1", "1002:75a3", "10de:2330"
PLUGINS = ("memory", "pcie", "diagnostic", "memory_bandwidth", "targeted_stress", "targeted_power")


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Runs every task of rvs and dcgmi on four GPUs. `faults` are the second one's, or with `every` those of all."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(standin, "time", SimpleNamespace(sleep=lambda _: None, monotonic=lambda: 1.0))
    monkeypatch.setattr(standin, "kfd_id", lambda device: 100 + device.index)
    monkeypatch.setattr(standin, "cuda_of_the_driver", lambda: 13)
    for name in ("DCGM_PLUGINS", "HOST_ENGINE"):
        monkeypatch.setattr(standin, name, str(tmp_path))

    def start(pci_id, faults=None, *, every=False, rocm=(7, 2), level="standard", plugins=PLUGINS):
        amd = pci_id.startswith("1002")
        run = Run("amd" if amd else "nvidia", pci_id, burn_in_level=level, burn_in_skip=["all_reduce"])
        devices = [standin.Device(index, address, f"0x{pci_id[5:]}") for index, address in enumerate(GPUS)]
        for device in devices if every else devices[1:2]:
            device.faults = faults or {}
        monkeypatch.setattr(standin, "ALL", devices)
        monkeypatch.setattr(standin, "ROCM", rocm)
        (tmp_path / "cuda13").mkdir()
        for name in plugins:
            (tmp_path / "cuda13" / name).touch()
        run.heated = set()
        for task in (task for step in run.spec["steps"] for task in step if task["tool"] in ("rvs", "dcgmi")):
            for name, content in task["files"].items():
                (tmp_path / name).write_text(content)
            monkeypatch.setattr(standin, "ARGUMENTS", task["script"].splitlines()[-1].split()[1:])
            monkeypatch.setattr(standin, "heat", lambda task=task: run.heated.add(task["check"]))
            with contextlib.redirect_stdout(io.StringIO()) as output:
                try:
                    getattr(standin, task["tool"])()
                except SystemExit as ending:
                    run.endings[task["id"]]["rc"] = ending.code
            run.outputs[task["id"]] = output.getvalue()
        return run

    return start


@pytest.mark.parametrize("rocm", [(5, 7), (6, 1), (6, 4), (7, 0), (7, 2), (7, 14)], ids=str)
@pytest.mark.parametrize("pci_id", [MI210, MI300X, MI355X])
def test_healthy_gpus_pass_standard_with_rvs_alone(bench, pci_id, rocm):
    assert bench(pci_id, rocm=rocm).bad() == set()


def test_the_self_check_passes_a_healthy_mi210(bench):
    assert bench(MI210, level="quick").bad() == set()


@pytest.mark.parametrize("pci_id", [MI210, MI300X, MI355X])
def test_the_sustained_load_does_not_pause(bench, pci_id):
    assert "load" in bench(pci_id, level="quick").heated


def test_wrong_results_fail_even_the_quick_level(bench):
    assert bench(MI300X, {"wrong-results": ""}, level="quick").bad() == {("self_check", GPUS[1], "FAIL")}


def test_a_release_that_ignores_the_self_check_does_not_pass_it(bench):
    assert bench(MI210, rocm=(6, 1), level="quick").one("self_check", GPUS[0]).status.name == "WARN"


def test_gemm_is_the_best_of_several_samples(bench):
    run = bench(MI300X)
    first, *_ = re.findall(r"GFLOPS (\d+)", run.outputs["gemm.0"])
    result = run.one("gemm", GPUS[0])
    assert int(first) < result.limit < result.value


def test_a_memory_error_blames_the_gpu(bench):
    result = bench(MI300X, {"memory-errors": ""}).one("memory", GPUS[1])
    assert (result.status.name, result.summary) == ("FAIL", "rvs: memory test 4 found errors")
    assert "replace" in result.next_step


@pytest.mark.parametrize("rocm", [(5, 7), (6, 4), (7, 2)], ids=str)
def test_slow_hbm_fails_even_if_all_gpus_have_it(bench, rocm):
    bad = bench(MI300X, {"slow-memory": "80"}, every=True, rocm=rocm).bad()
    assert bad == {("hbm_bandwidth", gpu, "FAIL") for gpu in GPUS}


def test_equally_slow_mi355x_fail(bench):
    assert bench(MI355X, {"slow": "60"}, every=True, level="quick").bad() == {("compute", gpu, "FAIL") for gpu in GPUS}


def diagnostics(run):
    return [(r.status.name, r.device, r.summary) for r in run.results() if r.check == "diagnostics"]


@pytest.mark.parametrize("level", ["quick", "standard"])
def test_dcgm_passes_with_all_its_plugins(bench, level):
    assert [status for status, _, _ in diagnostics(bench(H100, level=level))] == ["PASS"]


def test_dcgm_does_not_pass_without_its_memory_bandwidth_test(bench):
    ((status, _, summary),) = diagnostics(bench(H100, plugins=set(PLUGINS) - {"memory_bandwidth"}))
    assert status == "UNKNOWN"
    assert "memory_bandwidth" in summary


def test_dcgm_holds_hbm_to_its_own_floor(bench):
    assert [each[:2] for each in diagnostics(bench(H100, {"slow-memory": ""}))] == [("FAIL", GPUS[1])]


@pytest.mark.parametrize("spelling", ["{}_err_count", "aca_{}"])
def test_both_spellings_of_amds_error_counters_are_judged(tmp_path, monkeypatch, spelling):
    monkeypatch.setattr(pci, "SYSFS", tmp_path)

    def counters(errors):
        for gpu in GPUS:
            (ras := tmp_path / f"bus/pci/devices/{gpu}/ras").mkdir(parents=True, exist_ok=True)
            for block, owner in (("umc", GPUS[1]), ("xgmi_wafl", GPUS[2])):
                (ras / spelling.format(block)).write_text(f"ue: {errors * (gpu == owner)}\nce: 0\nde: 0\n")
        return sensors.counters("amd", GPUS, [])

    run = Run()
    run.rounds[0]["counters"] = [counters(0), counters(0)]
    assert run.bad() == set()
    run.rounds[0]["counters"][1] = counters(3)
    assert run.bad() == {("ecc_uncorrectable", GPUS[1], "FAIL"), ("link_errors", GPUS[2], "FAIL")}
