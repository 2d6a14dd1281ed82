"""A made-up burn-in of any size."""

from __future__ import annotations

import random
from collections.abc import Iterator

from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Link, Report, Result, Status, Subject

MEASURES = (
    ("gemm fp16", "TFLOPS", 640.0, 590.0),
    ("gemm fp32", "TFLOPS", 104.0, 94.0),
    ("memory bandwidth", "GB/s", 4100.0, 3750.0),
    ("pcie bandwidth", "GB/s", 55.0, 50.0),
    ("temperature", "C", 74.0, 85.0),
)
COUNTERS = ("ecc", "pcie replays", "link errors", "throttling")
TESTS = (
    ("ib_write_bw", "Gb/s", 388.0, 350.0),
    ("ib_read_bw", "Gb/s", 384.0, 350.0),
    ("ib_write_lat", "us", 2.1, 4.0),
    ("ib_read_lat", "us", 3.9, 8.0),
)
ADDRESSES = tuple(f"0000:{0x11 + index * 0x1B:02x}:00.0" for index in range(8))
RAILS = tuple(f"mlx5_{index}" for index in range(8))
_GROUP = "MI300X [1002:74a1], rocm 6.4.3, amdgpu 6.4.3, standard 3600 s"
_FACTS = {"part number": "102-G30211-00", "firmware": "113-M3000100-102"}


def _judged(host: str, device: str, measure: tuple[str, str, float, float], value: float) -> Result:
    check, unit, usual, limit = measure
    higher = usual > limit
    figures = {"value": round(value, 2), "unit": unit, "limit": limit, "higher_is_better": higher, "group": _GROUP}
    if (value >= limit) == higher:
        summary = f"{value:.5g} {unit} with 4 partners" if device in RAILS else f"the median of its like is {usual:g}"
        return Result(host, check, Status.PASS, summary, device, **figures)
    summary = f"{abs(1 - value / usual):.0%} worse than like hardware"
    step = "Reseat the part and run the burn-in again; replace it if it fails twice"
    return Result(host, check, Status.FAIL, summary, device, step, f"{check} {device} {value:.3f} {unit}", **figures)


def _devices(host: str, rng: random.Random, bad: float) -> Iterator[Result]:
    yield Result(host, "kernel log", Status.PASS, "no new fault")
    for device in ADDRESSES:
        for measure in MEASURES:
            fault = (0.85 if measure[2] > measure[3] else 1.25) if rng.random() < bad else 1
            yield _judged(host, device, measure, measure[2] * fault * rng.gauss(1, 0.015))
        yield from (Result(host, check, Status.PASS, "no growth", device, value=0, limit=0) for check in COUNTERS)


def _subject(host: str, rng: random.Random) -> Subject:
    stack = {"kernel": "6.8.0-60-generic", "rocm": "6.4.3"}
    serials = tuple(f"{rng.getrandbits(48):x}" for _ in ADDRESSES)
    devices = tuple(
        {"address": address, "model": "MI300X", "serial number": serial, "slot": str(slot), **_FACTS}
        for slot, (address, serial) in enumerate(zip(ADDRESSES, serials, strict=True), 1)
    )
    return Subject(host, f"{host}.example.org", "8 x MI300X", stack, serials, "GPU server", f"S{serials[0]}", devices)


def burn_in(nodes: int, *, bad: float = 0.01, rounds: int = 4) -> Report:
    """Eight devices and eight rails on each node. The last node cannot be reached."""
    rng = random.Random(nodes)
    hosts = [f"gpu-{index + 1}" for index in range(nodes)]
    reached = hosts[:-1]
    subjects = [_subject(host, rng) for host in reached]
    results = [result for host in reached for result in _devices(host, rng, bad)]
    results.append(Result(hosts[-1], "connection", Status.UNKNOWN, "No route to host", next_step="Check the node"))
    links = []
    for rail in RAILS:
        speed = {host: 0.85 if rng.random() < 3 * bad else 1.0 for host in reached}
        for test in TESTS:
            best = {host: test[2] * (speed[host] if test[1] == "Gb/s" else 1) for host in reached}
            results += [_judged(host, rail, test, best[host] * rng.gauss(1, 0.015)) for host in reached]
            for turn in range(1, rounds + 1):
                order = rng.sample(reached, len(reached))
                for host, peer in zip(order[::2], order[1::2], strict=False):
                    got = _judged(host, rail, test, min(best[host], best[peer]) * rng.gauss(1, 0.015))
                    links.append(Link(test[0], rail, host, rail, peer, rail, turn, got.status, got.value, *test[1::2]))
    everyone = (*subjects, Subject(hosts[-1]))
    return Report("burn-in", "2026-01-05T09:30:00Z", everyone, tuple(results), tuple(links), {"level": "standard"})
