"""Moving nodes between waves until each that needs a partner for the fabric tests has a like node beside it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence

from ...._plan.waves import Candidate

Waves = Sequence[tuple[str, ...]]
Room = Mapping[str, int]


class _Arrangement:
    """The waves, indexed so that finding a partner does not scan the fleet."""

    def __init__(self, waves: Waves, candidates: Sequence[Candidate], kinds: Mapping[str, Hashable]) -> None:
        self.candidates = {candidate.host: candidate for candidate in candidates}
        self.kinds = kinds
        self.wave_of: dict[str, int] = {}
        self.positions = list(range(len(waves)))  # a new wave follows the one whose position it has
        self.used: list[Counter[str]] = [Counter() for _ in waves]
        self.alike: dict[tuple[int, Hashable], list[str]] = defaultdict(list)
        self.queues: dict[Hashable, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
        for index, wave in enumerate(waves):
            for host in wave:
                self._assign(host, index)
                if host in kinds and self.is_movable(host):
                    self.queues[kinds[host]][self.candidates[host].budgets].append(host)

    def _assign(self, host: str, index: int) -> None:
        self.wave_of[host] = index
        self.used[index].update(self.candidates[host].budgets)
        self.alike[index, self.kinds.get(host)].append(host)

    def move(self, host: str, index: int) -> None:
        self.like_nodes(host).remove(host)
        self.used[self.wave_of.pop(host)].subtract(self.candidates[host].budgets)
        self._assign(host, index)

    def set_apart(self, first: str, second: str) -> None:
        """Give two hosts a new wave of their own."""
        self.positions.append(self.positions[self.wave_of[first]])
        self.used.append(Counter())
        for host in (first, second):
            self.move(host, len(self.used) - 1)

    def like_nodes(self, host: str) -> list[str]:
        """List the like nodes of its wave, with itself."""
        return self.alike[self.wave_of[host], self.kinds.get(host)]

    def is_lonely(self, host: str) -> bool:
        return len(self.like_nodes(host)) == 1

    def is_movable(self, host: str) -> bool:
        return not (self.candidates[host].first or self.candidates[host].alone)

    def fits(self, budgets: Sequence[str], index: int, room: Room) -> bool:
        return all(self.used[index][budget] < room[budget] for budget in budgets)

    def waves(self) -> tuple[tuple[str, ...], ...]:
        groups: list[list[str]] = [[] for _ in self.used]
        for host, index in self.wave_of.items():
            groups[index].append(host)
        ordered = sorted(zip(self.positions, groups, strict=True), key=lambda pair: pair[0])
        return tuple(tuple(group) for _, group in ordered if group)


def _bring_forward(arrangement: _Arrangement, host: str, room: Room) -> None:
    """Fetch the last like node that fits into the host's wave. Whoever it leaves alone has a later turn."""
    index = arrangement.wave_of[host]
    last = []
    for budgets, queue in arrangement.queues[arrangement.kinds[host]].items():
        while queue and arrangement.wave_of[queue[-1]] <= index:
            queue.pop()
        if queue and arrangement.fits(budgets, index, room):
            last.append(queue[-1])
    if last:
        arrangement.move(max(last, key=arrangement.wave_of.__getitem__), index)


def _pair_off(arrangement: _Arrangement, lonely: Sequence[str], room: Room) -> None:
    """Give each two like nodes a wave of their own, where nodes of other kinds have filled theirs."""
    waiting: dict[Hashable, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for host in filter(arrangement.is_movable, lonely):
        own, queues = arrangement.candidates[host].budgets, waiting[arrangement.kinds[host]]
        fitting = [
            queue
            for budgets, queue in queues.items()
            if queue and all(count <= room[budget] for budget, count in Counter((*own, *budgets)).items())
        ]
        if fitting:
            arrangement.set_apart(max(fitting, key=len).pop(), host)
        else:
            queues[own].append(host)


def _find_in_any_wave(
    arrangement: _Arrangement, host: str, same_kind: Sequence[str], needy: Collection[str], rooms: Sequence[Room]
) -> None:
    """Take a like node that its own wave can spare, or else join a wave that has one."""
    own = arrangement.wave_of[host]
    for other in same_kind:
        if other == host or not arrangement.is_movable(other):
            continue
        like_nodes = arrangement.like_nodes(other)
        spare = len(like_nodes) > 2 or not any(each in needy for each in like_nodes if each != other)
        if spare and arrangement.fits(arrangement.candidates[other].budgets, own, rooms[own]):
            arrangement.move(other, own)
            return
    indexes = (arrangement.wave_of[other] for other in same_kind if other != host)
    fitting = (
        index for index in indexes if arrangement.fits(arrangement.candidates[host].budgets, index, rooms[index])
    )
    if arrangement.is_movable(host) and (index := next(fitting, None)) is not None:
        arrangement.move(host, index)


def arrange(
    waves: Waves,
    candidates: Sequence[Candidate],
    kinds: Mapping[str, Hashable],
    needy: Collection[str],
    room: Room,
    now: Room,
) -> tuple[tuple[tuple[str, ...], ...], list[str]]:
    """Return the new waves, and those of `needy` that are still alone. Hosts of one kind can be partners.

    `now` is the room during the first wave, while its nodes are still out of service.
    """
    alone = {candidate.host for candidate in candidates if candidate.alone}
    arrangement = _Arrangement(waves, candidates, {host: kind for host, kind in kinds.items() if host not in alone})
    rooms = [now, *[room] * (len(waves) + len(kinds))]
    hosts = [host for host in arrangement.wave_of if host in arrangement.kinds]
    same_kind = defaultdict(list)
    for host in reversed(hosts):
        same_kind[kinds[host]].append(host)
    hosts = [host for host in hosts if host in needy]
    for host in hosts:
        if arrangement.is_lonely(host):
            _bring_forward(arrangement, host, rooms[arrangement.wave_of[host]])
    _pair_off(arrangement, list(filter(arrangement.is_lonely, hosts)), room)
    hopeless = set()  # what failed for one node fails for the next like it, which keeps this linear
    for host in hosts:
        case = kinds[host], arrangement.candidates[host].budgets
        if arrangement.is_lonely(host) and case not in hopeless:
            _find_in_any_wave(arrangement, host, same_kind[kinds[host]], needy, rooms)
            if arrangement.is_lonely(host):
                hopeless.add(case)
    left = [host for host in arrangement.wave_of if host in needy and (host in alone or arrangement.is_lonely(host))]
    return arrangement.waves(), left
