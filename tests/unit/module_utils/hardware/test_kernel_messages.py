"""What kernel messages mean, to the filter `tool_result` and behind the node's own filter. The lines are synthetic."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._hardware import kernel_log as node_log
from ansible_collections.accel.nodes.plugins.module_utils._system.commands import Output
from ansible_collections.accel.nodes.plugins.plugin_utils._tools import kernel_log
from ansible_collections.accel.nodes.plugins.plugin_utils._tools._report import verdict
from ansible_collections.accel.nodes.plugins.plugin_utils._tools.registry import tool_result

from tests.unit.kernel_messages import ACTION, AMD, DEVICE, FAULTS, MLX5, ROUTINE, SLOT_FAULTS, THROTTLED, WARNINGS, XID

SUBJECTS = ["amdgpu", "kfd", "[drm", "NVRM", "nvidia", "mlx5", "ascend", DEVICE]
AMD_START = f"{AMD} initializing kernel modesetting (ALDEBARAN 0x1002:0x740F 0x1002:0x0C34 0x02)."
AMD_READY = f"[drm] Initialized amdgpu 3.63.0 for {DEVICE} on minor 1"
NVIDIA_START = "nvidia-nvlink: Nvlink Core is being initialized, major device number 510"
VRAM_LOST = "[drm] VRAM is lost due to GPU reset!"


def text(*messages):
    return "".join(f"[{number:5}.000001] n1 kernel: {message}\n" for number, message in enumerate(messages))


def parsed(*messages):
    return tool_result(text(*messages), "dmesg")


@pytest.fixture
def on_the_node(monkeypatch):
    def judge(*messages):
        monkeypatch.setattr(node_log.commands, "run", lambda *_, **__: Output(0, text(*messages), ""))
        log = node_log.read(SUBJECTS)
        return verdict(list(kernel_log.findings(log, kernel_log.events("\n".join(log["lines"])))))

    return judge


@pytest.mark.parametrize("message", FAULTS)
def test_a_failure_is_a_fault_of_its_device_in_both_places(on_the_node, message):
    device = DEVICE if "0000:19:00" in message else None
    assert [fault["device"] for fault in parsed(message)["faults"]] == [device]
    assert parsed(message)["status"] == "fault"
    assert [fault.device for fault in on_the_node(message).faults] == [device]


@pytest.mark.parametrize("message", WARNINGS)
def test_a_mild_event_warns_in_both_places(on_the_node, message):
    result, health = parsed(message), on_the_node(message)
    assert (result["status"], len(result["warnings"])) == ("ok", 1)
    assert (health.faults, len(health.warnings)) == ((), 1)


@pytest.mark.parametrize("message", SLOT_FAULTS)
def test_a_ports_failure_is_a_fault_only_where_the_port_is_known(on_the_node, message):
    assert (parsed(message)["status"], len(parsed(message)["warnings"])) == ("ok", 1)
    assert len(on_the_node(message).faults) == 1


@pytest.mark.parametrize("message", ROUTINE)
def test_a_routine_line_is_quiet(on_the_node, message):
    assert (parsed(message)["status"], parsed(message)["warnings"]) == ("ok", [])
    assert on_the_node(message) == verdict([])


@pytest.mark.parametrize("message", FAULTS)
def test_no_mild_line_hides_a_fault(on_the_node, message):
    mild = [*WARNINGS, *(line for line in ROUTINE if "firmware version" not in line)]
    for messages in ([message, *mild], [*mild, message]):
        assert parsed(*messages)["faults"] == parsed(message)["faults"] != []
        assert on_the_node(*messages).faults == on_the_node(message).faults != ()


def test_many_kinds_of_harmless_line_do_not_fill_the_nodes_list(on_the_node):
    names = ("".join(chr(97 + int(digit)) for digit in str(number)) for number in range(3000))
    flood = [f"{AMD} [gfxhub0] no-retry page fault (src_id:0 for process {name} pid 7)" for name in names]
    assert on_the_node(*flood).faults == ()


def test_the_fault_names_the_action_that_the_driver_asks_for():
    (fault,) = parsed(f"{XID} 31, pid=7, MMU Fault", f"{ACTION} 0x0 (None) to 0x2 (Node Reboot Required)")["faults"]
    assert fault["message"].endswith("reboot the node)")


def test_a_repair_that_waits_for_a_reset_is_a_fault_unless_nvidia_smi_can_tell_whether_it_still_does(on_the_node):
    line = f"{XID} 63, Row Remapper: New row (0x1000) marked for remapping, reset gpu to activate."
    assert parsed(line)["status"] == "fault"
    assert (on_the_node(line).faults, len(on_the_node(line).warnings)) == ((), 1)


@pytest.mark.parametrize(
    ("message", "check"),
    [
        (f"{THROTTLED} PPT.", "power_cap"),
        (f"{THROTTLED} PPT and HBM.", "throttle"),
        (f"{THROTTLED} Prochot and PPT.", "throttle"),
        (f"{AMD} WARN: GPU thermal throttling temperature reached, expect performance decrease. GPU.", "throttle"),
    ],
)
def test_heat_is_throttling_on_every_model_and_the_power_cap_alone_is_not(message, check):
    assert [event.check for event in kernel_log.events(message)] == [check]


@pytest.mark.parametrize(
    ("failure", "again", "unrelated"),
    [
        (f"{AMD} Fatal error during GPU init", AMD_READY, AMD_READY.replace(":19:", ":20:")),
        ("NVRM: The NVIDIA probe routine failed for 1 device(s).", NVIDIA_START, AMD_READY),
        (f"NVRM: GPU {DEVICE}: RmInitAdapter failed! (0x62:0x40:1860)", NVIDIA_START, AMD_READY),
        (
            f"{MLX5} mlx5_init_one failed with error code -110",
            f"mlx5_core {DEVICE}: firmware version: 28.39.1002",
            "mlx5_core 0000:20:00.0: firmware version: 28.39.1002",
        ),
    ],
)
def test_only_a_new_start_of_the_same_driver_and_device_cancels_a_failed_one(on_the_node, failure, again, unrelated):
    for messages, count in (([failure, again], 0), ([failure, unrelated], 1), ([failure, again, failure], 1)):
        assert len(parsed(*messages)["faults"]) == len(on_the_node(*messages).faults) == count


def test_the_reset_with_which_amdgpu_starts_a_hive_is_no_fault(on_the_node):
    start = [AMD_START, f"{AMD} Pending hive reset.", AMD_READY, f"{AMD} MODE1 reset", VRAM_LOST]
    assert (parsed(*start)["faults"], on_the_node(*start).faults) == ([], ())
    assert len(on_the_node(*start, f"{AMD} GPU reset begin!", VRAM_LOST).faults) == 2
