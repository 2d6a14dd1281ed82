"""From a runner's files to results. Outputs are captures where one exists, and synthetic otherwise."""

import copy
import random

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._burn_in.specification import CUT
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in import figures, loads, verdicts

from tests.simulation.node import burn_in_outputs
from tests.unit.captures import capture
from tests.unit.observations import BOOT, NEXT_BOOT, settings

GPUS = [f"0000:{bus}:00.0" for bus in (11, 12, 13, 14)]
STRESS = """\
stress-ng: info:  [7] dispatching hogs: 2 cpu, 2 vm
stress-ng: metrc: [7] cpu 1441 1.00 1.00 0.00 1435.29 1437.91
stress-ng: metrc: [7] vm 21504 0.90 0.46 0.45 23778.59 23889.78
stress-ng: info:  [7] successful run completed in 1.01s
"""


def gst(index, rate=31000, met="TRUE"):
    head = "[RESULT] [ 0.1] Action name :gst\n[RESULT] [ 0.2] Module name :gst\n"
    return f"{head}[RESULT] [ 1.0] [gst] [GPU:: {100 + index}] GFLOPS {rate} Target GFLOPS: 0 met: {met}\n"


class Run:
    """A healthy quick run on four GPUs, for a test to damage."""

    def __init__(self, vendor="amd", pci_id="1002:740f", count=4, **variables):
        self.settings = settings(**{"burn_in_duration": 100, **variables})
        model = "MI210" if pci_id == "1002:740f" else "X"
        addresses = [f"0000:{11 + index}:00.0" for index in range(count)]
        devices = [
            {"name": name, "address": name, "sensor": name, "index": index, "model": model, "pci_id": pci_id}
            | {"handle": str(index + 100 * (vendor == "amd")), "whole": True}
            for index, name in enumerate(addresses)
        ]
        steps, retries = (loads.steps(self.settings, vendor, devices, 1000, {}, again=again) for again in (False, True))
        self.spec = {"run": "r", "boot_id": BOOT, "level": "quick", "seconds": 100, "vendor": vendor}
        self.spec |= {"devices": devices, "steps": steps, "retries": retries}
        self.spec |= {"own_checks": loads.own_checks(self.settings), "skipped": self.settings.burn_in_skip}
        link = {"speed": 16, "max_speed": 16, "width": 16, "max_width": 16}
        self.watched = {
            name: {"peak": 60, "limit": 90, "events": 4, "link": dict(link), "bridges": [f"0000:0{index}:01.1"]}
            for index, name in enumerate(addresses)
        }
        self.endings = {t["id"]: {"rc": 0, "seconds": t["seconds"], "why": "", "cpus": 0} for s in steps for t in s}
        self.status = {"finished": True, "step": "load", "stop": None, "endings": self.endings}
        self.status |= {"devices": self.watched, "kernel_log": [], "kernel_log_error": ""}
        self.outputs = {"host": STRESS, **{f"load.{index}": gst(index) for index in range(count)}}
        self.outputs |= {f"self_check.{index}": gst(index) for index in range(count)}
        files = {name: {"umc_err_count": "ue: 0\nce: 3", "pcie_replay_count": "5"} for name in addresses}
        before = {"files": files, "reports": [], "ports": {"mlx5_0:1": {"symbol_error": 2, "port_xmit_data": 1}}}
        if vendor == "nvidia":
            before |= burn_in_outputs.counters(vendor, devices)
        self.after = copy.deepcopy(before)
        self.rounds = [
            {"steps": steps, "status": self.status, "outputs": self.outputs, "counters": [before, self.after]}
        ]
        self.boot_id = BOOT

    def findings(self):
        return verdicts.examine("h", self.settings, {}, spec=self.spec, rounds=self.rounds, boot_id=self.boot_id)

    def results(self):
        found = self.findings()
        return verdicts.results("h", found, figures.medians(found.figures), 7)

    def bad(self):
        return {(r.check, r.device, r.status.name) for r in self.results() if not r.status.good}

    def due(self):
        found = self.findings()
        return verdicts.to_retry(found, figures.medians(found.figures), 7)

    def retry(self, **outputs):
        self.rounds.append({**self.rounds[0], "steps": self.due(), "outputs": outputs})

    def one(self, check, device=""):
        (result,) = (r for r in self.results() if (r.check, r.device) == (check, device))
        return result


