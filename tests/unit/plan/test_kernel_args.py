"""Kernel arguments keep their order and their repeats, from the inventory to GRUB. Input is synthetic."""

import shutil
import subprocess

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._boot import grub_config, grub_rpm
from ansible_collections.accel.nodes.plugins.module_utils._boot import trial as _boot
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import forward, rollback

from tests.unit.observations import NEW, OLD, converged, on_trial, operations, situation, snapshot, summaries

PAGES = "hugepagesz=1G hugepages=16 hugepagesz=2M hugepages=1024"
SWAPPED = "hugepagesz=1G hugepages=1024 hugepagesz=2M hugepages=16"
REPEATED = "hugepagesz=1G hugepages=16 hugepagesz=2M hugepages=16"
CUT_SHORT = "hugepagesz=1G hugepages=16 hugepagesz=2M"  # what 0.2.0 made of REPEATED
ACS = "pci=disable_acs_redir=0000:17:00.0;0000:18:00.0"


def owning(args, *, runs=None, by_0_2_0=False, **changes):
    """A converged node with these arguments in its boot default."""
    line = ["ro", *args.split()]
    observed = converged(cmdline=["ro", *runs.split()] if runs is not None else line, boot__next_args=line, **changes)
    observed["files"][_boot.DROP_IN] = _boot.drop_in(args.split())
    observed["journal"]["owned"]["kernel_args"] = args.split()
    if not by_0_2_0:
        observed["journal"]["ordered_kernel_args"] = args.split()
    return observed


def plan(observed, args, **variables):
    return forward.plan(situation(observed, kernel_args=args, **variables))


@pytest.mark.parametrize("typed", [REPEATED, REPEATED.split(), ACS])
def test_the_declared_arguments_reach_the_trial_as_typed(typed):
    assert list(plan(converged(), typed).reboot.args) == (typed.split() if isinstance(typed, str) else typed)


@pytest.mark.parametrize("typed", ["a=1'", 'a="1"', "a=$b", "a=1\\;2", "a=`b`", "a=1&b", ";a"])
def test_nothing_else_that_a_shell_reads_is_let_in(typed):
    with pytest.raises(Refusal, match="kernel_args holds"):
        settings.load({"kernel_version": OLD, "kernel_args": typed})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (PAGES, SWAPPED),
        (CUT_SHORT, REPEATED),
        (REPEATED, CUT_SHORT),
        ("hugepages=16 hugepagesz=1G hugepages=16", "hugepagesz=1G hugepages=16"),
        ("iommu=off iommu=pt", "iommu=pt iommu=off"),
        ("quiet debug", "debug quiet"),
    ],
)
def test_another_order_or_number_is_tried_before_it_becomes_the_default(old, new):
    assert plan(owning(old), old).changes == ()
    found = plan(owning(old), new)
    assert found.reboot
    assert (found.reboot.entry, list(found.reboot.args)) == ("one-shot", new.split())
    assert operations(found.changes, "commit") == []
    assert operations(found.after_verification, "commit") == [{"kernel": OLD, "args": new.split()}]


def test_an_argument_that_the_site_overrides_is_not_adopted_without_a_trial():
    assert plan(converged(cmdline=["iommu=pt", "iommu=off"]), "iommu=pt").reboot.entry == "one-shot"


def test_arguments_that_run_already_are_adopted_in_any_order_of_their_families():
    observed = converged(cmdline=["iommu=pt", *PAGES.split(), "pci=bfsort", "pci=realloc=off"])
    assert plan(observed, f"pci=realloc=off pci=bfsort {PAGES} iommu=pt").reboot is None


def test_a_later_argument_of_someone_elses_is_no_reason_to_reboot_for_ever():
    assert plan(owning("iommu=pt", runs="iommu=pt iommu=off"), "iommu=pt").changes == ()


def test_a_boot_with_the_counts_swapped_is_drift():
    found = plan(owning(PAGES, runs=SWAPPED), PAGES)
    assert summaries(found.changes)[-1:] == [f"boot once into the new stack (setting {PAGES})"]


