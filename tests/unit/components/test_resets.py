"""recover.yml's resets, run by a real shell with scripts for the vendors' tools and a file for /dev/kmsg."""

import subprocess

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend import state
from ansible_collections.accel.nodes.plugins.plugin_utils._tools import kernel_log
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.recover.steps import reset_steps

from tests.unit.kernel_messages import AMD

RESET = [f"{AMD} GPU reset begin!", "[drm] VRAM is lost due to GPU reset!", f"{AMD} GPU reset(1) succeeded!"]


@pytest.fixture
def reset(tmp_path):
    """Runs the step, and gives the lines that the kernel log has gained."""

    def run(logged=RESET, directory="rocm/bin"):
        log, program = tmp_path / "kmsg", tmp_path / directory / "amd-smi"
        program.parent.mkdir(parents=True)
        log.touch()
        program.write_text(f"#!/bin/sh\ncat >>{log} <<'END'\n" + "\n".join(logged) + "\nEND\n")
        program.chmod(0o755)
        (step,) = reset_steps({"accelerators": [{"vendor": "amd", "driver": "amdgpu"}]})
        argv = [word.replace("/dev/kmsg", str(log)).replace("/opt/", f"{tmp_path}/") for word in step["argv"]]
        subprocess.run(argv, check=False, env={"PATH": "/usr/bin:/bin"})
        return log.read_text().splitlines()

    return run


def faults(lines):
    return [event.text for event in kernel_log.events("\n".join(lines)) if event.is_fault]


@pytest.mark.parametrize("directory", ["rocm/bin", "rocm-6.4.3/bin", "rocm/core-7.14/bin"])
def test_amd_smi_is_found(reset, directory):
    assert RESET[0] in reset(directory=directory)


def test_its_own_reset_is_no_fault_and_any_other_is(reset):
    own = reset()
    assert faults(own) == []
    assert faults([*RESET, *own]) == faults([*own, *RESET]) == RESET[:2]


def test_the_marks_are_read_as_the_journal_shows_them(reset):
    lines = [f"[ 9.1] n1 {'' if line.startswith('accel-nodes') else 'kernel: '}{line}" for line in reset()]
    assert faults(lines) == []


def test_what_goes_wrong_during_its_own_reset_is_a_fault(reset):
    wrong = [f"{AMD} 1 uncorrectable hardware errors detected in umc block", f"{AMD} GPU reset(1) failed"]
    assert faults(reset([*RESET[:2], *wrong])) == wrong


def test_a_reset_that_never_ended_excuses_nothing(reset):
    own = reset()
    assert faults([own[0], *RESET]) == faults([own[0], *RESET, *own]) == RESET[:2]


@pytest.mark.parametrize(("name", "options"), [("910B3", "-i 3 -c 0"), ("Ascend950PR", "-i 3")])
def test_an_ascend_950_is_reset_without_a_chip_number(tmp_path, monkeypatch, name, options):
    (tmp_path / "npu-smi").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "npu-smi").chmod(0o755)
    monkeypatch.setattr(state, "chips", lambda _: [state.Chip(name, 3, 0, 3, "")])
    (step,) = reset_steps({"accelerators": [{"vendor": "ascend", "driver": "devdrv"}]})
    said = subprocess.check_output(step["argv"], env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, text=True)
    assert said == f"set -t reset {options}\n"
