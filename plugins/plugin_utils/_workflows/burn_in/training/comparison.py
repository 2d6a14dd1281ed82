"""Who is to blame when results differ: a device, its host, or nobody who can be named. Pure functions.

No hash is right by itself. The right one is that of a majority of like devices, each of which agrees with itself.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from ...._core.text import counted
from ...._core.variables.burn_in import CORRUPTION
from ...._reports.model import Result, Status
from .runs import Hashes, Run, Trial

_FEWEST = 3  # with two, nothing says which one is off
_INPUTS = "the inputs"  # in the place of a precision


class Blame(Enum):
    """Who is at fault, with the status and the next step that follow."""

    DEVICE = Status.FAIL, "Replace the device. No later pass clears this"
    HOST = Status.FAIL, "Compare its PyTorch and libraries with the other nodes', and test its memory and processors"
    NO_MAJORITY = Status.UNKNOWN, "Burn it in together with two more nodes of its kind"
    NOT_REPEATABLE = Status.UNKNOWN, f"Try another build of PyTorch, or list {CORRUPTION} in burn_in_skip"


@dataclass(frozen=True)
class _Finding:
    run: Run
    precision: str
    blame: Blame
    text: str
    reference: Hashes = ()  # the majority's


@dataclass
class Outcome:
    """One host's part of a comparison."""

    results: list[Result] = field(default_factory=list)
    blames: set[Blame] = field(default_factory=set)
    wrong_devices: list[str] = field(default_factory=list)
    devices: int = 0  # that gave results
    other_nodes: int = 0  # that it was compared with


