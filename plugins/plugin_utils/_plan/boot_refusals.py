"""The reboots and changes of the boot loader that could strand a node, and are refused."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._boot.kernel_args import lacking
from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from .._core.plans import Situation
from . import os_family


def require_arguments_present(observed: Observation, args: Sequence[str]) -> None:
    """Refuse kernel arguments that a node lacks, where the collection cannot set them."""
    if missing := lacking(observed["cmdline"], args):
        raise Refusal(
            f"Kernel arguments cannot be set on this node: {observed['boot']['obstacle']}",
            f"{' '.join(missing)} on its command line",
            "Add them in its boot loader, or drop them from kernel_args and set kernel_vendor_args=false",
        )


def require_readable_defaults(observed: Observation) -> None:
    if files := observed["boot"]["unreadable_defaults"]:
        raise Refusal(
            f"A byte-order mark or Windows line ends in {', '.join(files)} would stop update-grub",
            "plain text with Unix line ends",
            "Convert it with dos2unix",
        )


def require_fallback(situation: Situation) -> None:
    """Refuse a new kernel or new arguments where no trial boot can protect the node, unless the inventory allows it."""
    obstacle = situation.observed["boot"]["one_shot_obstacle"]
    if obstacle and not situation.settings.kernel_allow_no_fallback:
        raise Refusal(
            f"A trial boot cannot work on this node: {obstacle}",
            "GRUB with /boot on plain ext4, XFS or FAT",
            "Set kernel_allow_no_fallback=true if you can reach its console",
        )


def require_same_kernel_next(observed: Observation, kernel: str) -> None:
    """Refuse a reboot that would change the kernel unasked."""
    if (upcoming := observed["boot"]["next_kernel"]) not in (None, kernel):
        raise Refusal(
            f"A reboot would move the node from kernel {kernel} to {upcoming}",
            "",
            "Set kernel_version to one of them",
        )


def require_initramfs_tools(observed: Observation) -> None:
    if tools := observed["boot"]["missing_tools"]:
        raise Refusal(
            f"The node lacks {' and '.join(tools)}",
            "the programs that build and list an initramfs",
            "Install initramfs-tools or dracut",
        )


def require_room(situation: Situation, kernel: str) -> None:
    """Refuse a /boot that is too full for the change."""
    observed, boot = situation.observed, situation.observed["boot"]
    images = 1  # the new one lies beside the old one while it is built
    if not boot["in_transition"]:
        images += 1  # the fallback's copy
    if kernel != observed["kernel"]:
        package = os_family.of(situation.target).images(kernel, observed)[0]
        if package not in observed["packages"]["versions"]:
            images += 1  # the new kernel's
    if boot["free_bytes"] < (need := images * boot["image_bytes"]):
        found = f"/boot has {boot['free_bytes'] >> 20} MiB free"
        raise Refusal(found, f"{need >> 20} MiB", "Remove kernels that you no longer need")


def require_whole_line(observed: Observation) -> None:
    """Refuse to add arguments behind someone else's unquoted semicolon, at which GRUB ends the line."""
    word = observed["boot"].get("cut_at")
    if word and word not in observed["journal"]["owned"]["kernel_args"]:
        raise Refusal(
            f"GRUB ends the kernel's command line at the ; in {word}",
            "the arguments after it to reach the kernel",
            "Put that argument in single quotes in GRUB's settings, or move it to kernel_args",
        )