def test_a_default_with_the_counts_swapped_is_put_right_without_a_reboot():
    observed = owning(PAGES)
    observed["boot"]["next_args"] = SWAPPED.split()
    found = plan(observed, PAGES)
    assert (summaries(found.changes), found.reboot) == ([f"make {OLD} the boot default"], None)


def test_another_boot_loader_must_have_the_order_too():
    observed = converged(cmdline=SWAPPED.split(), boot__obstacle="no GRUB", boot__one_shot_obstacle="no GRUB")
    assert plan(observed, SWAPPED).changes == ()
    with pytest.raises(Refusal, match=f"Expected {PAGES} on its command line"):
        plan(observed, PAGES)


@pytest.mark.parametrize(("old", "new", "site"), [("iommu=pt", "", "iommu=pt"), ("panic=5", "panic=30", "")])
def test_a_trial_is_not_repeated_for_the_sites_arguments_or_its_own(old, new, site):
    observed = on_trial(
        cmdline=[*site.split(), *new.split(), "panic=10", "accel_nodes.trial=abc"],
        journal__owned__kernel_args=old.split(),
        journal__change__target__kernel_args=new.split(),
    )
    assert plan(observed, new, kernel_version=NEW).reboot is None


def test_a_bare_semicolon_in_the_sites_arguments_is_refused_before_the_drain():
    with pytest.raises(Refusal, match=f"at the ; in {ACS}.*single quotes"):
        plan(converged(boot__cut_at=ACS), "iommu=pt")


@pytest.mark.parametrize(
    ("owned", "runs", "declared", "noted"),
    [
        (PAGES, PAGES, PAGES, False),
        ("iommu=pt", "iommu=pt", "iommu=pt iommu=pt", False),
        ("a=1 b=2", "b=2 a=1", "a=1 b=2", False),
        (CUT_SHORT, CUT_SHORT, REPEATED, True),
        (SWAPPED, PAGES, SWAPPED, True),
    ],
)
def test_a_node_that_0_2_0_converged_is_left_alone_until_it_reboots_anyway(owned, runs, declared, noted):
    observed = owning(owned, runs=runs, by_0_2_0=True)
    found = plan(observed, declared)
    assert (found.changes, found.reboot) == ((), None)
    assert any(f"lacks {declared} in this order" in note for note in found.notes) is noted
    assert list(plan(observed, declared, kernel_version=NEW).reboot.args) == declared.split()
    assert list(plan(observed, declared, rocm_version="6.4.1").reboot.args) == declared.split()


def test_putting_back_the_default_of_such_a_node_does_not_slip_the_repeat_in():
    found = plan(owning(CUT_SHORT, by_0_2_0=True, boot__pinned=False), REPEATED)
    assert [change.operation.arguments for change in found.changes] == [{"kernel": OLD, "args": CUT_SHORT.split()}]


@pytest.mark.parametrize(
    ("declared", "expected"),
    [("iommu=pt a=1", "a=1"), ("iommu=off iommu=pt", "iommu=off iommu=pt")],
)
def test_the_user_has_the_last_word_over_the_vendor(declared, expected):
    target = situation(converged(), kernel_args=declared, kernel_vendor_args=True).target
    assert " ".join(target.kernel_args) == f"pci=realloc=off pci=bfsort iommu=pt {expected}"


@pytest.mark.parametrize(
    ("old", "ran", "new", "runs", "reboots"),
    [
        (PAGES, PAGES, SWAPPED, SWAPPED, True),
        (CUT_SHORT, CUT_SHORT, REPEATED, REPEATED, True),
        ("iommu=pt", "iommu=pt iommu=off", "iommu=on", "iommu=pt iommu=off", False),
    ],
)
def test_a_rollback_reboots_unless_the_former_line_is_running(old, ran, new, runs, reboots):
    before = snapshot(packages={}, cmdline=["ro", *ran.split()], owned__kernel_args=old.split())
    found = rollback.plan(situation(owning(new, runs=runs, journal__previous=before)), before)
    assert bool(found.reboot) is reboots
    assert operations((*found.changes, *found.after_verification), "commit") == [{"kernel": OLD, "args": old.split()}]