def test_a_healthy_run_passes_every_check_with_no_warning():
    results = Run().results()
    assert {result.status.name for result in results} == {"PASS"}
    assert {result.check for result in results} == {
        *(
            "load",
            "compute",
            "self_check",
            "host",
            "temperature",
            "temperature_spread",
            "kernel_log",
            "pcie_speed",
            "pcie_width",
        ),
        *("ecc_uncorrectable", "ecc_correctable", "pcie_replay", "link_errors"),
    }


def log(*lines):
    return lambda run: run.status["kernel_log"].extend(f"[ 9.1] {line}" for line in lines)


def counter(**files):
    return lambda run: run.after["files"][GPUS[1]].update(files)


DAMAGE = {
    "below the floor": (lambda r: r.outputs.update({"load.1": gst(1, 28000)}), "compute", GPUS[1], "FAIL"),
    "verdict false": (lambda r: r.outputs.update({"load.1": gst(1, met="FALSE")}), "load", GPUS[1], "FAIL"),
    "no output": (lambda r: r.outputs.pop("load.1"), "load", GPUS[1], "UNKNOWN"),
    "exit status": (lambda r: r.endings["load.1"].update(rc=139), "load", GPUS[1], "UNKNOWN"),
    "ended early": (lambda r: r.endings["load.1"].update(seconds=90), "load", GPUS[1], "UNKNOWN"),
    "timed out": (lambda r: r.endings["load.1"].update(rc=None, why="hung"), "load", GPUS[1], "UNKNOWN"),
    "never ran": (lambda r: r.endings.pop("host"), "host", "", "UNKNOWN"),
    "rebooted": (lambda r: setattr(r, "boot_id", NEXT_BOOT), "run", "", "FAIL"),
    "runner died": (lambda r: r.status.update(finished=False), "run", "", "UNKNOWN"),
    "no round": (lambda r: r.rounds.clear(), "run", "", "UNKNOWN"),
    "stopped": (lambda r: r.status.update(stop={"device": "", "why": "by hand"}), "run", "", "UNKNOWN"),
    "blind": (lambda r: r.status.update(stop={"device": GPUS[1], "why": "?"}), "temperature", GPUS[1], "UNKNOWN"),
    "no sensor": (lambda r: r.watched[GPUS[1]].update(peak=None), "temperature", GPUS[1], "UNKNOWN"),
    "too hot": (lambda r: r.watched[GPUS[1]].update(limit=60), "temperature", GPUS[1], "FAIL"),
    "hotter": (lambda r: r.watched[GPUS[1]].update(peak=81), "temperature_spread", GPUS[1], "FAIL"),
    "slow link": (lambda r: r.watched[GPUS[1]]["link"].update(speed=8), "pcie_speed", GPUS[1], "FAIL"),
    "hidden link": (lambda r: r.watched[GPUS[1]]["link"].update(width=None), "pcie_width", GPUS[1], "UNKNOWN"),
    "ecc": (counter(umc_err_count="ue: 1\nce: 3"), "ecc_uncorrectable", GPUS[1], "FAIL"),
    "ecc flood": (counter(umc_err_count="ue: 0\nce: 104"), "ecc_correctable", GPUS[1], "FAIL"),
    "replays": (counter(pcie_replay_count="86"), "pcie_replay", GPUS[1], "FAIL"),
    "counter reset": (counter(pcie_replay_count="0"), "pcie_replay", GPUS[1], "UNKNOWN"),
    "counter gone": (counter(pcie_replay_count=""), "pcie_replay", GPUS[1], "UNKNOWN"),
    "counter appeared": (counter(aer_dev_fatal="TOTAL_ERR_FATAL 9"), "pcie_errors", GPUS[1], "UNKNOWN"),
    "lockup": (log("watchdog: Watchdog detected hard LOCKUP on cpu 3"), "kernel_log", "", "FAIL"),
    "oops": (log("general protection fault, probably for address 0x1: 0000 [#1] SMP"), "kernel_log", "", "FAIL"),
    "no counters": (lambda r: r.rounds[0]["counters"].pop(), "run", "", "UNKNOWN"),
    "port": (lambda r: r.after["ports"]["mlx5_0:1"].update(symbol_error=3), "link_errors", "mlx5_0:1", "FAIL"),
    "reset": (log(f"amdgpu {GPUS[1]}: amdgpu: GPU reset begin!"), "kernel_log", GPUS[1], "FAIL"),
    "its slot": (log("pcieport 0000:01:01.1: pciehp: Slot(3): Link Down"), "kernel_log", GPUS[1], "FAIL"),
    "host memory": (log("EDAC MC0: 1 UE memory read error on DIMM_A1"), "kernel_log", "", "FAIL"),
    "no log": (lambda r: r.status.update(kernel_log_error="denied"), "kernel_log", "", "UNKNOWN"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_gives_exactly_one_bad_result(name):
    (damage, *expected), run = DAMAGE[name], Run()
    damage(run)
    assert run.bad() == {tuple(expected)}


def test_a_device_ten_per_cent_behind_is_caught_above_the_floor_and_retried_once():
    run = Run()
    run.outputs.update({f"load.{index}": gst(index, 32400 if index == 2 else 36000) for index in range(4)})
    assert [[task["id"] for task in step] for step in run.due()] == [["load.2"]]
    run.retry(**{"load.2": gst(2, 32500)})
    assert run.due() == []
    assert run.bad() == {("compute", GPUS[2], "FAIL")}
    assert run.one("compute", GPUS[2]).attempts == (32400, 32500)
    run.rounds[1]["outputs"]["load.2"] = gst(2, 35900)
    assert run.bad() == set()
    assert run.one("compute", GPUS[2]).attempts == (32400, 35900)
    run.rounds[1]["outputs"]["load.2"] = ""
    assert run.bad() == {("compute", GPUS[2], "FAIL"), ("load", GPUS[2], "UNKNOWN")}


def test_a_node_that_was_stopped_gets_no_retry():
    run = Run()
    run.outputs["load.0"] = gst(0, 100)
    run.status["stop"] = {"device": GPUS[1], "why": "hot"}
    assert run.due() == []


def test_a_uniformly_slow_node_fails_on_the_floor_which_users_can_replace():
    row = {"name": "MI210-compute", "value": 32000}
    assert len(Run(accel_catalogue={"burn_in": {"floors": [row]}}).bad()) == 4
    assert Run(accel_catalogue={"burn_in": {"floors": [row]}}, burn_in_limits={"compute": 1}).bad() == set()


def test_two_devices_with_no_floor_are_not_compared_and_the_report_says_so():
    run = Run(pci_id="1002:ffff", count=2)
    run.outputs["load.0"] = gst(0, 100)
    assert run.one("compute", GPUS[0]).status.name == "WARN"
    assert "not compared" in run.one("compute", GPUS[0]).summary


def test_a_skipped_check_is_a_warning_and_little_growth_too():
    run = Run(burn_in_skip=["host", "pcie_speed"])
    run.watched[GPUS[0]]["link"]["speed"] = 8
    run.after["files"][GPUS[0]]["pcie_replay_count"] = "6"
    assert {r.check for r in run.results() if r.status.name != "PASS"} == {"host", "pcie_speed", "pcie_replay"}
    assert run.bad() == set()
    assert "host" not in run.endings


@pytest.mark.parametrize(
    ("keys", "output", "status"),
    [
        ({"min": 10}, "rate 12\nrate 11", "PASS"),
        ({"min": 10}, "rate 12\nrate 9", "FAIL"),
        ({"max": 10}, "rate 9\nrate 11", "FAIL"),
        ({"min": 5, "max": 10}, "rate 4\nrate 9", "FAIL"),
        ({"max": 0}, "rate 0", "PASS"),
        ({"min": 10}, "rate nan", "UNKNOWN"),
        ({"min": 10}, f"rate 12{CUT}rate 12", "UNKNOWN"),
        ({}, "rate good", "PASS"),
        ({}, "", "FAIL"),
    ],
)
def test_a_check_of_the_users(keys, output, status):
    run = Run(burn_in_checks=[{"name": "mine", "command": "true", "pattern": r"rate (\S+)", **keys}])
    run.outputs["mine"] = output
    assert run.one("mine").status.name == status


@pytest.mark.parametrize(
    ("name", "count", "value", "status"),
    [
        ("allreduce-8xa100-old-columns.log", 8, 235.54, "PASS"),
        ("allreduce-2x8xh100.log", 8, None, "UNKNOWN"),
    ],
)
def test_an_all_reduce_is_judged_at_its_largest_size_and_on_all_devices(name, count, value, status):
    run = Run("nvidia", "10de:20b2", count, burn_in_level="standard")
    run.outputs["all_reduce"] = capture(f"nvidia/nccl-tests/{name}")
    result = [result for result in run.results() if result.check == "all_reduce"][-1]
    assert (result.value, result.status.name) == (value and pytest.approx(value, abs=1), status)


def test_dcgm_has_to_report_on_every_gpu():
    run = Run("nvidia", "10de:1eb8", 2)
    run.outputs["load"] = run.outputs["diagnostics"] = capture("nvidia/dcgmi/diag-r3-v3-pass-one-skip.json")
    assert run.one("compute", GPUS[0]).value == 11103.02
    assert run.bad() == {("load", GPUS[1], "UNKNOWN"), ("diagnostics", GPUS[1], "UNKNOWN")}


def test_a_cut_output_never_passes():
    rng = random.Random(6)
    for _ in range(100):
        run = Run()
        task, mark = rng.choice([("host", "completed in 1"), ("load.1", "TRUE")])
        run.outputs[task] = run.outputs[task][: rng.randrange(run.outputs[task].index(mark) + len(mark))]
        assert run.bad(), run.outputs[task]


def test_other_blocks_do_not_stand_for_the_memorys_ecc_counter():
    run = Run()
    for counters in run.rounds[0]["counters"]:
        counters["files"][GPUS[1]] |= {"umc_err_count": "", "gfx_err_count": "ue: 0"}
    assert run.bad() == {("ecc_uncorrectable", GPUS[1], "UNKNOWN")}


def test_a_firewalls_debug_line_is_no_bug():
    run = Run()
    log("FW-DEBUG: IN=eth0", "traps: app[9] general protection fault ip:1 sp:2 error:0")(run)
    assert run.bad() == set()


@pytest.mark.parametrize(("silent", "status"), [(None, "PASS"), (4, "FAIL")])
def test_an_rvs_memory_test_fails_by_silence(silent, status):
    run = Run(burn_in_level="standard")
    said = [f"[mem] mem Test {test} : PASS" for test in (*range(1, 10), 11) if test != silent]
    lines = ["Action name :mem", "Module name :mem", "[mem] mem Test 11: elapsedtime = 1 bandwidth = 1130.0GB/s", *said]
    run.outputs["memory.0"] = "".join(f"[RESULT] [ 0.1] {line}\n" for line in lines)
    assert run.one("memory", GPUS[0]).status.name == status


def test_pcie_cards_are_not_held_against_sxm_cards_of_their_model():
    run = Run(pci_id="1002:fffe")
    run.spec["devices"][0]["pci_id"] = "1002:ffff"
    run.outputs["load.0"] = gst(0, 20000)
    assert run.bad() == set()


def test_the_cut_in_a_long_ascend_load_may_fall_anywhere_in_a_table():
    border = "-" * 70
    table = [border, "Device Execute Times Duration(ms) TFLOPS@FP16 Power(W)", border, "all 1,000 16 313.0 9", border]
    for end in range(len(table)):
        run = Run("ascend", "19e5:d802")
        run.outputs["load"] = "\n".join(table + table[:end]) + CUT + "\n".join(table[end:] + table)
        assert run.one("load").status.name == "PASS"
