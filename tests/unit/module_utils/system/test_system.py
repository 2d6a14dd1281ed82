"""Commands and files on a node, at their limits."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._containerd import config_files
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._system import commands


def test_both_streams_arrive_whole_with_plain_line_ends():
    script = r"head -c 300000 /dev/zero >&2; printf 'a\r\nb\r\377'; exit 3"
    assert commands.run(["sh", "-c", script]) == commands.Output(3, "a\nb\n\ufffd", "\0" * 300000)


@pytest.mark.parametrize("script", ["yes", "yes >&2"])
def test_endless_output_is_refused(script):
    with pytest.raises(Refusal, match="sh: more than 32 MiB of output"):
        commands.check(["sh", "-c", script])


@pytest.mark.parametrize("script", ["sleep 60", "exec >&- 2>&-; sleep 60", "while :; do echo; sleep 0.01; done"])
def test_a_command_that_does_not_end_times_out(script):
    assert commands.run(["sh", "-c", script], timeout=0.1).rc == commands.TIMED_OUT


@pytest.mark.parametrize("read", [commands.read, config_files.read])
def test_an_endless_file_is_refused(read):
    with pytest.raises(Refusal, match=r"/dev/zero is too large\. Expected at most 32 MiB"):
        read("/dev/zero")


def test_a_log_beyond_the_limit_still_gives_its_end(tmp_path):
    with (tmp_path / "log").open("wb") as log:
        log.seek(2 * commands.SIZE_LIMIT)
        log.write(b"the cause")
    assert commands.read_end(tmp_path / "log", 5) == "cause"
    assert commands.read_end(tmp_path / "none") == ""


def test_a_kernel_command_line_is_no_shell_line():
    line = """ro  acpi_osi="Windows 2020" "a=b c" name=it's x=\\y y="the end"""
    assert commands.kernel_words(line) == [
        "ro",
        "acpi_osi=Windows 2020",
        "a=b c",
        "name=it's",
        "x=\\y",
        "y=the end",
    ]