def booted(words):
    """The arguments that a `linux` line passes on. Its quotes and its `;` work as the shell's do."""
    script = f"linux() {{ printf '%s\\n' \"$@\"; }}\nlinux {' '.join(words)}"
    return subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=False).stdout.split()


def generated(args):
    """The words that grub-mkconfig, which sources the drop-in, puts on a `linux` line."""
    script = f'GRUB_CMDLINE_LINUX_DEFAULT=ro\n{_boot.drop_in(args)}printf %s "$GRUB_CMDLINE_LINUX_DEFAULT"'
    return subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True).stdout.split()


def test_a_semicolon_survives_the_drop_in_and_the_trial_and_can_be_dropped():
    assert booted(generated([ACS, "a=1"])) == ["ro", ACS, "a=1"]
    trial = _boot.trial_args(generated([ACS]), [ACS], [f"{ACS};19:00.0"], "abc")
    assert booted(trial) == ["ro", f"{ACS};19:00.0", "panic=10", "accel_nodes.trial=abc"]


@pytest.mark.skipif(not shutil.which("grub-script-check"), reason="GRUB's tools are not installed")
def test_grub_reads_a_trial_entry_with_a_semicolon_as_one_command():
    (entry,) = grub_config.entries("menuentry 'a' {\nlinux /vmlinuz-1 ro\n}\n")
    text = entry.render("trial", "Trial", _boot.trial_args(entry.args, [], ["a=1;fi"], "abc"))
    checks = [
        subprocess.run(["grub-script-check"], input=script, text=True, capture_output=True, check=False).returncode
        for script in (text, text.replace("'a=1;fi'", "a=1;fi"))
    ]
    assert checks == [0, 1]


@pytest.mark.parametrize(
    ("line", "owned", "wanted", "expected"),
    [
        ("ro", "", REPEATED, f"ro {REPEATED}"),
        (f"ro {PAGES}", PAGES, SWAPPED, f"ro {SWAPPED}"),
        (f"ro {REPEATED}", REPEATED, CUT_SHORT, f"ro {CUT_SHORT}"),
        (f"ro {CUT_SHORT}", CUT_SHORT, REPEATED, f"ro {REPEATED}"),
        (f"ro {PAGES} x", "", PAGES, f"ro {PAGES} x"),
        ("quiet debug", "quiet debug", "debug quiet", "debug quiet"),
        ("hugepages=16", "", "hugepagesz=1G hugepages=16", "hugepages=16 hugepagesz=1G hugepages=16"),
        ("hugepages=16 hugepagesz=1G", "hugepagesz=1G hugepages=16", "", "hugepages=16"),  # as 0.2.0 wrote it
        ("ro", "", f"{ACS} a=1", f"ro {ACS} a=1"),
        (f"ro {ACS} a=1", f"{ACS} a=1", f"{ACS} a=1", f"ro {ACS} a=1"),  # an entry filled from /proc/cmdline
        (f"ro '{ACS}' a=1", f"{ACS} a=1", "a=1", "ro a=1"),
    ],
)
@pytest.mark.parametrize("kind", [grub_rpm.Bls, grub_rpm.Plain])
def test_an_rpm_entry_gets_the_whole_list_even_if_the_edit_is_repeated(tmp_path, kind, line, owned, wanted, expected):
    grub = kind(tmp_path / "grub.cfg")
    once = grub.exchanged(line.split(), owned.split(), wanted.split())
    assert booted(once) == expected.split()
    if wanted:  # as after a kill before the journal was written
        assert grub.exchanged(once, owned.split(), wanted.split()) == once
