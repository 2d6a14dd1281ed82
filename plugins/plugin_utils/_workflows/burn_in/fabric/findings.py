"""The standings in words: one result for each port and check, and one link for each sample."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median_high, median_low

from ...._core.text import counted, some
from ...._reports.model import Link, Result, Status
from .attribution import SMALLEST_GROUP, TRIES, Contact, Standing
from .model import NO_TCP, Reach, Sample

_ADAPTER = "Check the adapter, its PCIe link and its firmware, then run burn-in again."
_PORT = "Check the cable, the optics and the switch port of this rail, then run burn-in again."
_NODE = "Check GPUDirect, ACS and the collective library's settings on this node, then run burn-in again."
_PATH = "Check the switches and the links between them; both ends work with other partners."
_PARTNER = "Run burn-in again together with two like nodes that are known to be good, or correct the limit."
_FIREWALL = "Let the TCP ports from 18515 through the firewall, and check the node's address."
_TOOL = "The tool gave no result. Read the evidence, then run burn-in again."
_NAMED = 3


def _figure(standing: Standing, sample: Sample) -> str:
    return sample.problem if sample.value is None else f"{sample.value:g} {standing.rail_test.unit}"


def _expected(standing: Standing) -> str:
    rail_test = standing.rail_test
    text = f"expected {'at least' if rail_test.higher_is_better else 'at most'} {standing.limit:g} {rail_test.unit}"
    if standing.limit > rail_test.limit:
        return f"{text} ({rail_test.gap:.0%} below the median of like hardware, {standing.median:g})"
    return text


def _failures(standing: Standing, contacts: Sequence[Contact]) -> str:
    named = [f"{_figure(standing, each.samples[-1])} with {each.partner}" for each in contacts]
    return f"{some(named, _NAMED)}; {_expected(standing)}"


def _passed(standing: Standing, value: float | None, where: str, setbacks: int) -> str:
    rail_test = standing.rail_test
    notes = [f"{value:g} {rail_test.unit} {where}"]
    if setbacks:
        notes.append(f"tested again after {counted(setbacks, 'bad sample')}")
    if rail_test.gap and standing.median is None:
        notes.append(f"not compared, which takes {SMALLEST_GROUP} like ports or nodes")
    if not rail_test.limit and rail_test.higher_is_better:
        notes.append("no floor is set")
    return "; ".join(notes)


def _typical(standing: Standing, samples: Iterable[Sample]) -> float | None:
    values = [sample.value for sample in samples if sample.value is not None]
    median = median_low if standing.rail_test.higher_is_better else median_high
    return median(values) if values else None


def _evidence(standing: Standing, sample: Sample, status: Status) -> str:
    """Return the tool's words unless the result is a pass, and the table of a sweep."""
    parts = [] if status is Status.PASS else [sample.evidence]
    if sample.sweep:
        parts += [f"bytes {standing.rail_test.unit}", *(f"{size} {value:g}" for size, value in sample.sweep)]
    return "\n".join(parts)


def _result(
    standing: Standing,
    host: str,
    status: Status,
    summary: str,
    deciding: Sequence[Sample],
    every: Sequence[Sample],
    next_step: str = "",
) -> Result:
    """Return a host's result. A failure of which no deciding sample could be read is only unknown."""
    rail_test = standing.rail_test
    if status is Status.FAIL and all(sample.unreadable for sample in deciding):
        blocked = any(NO_TCP.search(sample.problem) for sample in deciding)
        status, next_step = Status.UNKNOWN, _FIREWALL if blocked else _TOOL
    bad = [sample for sample in every if not standing.passes(sample)]
    value = _typical(standing, deciding)
    quoted = [sample for sample in deciding if not standing.passes(sample)] or bad
    if status is Status.PASS:
        quoted = [sample for sample in deciding if sample.value == value]
    return Result(
        host,
        rail_test.check,
        status,
        summary,
        device=rail_test.devices[host],
        next_step=next_step,
        evidence=_evidence(standing, quoted[-1], status) if quoted else "",
        value=value,
        unit=rail_test.unit,
        limit=standing.limit,
        higher_is_better=rail_test.higher_is_better,
        group=rail_test.group,
        attempts=tuple(sample.value for sample in every) if bad and len(every) > 1 else (),
    )


