"""How a node gets from the boot it has to the boot it should have, without being stranded."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ...module_utils._boot import kernel_args as _kernel_args
from ...module_utils._boot import trial
from ...module_utils._errors import Refusal
from .._core.model import Change, Diff, Disruption
from .._core.plans import Reboot, Situation, operation
from . import kernel_args, os_family, signing

_RDMA_CORES = ("mlnx-ofed-kernel", "mlnx-ofa_kernel")


@dataclass(frozen=True)
class Goal:
    kernel: str
    args: Sequence[str]
    managed: bool
    stale_args: Sequence[str]  # ours, and no longer wanted
    modules: Sequence[str]
    loadable: Sequence[str]
    fallback: str
    rebuilt: Sequence[str] = ()  # of the modules, even where they are built already
    former_cmdline: Sequence[str] | None = None  # in a rollback, that of the boot to return to


@dataclass(frozen=True)
class Transition:
    first: tuple[Change, ...] = ()  # before any package moves
    last: tuple[Change, ...] = ()
    reboot: Reboot | None = None
    after_verification: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()


def build_order(modules: Iterable[str], skipped: Sequence[str]) -> list[str]:
    """Other modules, the GPU driver among them, link against the RDMA core."""
    return sorted(set(modules).difference(skipped), key=lambda name: (name not in _RDMA_CORES, name))


def _argument_drift(situation: Situation, goal: Goal, stale: Sequence[str]) -> list[str]:
    """Say which arguments run in another order or number than the goal has them."""
    observed, former = situation.observed, goal.former_cmdline
    if not goal.managed or (former and kernel_args.running(former) == kernel_args.running(observed["cmdline"])):
        return []
    settled = observed["boot"]["obstacle"] or _is_on_trial(situation, goal)
    misplaced = kernel_args.misplaced(observed, goal.args, () if settled else kernel_args.recorded(observed))
    named = set(map(_kernel_args.family, stale))
    misplaced = [arg for arg in misplaced if _kernel_args.family(arg) not in named]
    return [f"setting {' '.join(misplaced)}"] if misplaced else []


def _is_on_trial(situation: Situation, goal: Goal) -> bool:
    return kernel_args.is_on_trial(
        situation.observed, goal.args, "forward" if goal.former_cmdline is None else "rollback"
    )


def running_drift(situation: Situation, goal: Goal) -> list[str]:
    observed = situation.observed
    reasons = [f"kernel {observed['kernel']} -> {goal.kernel}"] if observed["kernel"] != goal.kernel else []
    if missing := [arg for arg in goal.args if arg not in observed["cmdline"]]:
        reasons.append(f"adding {' '.join(missing)}")
    # The trial entry has none of the old arguments, so a twin on its line is someone else's.
    stale = [] if _is_on_trial(situation, goal) else [arg for arg in goal.stale_args if arg in observed["cmdline"]]
    if stale:
        reasons.append(f"dropping {' '.join(stale)}")
    return [*reasons, *_argument_drift(situation, goal, stale)]


def _next_boot_drifts(situation: Situation, goal: Goal, ordered: bool) -> bool:
    boot = situation.observed["boot"]
    return (
        boot["in_transition"]
        or not boot["pinned"]
        or boot["next_kernel"] != goal.kernel
        or not set(goal.args) <= set(boot["next_args"])
        or (ordered and bool(_kernel_args.lacking(boot["next_args"], goal.args)))
        or situation.observed["files"].get(trial.DROP_IN) != trial.drop_in(goal.args)
        or situation.observed["journal"]["owned"]["kernel_args"] != list(goal.args)
    )


def build(goal: Goal) -> Change:
    what = f"{', '.join(goal.modules)} and the initramfs" if goal.modules else "the initramfs"
    return operation(
        "kernel",
        f"build {what} for {goal.kernel}",
        "build",
        Disruption.RESTART,
        names=list(goal.modules),
        kernel=goal.kernel,
        fallback=goal.fallback,
        rebuilt=list(goal.rebuilt),
    )


def _refuse_unsafe(situation: Situation, goal: Goal, risky: bool) -> None:
    observed = situation.observed
    boot = observed["boot"]
    if risky and boot["one_shot_obstacle"] and not situation.settings.kernel_allow_no_fallback:
        raise Refusal(
            f"A trial boot cannot work on this node: {boot['one_shot_obstacle']}",
            "GRUB with /boot on plain ext4, XFS or FAT",
            "Set kernel_allow_no_fallback=true if you can reach its console",
        )
    if not goal.managed and boot["next_kernel"] not in (None, goal.kernel):
        raise Refusal(
            f"A reboot would move the node from kernel {goal.kernel} to {boot['next_kernel']}",
            "the kernel to change only when asked",
            "Set kernel_version to one of them",
        )
    if tools := boot["missing_tools"]:
        raise Refusal(
            f"The node lacks {' and '.join(tools)}",
            "the programs that build and list an initramfs",
            "Install initramfs-tools or dracut",
        )
    if goal.modules:
        signing.require_enrolled_key(observed["signing"], ", ".join(goal.modules))
    # The fallback's copy of the image, a new image beside the old one while it is built, and a new kernel.
    is_new = (
        goal.kernel != observed["kernel"]
        and os_family.of(observed).images(goal.kernel, observed)[0] not in observed["packages"]["versions"]
    )
    need = boot["image_bytes"] * (1 + (not boot["in_transition"]) + is_new)
    if boot["free_bytes"] < need:
        found = f"/boot has {boot['free_bytes'] >> 20} MiB free"
        raise Refusal(found, f"{need >> 20} MiB", "Remove kernels that you no longer need")


def _refuse_cut_line(situation: Situation) -> None:
    observed = situation.observed
    if (word := observed["boot"].get("cut_at")) and word not in observed["journal"]["owned"]["kernel_args"]:
        raise Refusal(
            f"GRUB ends the kernel's command line at the ; in {word}",
            "the arguments after it to reach the kernel",
            "Put that argument in single quotes in GRUB's settings, or move it to kernel_args",
        )


def _leaves_arguments(situation: Situation, goal: Goal, reasons: Sequence[str]) -> bool:
    """Whether arguments that 0.2.0 set stay as they are: they change only with a trial boot that is due anyway."""
    observed = situation.observed
    if not goal.managed or goal.former_cmdline is not None or not kernel_args.were_set_unordered(observed, goal.args):
        return False
    if _is_on_trial(situation, goal) and not kernel_args.misplaced(observed, goal.args):
        return False
    stale = set(goal.stale_args).intersection(observed["cmdline"])
    return (
        observed["kernel"] == goal.kernel and not stale and not (reasons and not observed["boot"]["one_shot_obstacle"])
    )


def transition(situation: Situation, goal: Goal, reasons: Sequence[str]) -> Transition:
    """Plan the way to the goal's boot. `reasons` are those for a reboot other than the kernel and its arguments."""
    observed = situation.observed
    if not _leaves_arguments(situation, goal, reasons):
        return _transition(situation, goal, reasons, ordered=True)
    found = _transition(
        situation, replace(goal, args=observed["journal"]["owned"]["kernel_args"]), reasons, ordered=False
    )
    misplaced = kernel_args.misplaced(observed, goal.args)
    return replace(found, notes=(*found.notes, kernel_args.pending(misplaced))) if misplaced else found