def _grouped(runs: Iterable[Run], key: Callable[[Run], str]) -> list[list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return list(groups.values())


def _first_difference(outcomes: Iterable[Hashes], reference: Hashes) -> int:
    """Return the first step, counted from 1, in which any of the outcomes differs from the reference."""
    pairs = (pair for hashes in outcomes for pair in enumerate(zip(hashes, reference, strict=False), 1))
    return min((step for step, (own, right) in pairs if own != right), default=1)


def _where(name: str, trial: Trial, reference: Hashes) -> str:
    if name == _INPUTS:
        return "in the inputs that the host made"
    return f"in {name}, first at step {_first_difference(trial.outcomes, reference)}"


def _unsteadiness(name: str, trial: Trial, reference: Hashes) -> str:
    if trial.not_finite:
        return f"got NaN or an infinity in {name}, first at step {trial.not_finite}"
    reference = reference or trial.usual
    odd = trial.repeats - trial.outcomes.get(reference, 0)
    return f"disagrees with itself {_where(name, trial, reference)}, in {odd} of {counted(trial.repeats, 'repeat')}"


def _majority(name: str, steady: Sequence[Run]) -> Hashes:
    """Return the hashes that can be taken as right, or none.

    The devices of one node share a host, so against another node's devices they count as one voice.
    """
    votes = Counter(run.trials[name].usual for run in steady)
    if not votes:
        return ()
    hashes, count = votes.most_common(1)[0]
    if len(votes) == 1:
        return hashes
    hosts = {run.host for run in steady if run.trials[name].usual == hashes}
    is_contested = len(hosts) == 1 and any(run.host not in hosts for run in steady)
    return hashes if len(steady) >= _FEWEST and 2 * count > len(steady) and not is_contested else ()


def _of_a_node(name: str, node: Sequence[Run], right: Hashes, agreeing: int) -> Iterator[_Finding]:
    """Blame each of a node's devices that is off, or the host for what most of them have in common."""

    def symptom(run: Run) -> Hashes:
        return run.trials[name].usual if run.trials[name].is_steady else ()

    symptoms = Counter(map(symptom, node))
    for run in node:
        trial = run.trials[name]
        if not trial.is_steady:
            text = _unsteadiness(name, trial, right)
        elif right and trial.usual != right:
            text = f"differs from {counted(agreeing, 'like device')} {_where(name, trial, right)}"
        else:
            continue
        # Two devices may both be erratic, but they never make the same mistake by chance.
        sharing = symptoms[symptom(run)]
        is_shared = sharing > 1 and (2 * sharing > len(node) if trial.is_steady else sharing == len(node))
        if is_shared:
            text = f"each of {sharing} of its {len(node)} devices {text}"
        yield _Finding(run, name, Blame.HOST if is_shared or name == _INPUTS else Blame.DEVICE, text, right)


def _in_one_precision(name: str, alike: Sequence[Run]) -> Iterator[_Finding]:
    steady = [run for run in alike if run.trials[name].is_steady]
    if 2 * len(steady) < len(alike):
        erratic = f"{len(alike) - len(steady)} of {counted(len(alike), 'like device')}"
        text = f"the test is not deterministic here: {erratic} gave no steady results in {name}"
        yield from (_Finding(run, name, Blame.NOT_REPEATABLE, text) for run in alike)
        return
    right = _majority(name, steady)
    agreeing = sum(run.trials[name].usual == right for run in steady)
    for node in _grouped(alike, lambda run: run.host):
        yield from _of_a_node(name, node, right, agreeing)
    if not right:
        text = f"{counted(len(steady), 'like device')} disagree in {name}, and no result has a majority"
        yield from (_Finding(run, name, Blame.NO_MAJORITY, text) for run in steady)


def _findings(alike: Sequence[Run]) -> list[_Finding]:
    """Compare like devices. One that was given other inputs than the rest cannot be blamed for other results."""
    trials = (Trial(len(run.inputs), {(each,): 1 for each in sorted(run.inputs)}, None, 0, 0) for run in alike)
    inputs = [replace(run, trials={_INPUTS: trial}) for run, trial in zip(alike, trials, strict=True)]
    found = list(_in_one_precision(_INPUTS, inputs))
    misfed = {(each.run.host, each.run.device) for each in found}
    rest = [run for run in alike if (run.host, run.device) not in misfed]
    for name in dict.fromkeys(name for run in rest for name in run.trials):
        found += _in_one_precision(name, [run for run in rest if name in run.trials])
    return found


def _evidence(finding: _Finding) -> str:
    """Quote the device's hashes, step by step, and then the majority's."""
    run = finding.run
    outcomes = list(run.trials[finding.precision].outcomes.items())[:3]
    rows = [(counted(count, "repeat"), hashes) for hashes, count in outcomes]
    rows += [("like devices", finding.reference)] if finding.reference else []
    table = [f"{finding.precision}, {label:>14}: {' '.join(each[:8] for each in hashes)}" for label, hashes in rows]
    return "\n".join([run.platform, *run.differences[:5], *table])


def _result(findings: Sequence[_Finding]) -> Result:
    """Return one result for findings with the same subject and blame. It spells out the first of them."""
    first = findings[0]
    status, next_step = first.blame.value
    precisions = list(dict.fromkeys(each.precision for each in findings))
    summary = f"{first.text}; also in {', '.join(precisions[1:])}" if precisions[1:] else first.text
    device = first.run.device if first.blame is Blame.DEVICE else ""
    if first.blame is Blame.HOST:
        summary = f"the host or its software, and no device: {summary}"
    return Result(first.run.host, CORRUPTION, status, summary, device, next_step, _evidence(first))


def _clean(run: Run, alike: int, nodes: int) -> Result:
    seen = f"none seen in {sum(trial.repeats for trial in run.trials.values()):,} repeats"
    if alike == 1:
        summary = f"{seen}, but no like device was there to show a result that is always wrong"
        return Result(run.host, CORRUPTION, Status.WARN, summary, run.device, "Test more nodes at once")
    summary = f"{seen} of {', '.join(run.trials)}; compared with {alike - 1:,} alike on {counted(nodes, 'node')}"
    return Result(run.host, CORRUPTION, Status.PASS, summary, run.device)


def compare(runs: Iterable[Run]) -> Mapping[str, Outcome]:
    """Judge each device by its own repeats and by its like devices, and return the outcome for each host."""
    outcomes: dict[str, Outcome] = defaultdict(Outcome)
    for alike in _grouped(runs, lambda run: f"{run.group} {run.platform}"):
        findings, nodes = _findings(alike), len({run.host for run in alike})
        together = defaultdict(list)
        for each in findings:
            together[each.run.host, each.blame, each.run.device if each.blame is Blame.DEVICE else ""].append(each)
        for (host, blame, device), same in together.items():
            outcomes[host].results.append(_result(same))
            outcomes[host].blames.add(blame)
            outcomes[host].wrong_devices += [device] if device else []
        suspects = {(each.run.host, each.run.device) for each in findings}
        for run in alike:
            outcome = outcomes[run.host]
            outcome.devices += 1
            outcome.other_nodes = max(outcome.other_nodes, nodes - 1)
            if (run.host, run.device) not in suspects:
                outcome.results.append(_clean(run, len(alike), nodes))
    return dict(outcomes)
