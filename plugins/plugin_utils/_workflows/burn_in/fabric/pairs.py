"""A round-robin schedule for tests that need two hosts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from .....module_utils._errors import Refusal


def pair_rounds(hosts: Iterable[str]) -> list[list[list[str]]]:
    """Return the fewest rounds of disjoint pairs that cover every pair once: n - 1 for an even n, else n."""
    names = _names(hosts)
    if len(names) < 2:
        return []
    # The circle method: one seat stays and the others turn. With an odd count, the fixed seat is empty.
    fixed = len(names) - 1 + len(names) % 2
    rounds = []
    for turn in range(fixed):
        seats = [(turn, fixed), *(((turn + step) % fixed, (turn - step) % fixed) for step in range(1, fixed // 2 + 1))]
        pairs = sorted(sorted(pair) for pair in seats if len(names) not in pair)
        rounds.append([[names[first], names[second]] for first, second in pairs])
    return rounds


def _names(hosts: object) -> list[str]:
    """Return the hosts as a list, or refuse anything but distinct names."""
    if isinstance(hosts, str | bytes | Mapping) or not isinstance(hosts, Iterable):
        raise Refusal(f"pair_rounds got {hosts!r:.60}", "a list of host names", "Pass one such as groups['gpu']")
    names = list(hosts)
    for name in names:
        if not isinstance(name, str):
            raise Refusal(f"pair_rounds got the host {name!r:.60}", "a name", "Pass a flat list of strings")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise Refusal(f"pair_rounds got {repeated[0]} more than once", "", "Apply `unique` first")
    return names
