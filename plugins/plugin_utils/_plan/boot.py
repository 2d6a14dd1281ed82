"""How a node gets from the boot that it has to the boot that it should have, without being stranded.

The running kernel stays the default while the new one is tried once. Only a verified trial becomes the default.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from ...module_utils._boot.kernel_args import family, lacking
from ...module_utils._boot.trial import DROP_IN, drop_in
from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from .._components import registry, signing
from .._core.model import Change, Diff, Disruption
from .._core.operations import Build, CommitBoot, PinFallback
from .._core.plans import BootEntry, Reboot, Situation
from . import boot_refusals, kernel_args

OWED = "an earlier run did not get that far"  # as the reason for a reboot


@dataclass(frozen=True)
class Goal:
    """The boot that a node should end up with."""

    kernel: str
    args: Sequence[str]
    managed: bool  # the collection decides the boot default and these arguments
    stale_args: Sequence[str]  # ours, and no longer wanted
    modules: Sequence[str]  # DKMS packages to build, in order
    loadable: Sequence[str]  # kernel modules that have to load
    fallback: str  # the kernel to which a failed trial returns
    rebuilt: Sequence[str] = ()  # of the modules, even where they are built already
    former_cmdline: Sequence[str] | None = None  # in a rollback, that of the boot to return to

    @property
    def is_rollback(self) -> bool:
        return self.former_cmdline is not None


@dataclass(frozen=True)
class Transition:
    """The boot's changes, by their place among the host's others."""

    first: tuple[Change, ...] = ()  # before any package moves
    last: tuple[Change, ...] = ()
    reboot: Reboot | None = None
    after_verification: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()


def base_modules() -> set[str]:
    """Name the DKMS packages against which others link."""
    return {name for vendor in registry.VENDORS for name in vendor.base_modules}


def build_order(modules: Iterable[str], skipped: Collection[str]) -> list[str]:
    """Sort DKMS packages so that those come first against which others link, as a GPU driver does against RDMA."""
    bases = base_modules()
    return sorted(set(modules).difference(skipped), key=lambda name: (name not in bases, name))


def own_arguments(observed: Observation) -> list[str]:
    """List once each kernel argument that the collection has set, or that an open change was about to set."""
    return list(dict.fromkeys(arg for args in kernel_args.recorded(observed) for arg in args))


def build(goal: Goal) -> Change:
    """Return the change that builds the goal's modules and its initramfs."""
    what = f"{', '.join(goal.modules)} and the initramfs" if goal.modules else "the initramfs"
    operation = Build(names=list(goal.modules), kernel=goal.kernel, fallback=goal.fallback, rebuilt=list(goal.rebuilt))
    return Change("kernel", f"build {what} for {goal.kernel}", Disruption.RESTART, operation)


def _is_on_trial(observed: Observation, goal: Goal) -> bool:
    return kernel_args.is_on_trial(observed, goal.args, "rollback" if goal.is_rollback else "forward")


def _misplaced_arguments(observed: Observation, goal: Goal) -> list[str]:
    """List the goal's arguments that run in another order or number than it has them."""
    if not goal.managed:
        return []
    if goal.former_cmdline and kernel_args.running(goal.former_cmdline) == kernel_args.running(observed["cmdline"]):
        return []
    nothing_left_over = observed["boot"]["obstacle"] or _is_on_trial(observed, goal)
    return kernel_args.misplaced(observed, goal.args, () if nothing_left_over else kernel_args.recorded(observed))


def running_drift(situation: Situation, goal: Goal) -> list[str]:
    """Say how the running kernel and its arguments differ from the goal."""
    observed, reasons = situation.observed, []
    if observed["kernel"] != goal.kernel:
        reasons.append(f"kernel {observed['kernel']} -> {goal.kernel}")
    if missing := [arg for arg in goal.args if arg not in observed["cmdline"]]:
        reasons.append(f"adding {' '.join(missing)}")
    # The trial entry has none of the old arguments, so a twin on its line is someone else's.
    stale = [] if _is_on_trial(observed, goal) else [arg for arg in goal.stale_args if arg in observed["cmdline"]]
    if stale:
        reasons.append(f"dropping {' '.join(stale)}")
    dropped = set(map(family, stale))
    if misplaced := [arg for arg in _misplaced_arguments(observed, goal) if family(arg) not in dropped]:
        reasons.append(f"setting {' '.join(misplaced)}")
    return reasons


def _next_boot_drifts(observed: Observation, goal: Goal, *, ordered: bool) -> bool:
    boot = observed["boot"]
    return (
        boot["in_transition"]
        or not boot["pinned"]
        or boot["next_kernel"] != goal.kernel
        or not set(goal.args) <= set(boot["next_args"])
        or (ordered and bool(lacking(boot["next_args"], goal.args)))
        or observed["files"].get(DROP_IN) != drop_in(goal.args)
        or observed["journal"]["owned"]["kernel_args"] != list(goal.args)
    )