def _of_loopback(standing: Standing, host: str, samples: Sequence[Sample]) -> Result:
    """Return the result of a port with itself."""
    last, where = samples[-1], "in loopback"
    if standing.passes(last):
        return _result(
            standing, host, Status.PASS, _passed(standing, last.value, where, len(samples) - 1), [last], samples
        )
    summary = f"{', then '.join(_figure(standing, sample) for sample in samples)} {where}; {_expected(standing)}"
    status = Status.FAIL if len(samples) >= TRIES else Status.UNKNOWN
    return _result(standing, host, status, summary, samples, samples, _ADAPTER)


def _of_pairs(standing: Standing, host: str, fails_alone: bool) -> Result:
    """Return a host's result from its links. `fails_alone` says that the same port has failed in loopback."""
    contacts = standing.contacts[host]
    every = sorted((sample for each in contacts for sample in each.samples), key=lambda sample: sample.round)
    if not standing.is_cleared(host):
        failing = standing.accusers(host) or [each for each in contacts if not each.good]
        deciding, summary = [each.samples[-1] for each in failing], _failures(standing, failing)
        if host in standing.faulty:
            remedy = _PORT if standing.rail_test.devices[host] else _NODE
            return _result(
                standing,
                host,
                Status.FAIL,
                f"{summary}. They pass with others",
                deciding,
                every,
                _ADAPTER if fails_alone else remedy,
            )
        if fails_alone:
            return _result(
                standing, host, Status.FAIL, f"{summary}. It fails in loopback too", deciding, every, _ADAPTER
            )
        summary += ". There are too few good partners to tell which end is at fault"
        return _result(standing, host, Status.UNKNOWN, summary, deciding, every, _PARTNER)
    good = [each for each in contacts if each.good]
    deciding = [each.samples[-1] for each in good]
    if paths := standing.accusers(host):
        summary = f"{_failures(standing, paths)}. Both ends pass with others, so the path between them is at fault"
        return _result(standing, host, Status.WARN, summary, deciding, every, _PATH)
    where = f"with {', '.join(each.partner for each in good)}" if len(good) <= _NAMED else f"with {len(good)} partners"
    summary = _passed(standing, _typical(standing, deciding), where, sum(not standing.passes(each) for each in every))
    return _result(standing, host, Status.PASS, summary, deciding, every)


def results(standings: Sequence[Standing], excuses: Mapping[str, str]) -> Iterator[Result]:
    """Yield a result for each host of each test. `excuses` says why a host may have no sample."""
    fails_alone = {
        (standing.rail_test.test, host, standing.rail_test.devices[host])
        for standing in standings
        if standing.rail_test.reach is Reach.LOOPBACK
        for host, contacts in standing.contacts.items()
        if any(not each.good and len(each.samples) >= TRIES and not each.samples[-1].unreadable for each in contacts)
    }
    for standing in standings:
        rail_test = standing.rail_test
        for host, device in rail_test.devices.items():
            if not standing.contacts[host]:
                summary = f"Not tested: {excuses.get(host, 'no working partner was left')}"
                yield Result(host, rail_test.check, Status.UNKNOWN, summary, device, _PARTNER)
            elif rail_test.reach is Reach.LOOPBACK:
                yield _of_loopback(standing, host, standing.contacts[host][0].samples)
            else:
                yield _of_pairs(standing, host, (rail_test.test, host, device) in fails_alone)


def links(standings: Iterable[Standing]) -> Iterator[Link]:
    """Yield a link for each sample between two ports."""
    for standing in standings:
        rail_test = standing.rail_test
        for sample in rail_test.samples:
            failure = Status.UNKNOWN if sample.unreadable else Status.FAIL
            status = Status.PASS if standing.passes(sample) else failure
            ends = (sample.client, rail_test.devices[sample.client], sample.server, rail_test.devices[sample.server])
            yield Link(
                rail_test.check,
                rail_test.rail,
                *ends,
                sample.round,
                status,
                sample.value,
                rail_test.unit,
                standing.limit,
            )
