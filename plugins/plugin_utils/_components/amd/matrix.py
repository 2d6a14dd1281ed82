"""Judging a stack against AMD's tables, and finding the nearest green one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

from ..._core.catalogue.rows import Colour, covers
from ..._core.versions import key, within
from .catalogue import AmdCatalogue, Rule

_SEVERITY = {"green": 0, "yellow": 1, "red": 2}


@dataclass(frozen=True)
class RocmStack:
    """Exact versions on one kind of node. `os` is like 'ubuntu 22.04'."""

    release: str
    driver: str
    os: str
    architecture: str
    kernel: str
    models: tuple[str, ...]


@dataclass(frozen=True)
class SupportVerdict:
    """A stack's colour, with the rule that gives it and that rule's source."""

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


def judge(tables: AmdCatalogue, stack: RocmStack) -> SupportVerdict:
    """Return the worst verdict among the node's models. The stack's release must be in the catalogue."""
    target = tables.platform(stack.os)
    if target is None:
        alike = [row.os for row in tables.platforms if row.os.split()[0] == stack.os.split()[0]]
        known = ", ".join(alike or dict.fromkeys(row.os.split()[0] for row in tables.platforms))
        return SupportVerdict(
            "red", f"no repository is known for {stack.os}, only for {known}", "the catalogue's platforms"
        )
    if stack.architecture not in target.architectures:
        rule = f"the vendor publishes packages for {', '.join(target.architectures)} only"
        return SupportVerdict("red", rule, target.citation)
    return _worst(_judge_model(tables, stack, model) for model in stack.models or ("",))


def _kernels(tables: AmdCatalogue, stack: RocmStack) -> list[str]:
    """List the stack's kernel and those that green rules name for its system, oldest first."""
    greens = [rule for rule in tables.support + tables.overrides if rule.colour == "green"]
    spans = {span for rule in greens if not rule.os or stack.os in rule.os for span in rule.kernels}
    return sorted({span for span in spans if ".." not in span} | {stack.kernel}, key=key)


def nearest_green(tables: AmdCatalogue, stack: RocmStack, *, driver_pinned: bool) -> Move | None:
    """Return the fewest changes that give a green stack.

    Among equals the release stays closest, in its own series if it can, because workloads depend on it.
    Then the kernel stays closest, and then the newer wins.
    """
    releases, kernels = [row.version for row in tables.releases], _kernels(tables, stack)
    unpinning = (False, True) if driver_pinned else (False,)
    candidates = []
    for release, kernel, unpin in product(tables.releases, kernels, unpinning):
        release_step = releases.index(release.version) - releases.index(stack.release)
        kernel_step = kernels.index(kernel) - kernels.index(stack.kernel)
        leaves = [key(release.version)[:depth] != key(stack.release)[:depth] for depth in (1, 2)]
        changes = bool(release_step) + bool(kernel_step) + unpin
        cost = (changes, *leaves, abs(release_step), abs(kernel_step), -release_step, -kernel_step)
        move = Move(release.version if release_step else None, kernel if kernel_step else None, unpin)
        candidates.append((cost, move, stack.driver if driver_pinned and not unpin else release.driver))
    for _, move, driver in sorted(candidates, key=lambda candidate: candidate[0]):
        # A series resolves to its newest kernel, so that is the one to judge.
        kernel = f"{move.kernel}.99999" if move.kernel else stack.kernel
        moved = replace(stack, release=move.release or stack.release, driver=driver, kernel=kernel)
        if judge(tables, moved).colour == "green":
            return move
    return None


def _judge_model(tables: AmdCatalogue, stack: RocmStack, model: str) -> SupportVerdict:
    """Judge the stack for one model. The inventory's rows that match replace all others."""
    overrides = [rule for rule in tables.overrides if _matches(rule, stack, model)]
    if overrides:
        return _worst(_verdict(rule) for rule in overrides)
    return _worst(_findings(tables, stack, model))


