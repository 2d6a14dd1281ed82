"""A node's module answers whatever its work waits for. FIFOs stand in for a wedged driver's files."""

import fcntl
import json
import os
import signal
import threading
import time

import pytest
from ansible.module_utils import basic
from ansible_collections.accel.nodes.plugins.module_utils import _dispatch
from ansible_collections.accel.nodes.plugins.module_utils._errors import Hung, Refusal
from ansible_collections.accel.nodes.plugins.module_utils._system import commands, timeouts, watchdog
from ansible_collections.accel.nodes.plugins.module_utils._system.watchdog import Call, supervise
from ansible_collections.accel.nodes.plugins.plugin_utils._core.errors import Interruption
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import calls


@pytest.fixture(autouse=True)
def hurried(monkeypatch, tmp_path):
    monkeypatch.setattr(watchdog, "TICK", 0.02)
    monkeypatch.setattr(watchdog, "ALIVE", tmp_path / "alive")
    times = {"SECONDS": 0.6, "DEVICE_SECONDS": 0.1, "_WARY_COMMAND": 0.3, "_WARY_FIRST_FILE": 0.2, "_WARY_FILE": 0.1}
    for name, value in {**times, "DEVICE_FILES": (f"{tmp_path}/sys/",)}.items():
        monkeypatch.setattr(timeouts, name, value)


def fifo(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    os.mkfifo(path)
    return path


def inquire(function, **options):
    return supervise([Call("observe", lambda: (function(), timeouts.current), inquiry=True)], **options)[0]


def test_an_observation_goes_round_a_hung_device_and_names_it(tmp_path):
    hung, sound = fifo(tmp_path / "sys/gpu0/umc_err_count"), tmp_path / "sys/gpu0/serial"
    sound.write_text("42")
    texts, inquiry = inquire(lambda: [commands.read(hung), commands.read(sound)])
    assert (texts, inquiry.files) == ([None, "42"], [str(hung)])


def test_a_file_that_hangs_on_every_device_is_tried_twice(tmp_path):
    files = [fifo(tmp_path / f"sys/gpu{number}/umc_err_count") for number in range(8)]
    texts, inquiry = inquire(lambda: list(map(commands.read, files)))
    assert (texts, inquiry.files) == ([None] * 8, [str(files[0]), str(files[1])])


def test_a_device_that_is_slow_once_is_not_reported(tmp_path):
    path = fifo(tmp_path / "sys/gpu0/vpd")

    def read():
        if timeouts.current.wary:
            path.unlink()
            path.write_text("late")
        return commands.read(path)

    text, inquiry = inquire(read)
    assert (text, inquiry.files) == ("late", [])


def test_a_change_before_the_observation_is_not_made_again(tmp_path):
    hung, count = fifo(tmp_path / "sys/gpu0/serial"), tmp_path / "count"
    change = Call("note", lambda: commands.check(["sh", "-c", f"echo once >>{count}"]))
    assert supervise([change, Call("observe", lambda: commands.read(hung), inquiry=True)]) == ["", None]
    assert count.read_text() == "once\n"


@pytest.mark.parametrize("inquiry", [True, False])
def test_a_configuration_file_that_hangs_never_counts_as_absent(tmp_path, inquiry):
    path = fifo(tmp_path / "etc/config.toml")
    with pytest.raises(Hung, match=f"A read of {path} has not returned"):
        supervise([Call("observe", lambda: commands.read(path), inquiry)], wary=True)


def test_any_other_call_that_does_not_return_is_reported(tmp_path):
    with pytest.raises(Hung, match="`begin` has not moved"):
        supervise([Call("begin", fifo(tmp_path / "journal").read_bytes)])


def test_stuck_work_keeps_neither_the_lock_nor_the_modules_streams(tmp_path):
    with (tmp_path / "mutex").open("w") as mutex:
        fcntl.flock(mutex, fcntl.LOCK_EX)
        (held,) = supervise([Call("look", lambda: {os.readlink(f"/proc/self/fd/{n}") for n in (1, 2, mutex.fileno())})])
    assert held == {os.devnull}


def test_a_long_command_of_a_change_is_no_hang_and_shows_life(tmp_path):
    def work():
        return commands.check(["sh", "-c", f"sleep 1; cat {tmp_path}/alive"], timeout=30)

    (beat,) = supervise([Call("prepare", work)])
    assert abs(float(beat) - time.time()) < 30
    assert not (tmp_path / "alive").exists()


@pytest.mark.parametrize("wrapper", [[], ["env", "-u", "HOME", "TZ=UTC"]])
def test_an_observation_waits_once_for_a_program_that_hangs(wrapper):
    began = time.monotonic()
    statuses, inquiry = inquire(lambda: [commands.run([*wrapper, "sleep", "600"], timeout=600).rc for _ in range(100)])
    assert (set(statuses), inquiry.programs) == ({commands.TIMED_OUT}, ["sleep"])
    assert time.monotonic() - began < 10


def test_a_sampler_leaves_one_thread_in_a_hung_file_and_keeps_its_own_timeouts(tmp_path):
    path = fifo(tmp_path / "sys/gpu0/temp1_input")

    @timeouts.inquiring(wary=True, times_programs=False)
    def sample():
        return commands.read(path), timeouts.allowance(["nvidia-smi"], 600), threading.active_count()

    assert supervise([Call("sample", sample)] * 3) == [(None, 600, 2)] * 3


def test_a_crash_is_no_interruption():
    with pytest.raises(Refusal, match="`prepare` ended with signal") as raised:
        supervise([Call("prepare", lambda: os.kill(os.getpid(), signal.SIGUSR2))])
    assert not isinstance(raised.value, Hung)


def refusal_of(operation, monkeypatch, capsys):
    """Run the module's body, and return what the controller makes of its result."""
    arguments = {"ANSIBLE_MODULE_ARGS": {"operations": [{"name": "begin", "args": {}}], "_ansible_no_log": True}}
    monkeypatch.setattr(basic, "_ANSIBLE_ARGS", json.dumps(arguments).encode())
    monkeypatch.setattr(basic, "_ANSIBLE_PROFILE", "legacy", raising=False)
    with pytest.raises(SystemExit):
        _dispatch.serve(lambda name: operation)
    with pytest.raises(Refusal) as raised:
        calls.require_success(json.loads(capsys.readouterr().out))
    return raised.value


def test_an_uncaught_exception_is_named_with_its_place(monkeypatch, capsys):
    refusal = refusal_of(lambda: {}["before"], monkeypatch, capsys)
    assert "`begin` ended with KeyError in test_node_deadlines.py" in str(refusal)
    assert "'before'" in str(refusal)


def test_a_hang_rolls_nothing_back(tmp_path, monkeypatch, capsys):
    path = fifo(tmp_path / "etc/fstab")
    refusal = refusal_of(lambda: commands.read(path), monkeypatch, capsys)
    assert isinstance(refusal, Interruption)
    assert str(refusal).startswith(f"The node hangs. A read of {path}")
