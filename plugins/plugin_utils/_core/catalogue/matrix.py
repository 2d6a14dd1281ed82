"""Judges a stack against a vendor's tables, and finds the nearest green one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..versions import key, within
from .rows import Colour, Rule, Vendor, covers

_SEVERITY = {"green": 0, "yellow": 1, "red": 2}


@dataclass(frozen=True)
class Stack:
    """Exact versions on one kind of node. `os` is like 'ubuntu 22.04'."""

    release: str
    driver: str
    os: str
    architecture: str
    kernel: str
    models: tuple[str, ...]


@dataclass(frozen=True)
class Verdict:
    colour: Colour
    rule: str
    source: str

    def __str__(self) -> str:
        return f"{self.rule.rstrip('.')} (source: {self.source})"


@dataclass(frozen=True)
class Move:
    """What to change. None leaves a version alone, and `unpin_driver` returns to the release's own driver."""

    release: str | None
    kernel: str | None
    unpin_driver: bool


def judge(vendor: Vendor, stack: Stack) -> Verdict:
    """The worst verdict among the node's models. The stack's release must be in the catalogue."""
    target = vendor.target(stack.os)
    if target is None:
        alike = [row.os for row in vendor.platforms if row.os.split()[0] == stack.os.split()[0]]
        known = ", ".join(alike or dict.fromkeys(row.os.split()[0] for row in vendor.platforms))
        return Verdict("red", f"no repository is known for {stack.os}, only for {known}", "the catalogue's platforms")
    if stack.architecture not in target.architectures:
        rule = f"the vendor publishes packages for {', '.join(target.architectures)} only"
        return Verdict("red", rule, target.citation)
    return _worst(_judge_model(vendor, stack, model) for model in stack.models or ("",))


def nearest_green(vendor: Vendor, stack: Stack, *, driver_pinned: bool) -> Move | None:
    """The fewest changes that give a green stack.

    Among equals the release stays closest, in its own series if it can, because workloads depend on it.
    Then the kernel stays closest, and then the newer wins.
    """
    versions = [row.version for row in vendor.releases]
    listed = {
        span
        for rule in vendor.support + vendor.overrides
        if rule.colour == "green" and (not rule.os or stack.os in rule.os)
        for span in rule.kernels
        if ".." not in span
    }
    kernels = sorted(listed | {stack.kernel}, key=key)
    candidates = []
    for position, release in enumerate(vendor.releases):
        release_step = position - versions.index(stack.release)
        leaves = [key(release.version)[:depth] != key(stack.release)[:depth] for depth in (1, 2)]
        for place, kernel in enumerate(kernels):
            kernel_step = place - kernels.index(stack.kernel)
            for unpin in (False, True) if driver_pinned else (False,):
                cost = (
                    bool(release_step) + bool(kernel_step) + unpin,
                    *leaves,
                    abs(release_step),
                    abs(kernel_step),
                    -release_step,
                    -kernel_step,
                )
                move = Move(release.version if release_step else None, kernel if kernel_step else None, unpin)
                candidates.append((cost, move, stack.driver if driver_pinned and not unpin else release.driver))
    for _, move, driver in sorted(candidates, key=lambda candidate: candidate[0]):
        # A series resolves to its newest kernel, so that is the one to judge.
        kernel = f"{move.kernel}.99999" if move.kernel else stack.kernel
        moved = replace(stack, release=move.release or stack.release, driver=driver, kernel=kernel)
        if judge(vendor, moved).colour == "green":
            return move
    return None


def _judge_model(vendor: Vendor, stack: Stack, model: str) -> Verdict:
    overrides = [rule for rule in vendor.overrides if _matches(rule, stack, model)]
    if overrides:
        return _worst(_verdict(rule) for rule in overrides)
    return _worst(_findings(vendor, stack, model))


def _findings(vendor: Vendor, stack: Stack, model: str) -> Iterator[Verdict]:
    yield from (_verdict(rule) for rule in vendor.support if rule.colour != "green" and _matches(rule, stack, model))
    release = vendor.release(stack.release)
    assert release is not None
    if release.unconfirmed:
        yield Verdict("yellow", f"{release.version} is unconfirmed: {release.unconfirmed}", release.citation)
    if model and all(row.name != model for row in vendor.models):
        yield Verdict("yellow", f"the catalogue has no row for the model '{model}'", "the catalogue's models")
    if all(row.driver != stack.driver for row in vendor.releases):
        yield Verdict("yellow", f"the catalogue has no row for driver {stack.driver}", "the catalogue's releases")
    if stack.driver == release.driver:
        yield _listing(vendor, stack, model)
        return
    yield pairing(vendor, stack)
    # The kernel is the driver's concern alone; the OS and the model concern both halves.
    yield _listing(vendor, replace(stack, kernel=""), model)
    homes = [row.version for row in vendor.releases if row.driver == stack.driver]
    yield _listing(vendor, replace(stack, release=homes[-1] if homes else stack.release), model)


def _listing(vendor: Vendor, stack: Stack, model: str) -> Verdict:
    greens = [rule for rule in vendor.support if rule.colour == "green"]
    near = [rule for rule in greens if _matches(rule, replace(stack, kernel=""), model)]
    for rule in near:
        if _matches(rule, stack, model):
            return _verdict(rule)
    subject = f"{model} on {stack.os}" if model else stack.os
    if near:
        kernels = ", ".join(sorted({span for rule in near for span in rule.kernels}, key=key))
        return Verdict("yellow", f"{stack.release} lists {subject} with kernel {kernels} only", near[0].citation)
    source = next((rule.citation for rule in greens if covers(rule.releases, stack.release)), "the catalogue")
    return Verdict("yellow", f"{stack.release} does not list {subject}", source)


def pairing(vendor: Vendor, stack: Stack) -> Verdict:
    """Whether the stack's driver serves its release, whatever the system and the model."""
    rows = [row for row in vendor.pairings if within(stack.driver, row.driver)]
    if rows and covers(rows[-1].releases, stack.release):
        return Verdict("green", f"driver {stack.driver} serves {stack.release}", rows[-1].citation)
    if rows and any(covers(row.releases, stack.release) for row in vendor.pairings):
        served = ", ".join(rows[-1].releases).replace("..", " to ")
        return Verdict("red", f"driver {stack.driver} serves user space {served} only", rows[-1].citation)
    if (release := vendor.release(stack.release)) and release.driver == stack.driver:
        return Verdict("green", f"driver {stack.driver} comes with {stack.release}", release.citation)
    rule = f"the table of drivers and user space does not reach driver {stack.driver} with {stack.release}"
    return Verdict("yellow", rule, "the catalogue's pairings")


def _matches(rule: Rule, stack: Stack, model: str) -> bool:
    """An empty kernel or model stands for any: it meets a green row's condition, and no other row's."""
    any_will_do = rule.colour == "green"
    return (
        (not rule.os or stack.os in rule.os)
        and (not rule.models or (model in rule.models if model else any_will_do))
        and covers(rule.releases, stack.release)
        and covers(rule.drivers, stack.driver)
        and (covers(rule.kernels, stack.kernel) if stack.kernel else any_will_do)
    )


def _verdict(rule: Rule) -> Verdict:
    return Verdict(rule.colour, rule.reason or f"a support row marks it {rule.colour}", rule.citation)


def _worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda verdict: _SEVERITY[verdict.colour])