def _findings(tables: AmdCatalogue, stack: RocmStack, model: str) -> Iterator[SupportVerdict]:
    """Yield each verdict that the shipped rules and the other tables give."""
    yield from (_verdict(rule) for rule in tables.support if rule.colour != "green" and _matches(rule, stack, model))
    release = tables.release(stack.release)
    assert release is not None
    if release.unconfirmed:
        yield SupportVerdict("yellow", f"{release.version} is unconfirmed: {release.unconfirmed}", release.citation)
    if model and all(row.name != model for row in tables.models):
        yield SupportVerdict("yellow", f"the catalogue has no row for the model '{model}'", "the catalogue's models")
    if all(row.driver != stack.driver for row in tables.releases):
        yield SupportVerdict(
            "yellow", f"the catalogue has no row for driver {stack.driver}", "the catalogue's releases"
        )
    if stack.driver == release.driver:
        yield _listing(tables, stack, model)
        return
    yield pairing(tables, stack)
    # The kernel is the driver's concern alone; the OS and the model concern both halves.
    yield _listing(tables, replace(stack, kernel=""), model)
    homes = [row.version for row in tables.releases if row.driver == stack.driver]
    yield _listing(tables, replace(stack, release=homes[-1] if homes else stack.release), model)


def _listing(tables: AmdCatalogue, stack: RocmStack, model: str) -> SupportVerdict:
    """Judge whether a green rule lists the stack."""
    greens = [rule for rule in tables.support if rule.colour == "green"]
    near = [rule for rule in greens if _matches(rule, replace(stack, kernel=""), model)]
    for rule in near:
        if _matches(rule, stack, model):
            return _verdict(rule)
    subject = f"{model} on {stack.os}" if model else stack.os
    if near:
        kernels = ", ".join(sorted({span for rule in near for span in rule.kernels}, key=key))
        return SupportVerdict("yellow", f"{stack.release} lists {subject} with kernel {kernels} only", near[0].citation)
    source = next((rule.citation for rule in greens if covers(rule.releases, stack.release)), "the catalogue")
    return SupportVerdict("yellow", f"{stack.release} does not list {subject}", source)


def pairing(tables: AmdCatalogue, stack: RocmStack) -> SupportVerdict:
    """Judge whether the stack's driver serves its release, whatever the system and the model."""
    rows = [row for row in tables.pairings if within(stack.driver, row.driver)]
    if rows and covers(rows[-1].releases, stack.release):
        return SupportVerdict("green", f"driver {stack.driver} serves {stack.release}", rows[-1].citation)
    if rows and any(covers(row.releases, stack.release) for row in tables.pairings):
        served = ", ".join(rows[-1].releases).replace("..", " to ")
        return SupportVerdict("red", f"driver {stack.driver} serves user space {served} only", rows[-1].citation)
    if (release := tables.release(stack.release)) and release.driver == stack.driver:
        return SupportVerdict("green", f"driver {stack.driver} comes with {stack.release}", release.citation)
    rule = f"the table of drivers and user space does not reach driver {stack.driver} with {stack.release}"
    return SupportVerdict("yellow", rule, "the catalogue's pairings")


def _matches(rule: Rule, stack: RocmStack, model: str) -> bool:
    """Tell whether a stack meets all conditions of a rule.

    An empty kernel or model stands for any: it meets a green row's condition, and no other row's.
    """
    any_will_do = rule.colour == "green"
    return (
        (not rule.os or stack.os in rule.os)
        and (not rule.models or (model in rule.models if model else any_will_do))
        and covers(rule.releases, stack.release)
        and covers(rule.drivers, stack.driver)
        and (covers(rule.kernels, stack.kernel) if stack.kernel else any_will_do)
    )


def _verdict(rule: Rule) -> SupportVerdict:
    return SupportVerdict(rule.colour, rule.reason or f"a support row marks it {rule.colour}", rule.citation)


def _worst(verdicts: Iterable[SupportVerdict]) -> SupportVerdict:
    return max(verdicts, key=lambda verdict: _SEVERITY[verdict.colour])
