"""Which kernel arguments a node should have, and how those that it runs with differ from them.

An argument's family is the group within which order matters, such as hugepagesz and hugepages.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._boot.grub import token_argument
from ...module_utils._boot.kernel_args import by_family, family, has_replaced, is_subsequence, lacking
from ...module_utils._observation import Observation
from .._core.model import Change
from .._core.operations import Note

_ORDERED = "ordered_kernel_args"  # in the journal: the last list that was declared to a release that keeps repeats
# A trial boot's own arguments reach from the first of these to one that starts with the second.
_FIRST_OF_A_TRIAL, _TOKEN = "panic=10", token_argument("")


def combined(vendor: Sequence[str], declared: Sequence[str]) -> tuple[str, ...]:
    """Return the vendors' arguments, then the user's, without those of the user's that only repeat the vendors'."""
    first = list(dict.fromkeys(vendor))
    last_of_vendor = {name: args[-1:] for name, args in by_family(first).items()}
    repeated = {name for name, args in by_family(declared).items() if args == last_of_vendor.get(name)}
    return (*first, *(arg for arg in declared if family(arg) not in repeated))


def _is_trial(cmdline: Sequence[str]) -> bool:
    return any(arg.startswith(_TOKEN) for arg in cmdline)


def running(cmdline: Sequence[str]) -> list[str]:
    """Return a command line without the arguments that a trial boot put at its end."""
    if not _is_trial(cmdline):
        return list(cmdline)
    last = next(index for index, arg in enumerate(cmdline) if arg.startswith(_TOKEN))
    first = max((index for index in range(last) if cmdline[index] == _FIRST_OF_A_TRIAL), default=last)
    return [*cmdline[:first], *cmdline[last + 1 :]]


def is_on_trial(observed: Observation, wanted: Sequence[str], direction: str) -> bool:
    """Tell whether the node runs the trial entry that the open change made for these arguments."""
    change = observed["journal"]["change"]
    if not change or change["direction"] != direction or change["reboot_from"] == observed["boot_id"]:
        return False
    is_for_these = direction == "rollback" or change["target"].get("kernel_args") == list(wanted)
    return is_for_these and _is_trial(observed["cmdline"])


def _outvoted_families(line: Sequence[str], wanted: Sequence[str], old: Sequence[str]) -> set[str]:
    """Name the families of `wanted` in which the command line still follows the `old` list."""
    found, before = by_family(line), by_family(old)
    wrong = {
        name
        for name, args in by_family(wanted).items()
        if before.get(name) != args and not has_replaced(found.get(name, ()), before.get(name, ()), args)
    }
    kept = [arg for arg in dict.fromkeys(wanted) if arg in old and arg in line]
    is_reordered = not is_subsequence(kept, old)
    if is_reordered and not is_subsequence(kept, line):
        wrong.update(map(family, kept))
    return wrong


def misplaced(observed: Observation, wanted: Sequence[str], earlier: Sequence[Sequence[str]] = ()) -> list[str]:
    """Return the wanted arguments that the running kernel has in another order, or another number of times.

    `earlier` are the lists that `wanted` takes over from. A family that changes must have the last word on the line.
    One that stays may be overridden by someone else's arguments, which a reboot would not mend.
    """
    line = running(observed["cmdline"])
    wrong = {family(arg) for arg in lacking(line, wanted)}
    for old in earlier:
        wrong |= _outvoted_families(line, wanted, old)
    absent = {family(arg) for arg in wanted if arg not in observed["cmdline"]}
    return [arg for arg in wanted if family(arg) in wrong - absent]


def recorded(observed: Observation) -> list[Sequence[str]]:
    """Return the owned arguments, and those that an open change was heading for."""
    owned, change = observed["journal"]["owned"]["kernel_args"], observed["journal"]["change"]
    return [owned, change["target"].get("kernel_args", owned)] if change else [owned]


def were_set_unordered(observed: Observation, wanted: Sequence[str]) -> bool:
    """Tell whether 0.2.0, which dropped repeats and ignored order, converged the node on this very declaration."""
    owned = observed["journal"]["owned"]["kernel_args"]
    return (
        owned == list(dict.fromkeys(wanted))
        and observed["journal"].get(_ORDERED) not in (owned, list(wanted))
        and set(owned) <= set(observed["cmdline"])
    )


def pending_note(args: Sequence[str]) -> str:
    return (
        f"the kernel lacks {' '.join(args)} in this order and number, which 0.2.0 did not check; "
        "the next change of kernel, driver or kernel_args sets them"
    )


def note_ordered(args: Sequence[str]) -> Change:
    """Return the change that records that these arguments were set with their order and repeats."""
    return Change("kernel", "", operation=Note(top={_ORDERED: list(args)}))
