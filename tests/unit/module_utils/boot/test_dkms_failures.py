"""Damaged builds and a failing `dkms status`. All input is synthetic, worded as dkms.in of dell/dkms 2.8.1 to 3.2.2."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._boot import dkms
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._system.commands import Output
from ansible_collections.accel.nodes.plugins.plugin_utils._tools.registry import tool_result

from tests.unit.sysfs import put

LINE = "gpu/2.0, 6.8, x86_64: installed"
BUILD = {"name": "gpu", "version": "2.0", "kernel": "6.8"}
HARMLESS = ["", " (original_module exists)", " (Original modules exist)"]
DAMAGE = [
    " (WARNING! Diff between built and installed module!)" * 2,
    " (WARNING! Missing some built modules!)",
    " (Differences between built and installed modules)",
    " (Built modules are missing in the kernel modules folder)",
    " (A remark of some later release)",
]


class Machine:
    """A DKMS tree and a kernel's modules. Each module file holds what modinfo prints for it."""

    def __init__(self, root):
        self.root, self.tree = root, root / "dkms"
        self.status = Output(0, f"{LINE}\n", "")
        self.package = "2.0"
        self.add("2.0")

    def add(self, version, *, source=True, linked=True):
        fields = f"version: {version}\nsrcversion: S{version}"
        put(self.tree / f"gpu/{version}/6.8/x86_64/module", {"gpu.ko": fields})
        (self.tree / f"gpu/{version}/source").symlink_to(self.root / f"src/gpu-{version}")
        if source:
            put(self.root / f"src/gpu-{version}", {"dkms.conf": ""})
        if linked:
            (self.tree / "gpu/kernel-6.8-x86_64").unlink(missing_ok=True)
            (self.tree / "gpu/kernel-6.8-x86_64").symlink_to(f"{version}/6.8/x86_64")
            put(self.root / "lib/6.8", {"updates/gpu.ko": fields, "modules.dep": "updates/gpu.ko:"})

    def leave_stale_directory(self):
        self.add("1.0", source=False, linked=False)
        missing = f"File: {self.tree}/gpu/1.0/source/dkms.conf does not exist.\n"
        self.status = Output(0, "", f"Error! Could not locate dkms.conf file.\n{missing}")

    def run(self, argv, **_):
        if argv[0] == "dkms":
            return self.status
        if argv[0] == "modinfo":
            path = self.root / (argv[-1] if "/" in argv[-1] else f"lib/6.8/updates/{argv[-1]}.ko")
            text = path.read_text() if path.exists() else ""
            return Output(0, f"filename: {path}\n{text}", "") if text else Output(1, "", "modinfo: ERROR")
        return Output(0, f"gpu-dkms: {self.root}/src/gpu-{self.package}/dkms.conf\n", "")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    made = Machine(tmp_path)
    for name, place in (("_TREE", "dkms"), ("_MODULES", "lib"), ("_CONFIGURATION", "etc"), ("_SOURCES", "src")):
        monkeypatch.setattr(dkms, name, tmp_path / place, raising=False)
    monkeypatch.setattr(dkms, "which", str)
    monkeypatch.setattr(dkms, "run", made.run)
    monkeypatch.setattr(dkms.platform, "is_rpm", bool)
    monkeypatch.setattr(dkms.job, "start", lambda steps, _: [" ".join(step.argv) for step in steps])
    return made


def steps():
    return dkms.start(names=["gpu"], kernel="6.8", fallback=None)


@pytest.mark.parametrize("first", HARMLESS)
@pytest.mark.parametrize("remark", ["", *DAMAGE])
def test_only_the_remark_on_original_modules_is_harmless(first, remark):
    assert dkms.parse_status(LINE + first + remark) == ([] if remark else [BUILD])
    assert tool_result(LINE + first + remark, "dkms")["status"] == ("fault" if remark else "ok")


def test_a_weak_link_is_no_damage():
    line = "gpu, 2.0, 6.8, x86_64: installed-weak from 6.7"
    assert (dkms.parse_status(line), dkms.parse_status(line, weak=False)) == ([BUILD], [])
    assert tool_result(line, "dkms")["status"] == "ok"


def test_the_filter_quotes_an_error_of_dkms():
    text = f"{LINE}\nError! Could not locate dkms.conf file.\nFile: /var/lib/dkms/a/1/source/dkms.conf does not exist."
    result = tool_result(text, "dkms")
    assert result["status"] == "fault"
    assert "/var/lib/dkms/a/1/" in result["faults"][0]["message"]


@pytest.mark.parametrize("ask", [dkms.builds, dkms.observe])
def test_a_stale_directory_is_named(machine, ask):
    machine.leave_stale_directory()
    with pytest.raises(Refusal, match=r"Could not locate dkms\.conf") as caught:
        ask()
    assert f"{machine.tree}/gpu/1.0" in caught.value.remedy


