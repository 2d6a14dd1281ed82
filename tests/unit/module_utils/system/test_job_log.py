"""What a failed build says, with a synthetic make.log in the shape of NVIDIA's verbose one."""

import subprocess

from ansible_collections.accel.nodes.plugins.module_utils._system import job

CAUSE = "nvidia/nv-pci.c:237:9: error: too few arguments to function 'pci_resize_resource'"


def test_the_compilers_error_is_quoted_and_its_command_lines_are_cut(tmp_path, monkeypatch):
    for name in ("LOG", "RESULT", "_STEP"):
        monkeypatch.setattr(job, name, tmp_path / name)
    commands = ["gcc-14 -Werror=undef " + "-I/usr/src/include " * 200] * 30  # of the jobs that went on
    (tmp_path / "make.log").write_text("\n".join([*commands, CAUSE, *commands, "make: *** Error 2", ""]))
    script = job.script([job.Step("building", ["false"], log=str(tmp_path / "make.log"))], [])
    subprocess.run(["sh", "-c", script.replace("\nsync\n", "\n")], check=True)
    error = job.wait(seconds=0)["error"]
    assert CAUSE in error
    assert "make: *** Error 2" in error
    assert len(error) < 4000