def _make_default(observed: Observation, goal: Goal, *, ordered: bool) -> tuple[Change, ...]:
    """Return the changes that make the goal the boot default."""
    diff = Diff(DROP_IN, observed["files"].get(DROP_IN, ""), drop_in(goal.args))
    operation = CommitBoot(goal.kernel, list(goal.args))
    commit = Change("kernel", f"make {goal.kernel} the boot default", operation=operation, diff=diff)
    if ordered and goal.args and not goal.is_rollback:
        return kernel_args.note_ordered(goal.args), commit
    return (commit,)


def _controls_grub(observed: Observation, goal: Goal) -> bool:
    return goal.managed and not observed["boot"]["obstacle"]


def _entry(observed: Observation, goal: Goal, *, drifts: bool) -> BootEntry:
    """Choose the entry for a reboot: a trial with a fallback wherever that can work."""
    if not _controls_grub(observed, goal):
        return "default"
    if not observed["boot"]["one_shot_obstacle"]:
        return "one-shot"
    return "permanent" if drifts or observed["boot"]["in_transition"] else "default"


def _refuse_unsafe_reboot(situation: Situation, goal: Goal, *, drifts: bool) -> None:
    observed = situation.observed
    if drifts:
        boot_refusals.require_fallback(situation)
    if not goal.managed:
        boot_refusals.require_same_kernel_next(observed, goal.kernel)
    boot_refusals.require_initramfs_tools(observed)
    if goal.modules:
        signing.require_enrolled_key(observed["signing"], ", ".join(goal.modules))
    boot_refusals.require_room(situation, goal.kernel)


def _transition(situation: Situation, goal: Goal, reasons: Sequence[str], *, ordered: bool) -> Transition:
    """Plan the way to the goal. Unless `ordered`, the running arguments are taken to be right."""
    observed, in_transition = situation.observed, situation.observed["boot"]["in_transition"]
    drift = running_drift(situation, goal) if ordered else []
    make_default = _make_default(observed, goal, ordered=ordered)
    default_changes: tuple[Change, ...] = ()  # those of them that are due even without a reboot
    if _controls_grub(observed, goal):
        default_changes = make_default if _next_boot_drifts(observed, goal, ordered=ordered) else ()
        if default_changes or drift or reasons:
            boot_refusals.require_readable_defaults(observed)
    elif goal.managed:
        boot_refusals.require_arguments_present(observed, goal.args)
    elif in_transition and situation.open_change:
        raise Refusal("A change of the kernel is unfinished", "kernel_version to say where it ends", "Set it again")
    if not drift and not reasons:
        return Transition(after_verification=default_changes) if in_transition else Transition(first=default_changes)

    _refuse_unsafe_reboot(situation, goal, drifts=bool(drift))
    entry = _entry(observed, goal, drifts=bool(drift))
    how = "boot once into the new stack" if entry == "one-shot" else "reboot"
    result = Transition(
        first=default_changes,
        last=(build(goal), Change("kernel", f"{how} ({'; '.join([*drift, *reasons])})", Disruption.REBOOT)),
        reboot=Reboot(goal.kernel, tuple(goal.modules), tuple(goal.loadable), tuple(goal.args), entry),
        notes=("no fallback: a boot that fails needs the console",) if drift and entry != "one-shot" else (),
    )
    if entry == "default":
        return result
    boot_refusals.require_whole_line(observed)
    pin = Change("kernel", f"keep {goal.fallback} as the fallback", operation=PinFallback())
    return replace(result, first=(pin,), after_verification=make_default)


def _keeps_unordered_arguments(observed: Observation, goal: Goal, reasons: Sequence[str]) -> bool:
    """Tell whether arguments that 0.2.0 set stay as they are. They change only with a trial that is due anyway."""
    if not goal.managed or goal.is_rollback or not kernel_args.were_set_unordered(observed, goal.args):
        return False
    if _is_on_trial(observed, goal) and not kernel_args.misplaced(observed, goal.args):
        return False
    if observed["kernel"] != goal.kernel or set(goal.stale_args).intersection(observed["cmdline"]):
        return False
    return not reasons or bool(observed["boot"]["one_shot_obstacle"])


def transition(situation: Situation, goal: Goal, reasons: Sequence[str]) -> Transition:
    """Plan the way to the goal's boot. `reasons` are those for a reboot other than the kernel and its arguments."""
    observed = situation.observed
    if not _keeps_unordered_arguments(observed, goal, reasons):
        return _transition(situation, goal, reasons, ordered=True)
    as_set = replace(goal, args=observed["journal"]["owned"]["kernel_args"])
    found = _transition(situation, as_set, reasons, ordered=False)
    if misplaced := kernel_args.misplaced(observed, goal.args):
        return replace(found, notes=(*found.notes, kernel_args.pending_note(misplaced)))
    return found