def _transition(situation: Situation, goal: Goal, reasons: Sequence[str], *, ordered: bool) -> Transition:
    boot = situation.observed["boot"]
    drift = running_drift(situation, goal) if ordered else []
    grub = goal.managed and not boot["obstacle"]
    if boot["in_transition"] and not goal.managed and situation.open_change:
        raise Refusal("A change of the kernel is unfinished", "kernel_version to say where it ends", "Set it again")
    if goal.managed and not grub and (missing := _kernel_args.lacking(situation.observed["cmdline"], goal.args)):
        raise Refusal(
            f"Kernel arguments cannot be set on this node: {boot['obstacle']}",
            f"{' '.join(missing)} on its command line",
            "Add them in its boot loader, or drop them from kernel_args and set kernel_vendor_args=false",
        )
    commit = operation(
        "kernel",
        f"make {goal.kernel} the boot default",
        "commit",
        diff=Diff(trial.DROP_IN, situation.observed["files"].get(trial.DROP_IN, ""), trial.drop_in(goal.args)),
        kernel=goal.kernel,
        args=list(goal.args),
    )
    declared = ordered and goal.args and goal.former_cmdline is None
    settle = (kernel_args.note_ordered(goal.args), commit) if declared else (commit,)
    due = settle if grub and _next_boot_drifts(situation, goal, ordered) else ()
    if grub and (due or drift or reasons) and (files := boot["unreadable_defaults"]):
        raise Refusal(
            f"A byte-order mark or Windows line ends in {', '.join(files)} would stop update-grub",
            "plain text with Unix line ends",
            "Convert it with dos2unix",
        )
    if not drift and not reasons:
        return Transition(after_verification=due) if boot["in_transition"] else Transition(first=due)

    _refuse_unsafe(situation, goal, risky=bool(drift))
    if grub and not boot["one_shot_obstacle"]:
        entry = "one-shot"
    else:
        entry = "permanent" if grub and (drift or boot["in_transition"]) else "default"
    if entry != "default":
        _refuse_cut_line(situation)
    pin = operation("kernel", f"keep {goal.fallback} as the fallback", "pin")
    how = "boot once into the new stack" if entry == "one-shot" else "reboot"
    return Transition(
        first=due if entry == "default" else (pin,),
        last=(build(goal), Change("kernel", f"{how} ({'; '.join([*drift, *reasons])})", Disruption.REBOOT)),
        reboot=Reboot(goal.kernel, tuple(goal.modules), tuple(goal.loadable), tuple(goal.args), entry),
        after_verification=() if entry == "default" else settle,
        notes=("no fallback: a boot that fails needs the console",) if drift and entry != "one-shot" else (),
    )