@pytest.mark.parametrize(
    "status",
    [
        Output(124, "", "dkms: no answer in 600 s"),
        Output(0, f"{LINE}\n", "Error! Bad conf file.\nFile: x does not represent a valid dkms.conf file."),
        Output(127, "", "/usr/sbin/dkms: line 9: mktemp: command not found"),
    ],
)
def test_any_other_failure_is_no_answer(machine, status):
    machine.status = status
    with pytest.raises(Refusal, match=status.stderr[:20]):
        dkms.builds()


def test_noise_and_a_broken_leftover_hide_nothing(machine):
    machine.add("1.0", source=False, linked=False)
    error = "Error! gpu/1.0: Missing the module source directory or the symbolic link pointing to it."
    machine.status = Output(0, f"gpu/1.0: broken\n{LINE}\n", f"Deprecated feature: CLEAN\n\n{error}\nManual")
    assert dkms.builds() == [BUILD]
    machine.add("3.0", source=False)
    machine.status = Output(0, "gpu/3.0: broken\ngpu/2.0, 6.8, x86_64: built\n", error)
    with pytest.raises(Refusal, match=r"gpu/3\.0"):
        dkms.builds()


def test_without_dkms_nothing_is_built(machine, monkeypatch):
    machine.status = Output(127, "", "dkms: No such file or directory")
    monkeypatch.setattr(dkms, "which", lambda _: None)
    assert dkms.builds() == []


def test_a_begun_change_removes_the_stale_directory_of_its_own_module(machine):
    machine.leave_stale_directory()
    assert steps() == [f"rm -rf {machine.tree}/gpu/1.0"]
    dkms.require(names=["gpu"], loadable=["gpu"], kernel="6.8", signed=False)


def test_a_module_that_was_only_signed_again_is_still_the_build(machine):
    machine.status = Output(0, LINE + DAMAGE[0], "")
    assert dkms.builds() == [BUILD]
    assert steps() == []


@pytest.mark.parametrize(
    ("files", "remark"),
    [
        pytest.param({"lib/6.8/updates/gpu.ko": "version: 3.0"}, DAMAGE[2], id="a newer module stayed"),
        pytest.param({"lib/6.8/modules.dep": ""}, "", id="cut before depmod"),
        pytest.param(
            {"lib/6.8/updates/gpu.ko": "", "dkms/gpu/2.0/6.8/x86_64/module/gpu.ko": ""}, "", id="never synced"
        ),
    ],
)
def test_a_damaged_build_is_discarded_and_made_again(machine, files, remark):
    """DKMS 2.8 ignores --force for what it records as installed, and no release builds over a directory."""
    for name, text in files.items():
        (machine.root / name).write_text(text)
    machine.status = Output(0, LINE + remark, "")
    assert steps() == [
        "dkms remove -m gpu -v 2.0 -k 6.8",
        f"rm -rf {machine.tree}/gpu/2.0/6.8 {machine.tree}/gpu/kernel-6.8-x86_64",
        "dkms install --force -m gpu -v 2.0 -k 6.8",
    ]


def test_a_damaged_build_is_still_in_use(machine, monkeypatch):
    monkeypatch.setattr(dkms.platform, "is_rpm", lambda: True)
    put(machine.root, {"lib/6.8/updates/gpu.ko": "version: 3.0"})
    machine.status = Output(0, LINE + DAMAGE[2], "")
    assert dkms.survey() == ([], [BUILD], None)


def test_a_module_is_traced_to_the_source_that_its_package_has(machine):
    assert dkms.module("gpu", "6.8")["packaged"] == {"name": "gpu", "version": "2.0", "identity": "2.0/S2.0"}
    put(machine.root / "src/gpu-1.0", {"dkms.conf": ""})
    machine.package = "1.0"
    assert dkms.module("gpu", "6.8")["packaged"] == {"name": "gpu", "version": "1.0", "identity": None}


def test_no_reboot_into_another_module_than_the_packages(machine):
    put(machine.root, {"lib/6.8/updates/gpu.ko": "version: 3.0"})
    with pytest.raises(Refusal, match=r"would load gpu 3\.0/, so"):
        dkms.require(names=["gpu"], loadable=["gpu"], kernel="6.8", signed=False)


def test_a_module_that_modprobe_loads_under_another_name(machine, monkeypatch):
    rule = Output(0, "install modprobe core ; modprobe -i gpu $CMDLINE_OPTS\n", "")
    monkeypatch.setattr(dkms, "run", lambda argv, **_: rule if argv[0] == "modprobe" else machine.run(argv))
    found = dkms.module("plain", "6.8")
    assert (found["on_disk"], found["packaged"]["identity"]) == ("2.0/S2.0", "2.0/S2.0")


def test_a_source_that_was_never_built_is_registered_before_its_package_goes(machine):
    files = "".join(f"{machine.root}/src/{name}/dkms.conf\n" for name in ("gpu-2.0", "gpu-open-3.0-1.el9", "gpu-4/sub"))
    assert [step.argv for step in dkms.registrations(files)] == [["dkms", "add", "-m", "gpu-open", "-v", "3.0-1.el9"]]
