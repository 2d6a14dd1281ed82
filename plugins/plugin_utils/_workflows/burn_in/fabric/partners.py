"""Moving nodes between waves until each that needs a partner for the fabric tests has a like node beside it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence

from ...._plan.waves import Candidate

Waves = Sequence[tuple[str, ...]]
Room = Mapping[str, int]


class _Seating:
    """The waves, indexed so that finding a partner does not scan the fleet."""

    def __init__(self, waves: Waves, candidates: Sequence[Candidate], kinds: Mapping[str, Hashable]) -> None:
        self.candidates = {candidate.host: candidate for candidate in candidates}
        self.kinds = kinds
        self.wave_of: dict[str, int] = {}
        self.places = list(range(len(waves)))  # a new wave follows the one whose place it has
        self.used: list[Counter[str]] = [Counter() for _ in waves]
        self.alike: dict[tuple[int, Hashable], list[str]] = defaultdict(list)
        self.queues: dict[Hashable, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
        for index, wave in enumerate(waves):
            for host in wave:
                self._seat(host, index)
                if host in kinds and self.is_movable(host):
                    self.queues[kinds[host]][self.candidates[host].budgets].append(host)

    def _seat(self, host: str, index: int) -> None:
        self.wave_of[host] = index
        self.used[index].update(self.candidates[host].budgets)
        self.alike[index, self.kinds.get(host)].append(host)

    def move(self, host: str, index: int) -> None:
        self.company(host).remove(host)
        self.used[self.wave_of.pop(host)].subtract(self.candidates[host].budgets)
        self._seat(host, index)

    def set_apart(self, first: str, second: str) -> None:
        self.places.append(self.places[self.wave_of[first]])
        self.used.append(Counter())
        for host in (first, second):
            self.move(host, len(self.used) - 1)

    def company(self, host: str) -> list[str]:
        """The like nodes of its wave, with itself."""
        return self.alike[self.wave_of[host], self.kinds.get(host)]

    def is_movable(self, host: str) -> bool:
        return not (self.candidates[host].first or self.candidates[host].alone)

    def fits(self, budgets: Sequence[str], index: int, room: Room) -> bool:
        return all(self.used[index][budget] < room[budget] for budget in budgets)

    def waves(self) -> tuple[tuple[str, ...], ...]:
        groups: list[list[str]] = [[] for _ in self.used]
        for host, index in self.wave_of.items():
            groups[index].append(host)
        ordered = sorted(zip(self.places, groups, strict=True), key=lambda pair: pair[0])
        return tuple(tuple(group) for _, group in ordered if group)


def _bring_forward(seating: _Seating, host: str, room: Room) -> None:
    """Fetch the last like node that fits into the host's wave. Whoever it leaves alone has a later turn."""
    index, last = seating.wave_of[host], []
    for budgets, queue in seating.queues[seating.kinds[host]].items():
        while queue and seating.wave_of[queue[-1]] <= index:
            queue.pop()
        if queue and seating.fits(budgets, index, room):
            last.append(queue[-1])
    if last:
        seating.move(max(last, key=seating.wave_of.__getitem__), index)


def _pair_off(seating: _Seating, lonely: Sequence[str], room: Room) -> None:
    """Give each two like nodes a wave of their own, where nodes of other kinds have filled theirs."""
    waiting: dict[Hashable, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for host in filter(seating.is_movable, lonely):
        own, queues = seating.candidates[host].budgets, waiting[seating.kinds[host]]
        fitting = [
            queue
            for budgets, queue in queues.items()
            if queue and all(count <= room[budget] for budget, count in Counter((*own, *budgets)).items())
        ]
        if fitting:
            seating.set_apart(max(fitting, key=len).pop(), host)
        else:
            queues[own].append(host)


def _look_back(seating: _Seating, host: str, kin: Sequence[str], needy: Collection[str], rooms: Sequence[Room]) -> None:
    """Take a like node that its own wave can spare, or else join a wave that has one."""
    own = seating.wave_of[host]
    for other in kin:
        if other == host or not seating.is_movable(other):
            continue
        company = seating.company(other)
        spare = len(company) > 2 or not any(each in needy for each in company if each != other)
        if spare and seating.fits(seating.candidates[other].budgets, own, rooms[own]):
            return seating.move(other, own)
    for index in (seating.wave_of[other] for other in kin if other != host and seating.is_movable(host)):
        if seating.fits(seating.candidates[host].budgets, index, rooms[index]):
            return seating.move(host, index)
    return None


def arrange(
    waves: Waves,
    candidates: Sequence[Candidate],
    kinds: Mapping[str, Hashable],
    needy: Collection[str],
    room: Room,
    now: Room,
) -> tuple[tuple[tuple[str, ...], ...], list[str]]:
    """Give the new waves, and those of `needy` that are still alone. Hosts of one kind can be partners.

    `now` is the room during the first wave, while its nodes are still out of service.
    """
    alone = {candidate.host for candidate in candidates if candidate.alone}
    seating = _Seating(waves, candidates, {host: kind for host, kind in kinds.items() if host not in alone})
    rooms, hosts = (
        [now, *[room] * (len(waves) + len(kinds))],
        [host for wave in waves for host in wave if host in seating.kinds],
    )
    kin = defaultdict(list)
    for host in reversed(hosts):
        kin[kinds[host]].append(host)
    for host in hosts:
        if host in needy and len(seating.company(host)) == 1:
            _bring_forward(seating, host, rooms[seating.wave_of[host]])
    _pair_off(seating, [host for host in hosts if host in needy and len(seating.company(host)) == 1], room)
    hopeless = set()  # what failed for one node fails for the next like it, which keeps this linear
    for host in hosts:
        case = kinds[host], seating.candidates[host].budgets
        if host in needy and len(seating.company(host)) == 1 and case not in hopeless:
            _look_back(seating, host, kin[kinds[host]], needy, rooms)
            if len(seating.company(host)) == 1:
                hopeless.add(case)
    left = [host for host in seating.wave_of if host in needy and (host in alone or len(seating.company(host)) == 1)]
    return seating.waves(), left
