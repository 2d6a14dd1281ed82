"""What the read-only playbooks, audit.yml and diagnose.yml, ask of a vendor. Every method is a pure function."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from ...module_utils._hardware import host_settings
from ...module_utils._observation import Observation
from .._core.catalogue.references import Checks, among
from .._core.catalogue.rows import ARGUMENT, WORD, Colour, Row, Shapes, Tables
from .._core.model import Fault, FaultKind
from .._core.settings import Settings

Variables = dict[str, object]  # of the inventory, by name

# Words that the diagnoses of several vendors share
SET_UP = "Run node_setup.yml on the node, with accel_allow_drain=true if it serves"
RECOVER = "Run recover.yml, which keeps the node out if it needs repair"
REWRITE_RULES = "Run node_setup.yml, which rewrites the udev rules and applies them"
LOAD_MODULE = "Look for a blacklist or a rejected signature in dmesg.txt, and reboot"
FAULTY = "faulty device"


@dataclass(frozen=True)
class Rating:
    """How well the vendor supports a stack or an image, and who says so."""

    colour: Colour
    reason: str
    source: str = ""


@dataclass(frozen=True)
class Firmware:
    """One firmware of a device, compared among devices of one `kind`. The version is None where it is not told."""

    device: str
    kind: str
    part: str
    version: str | None


@dataclass(frozen=True, kw_only=True)
class Requirement(Row):
    """A host setting that a vendor requires for some models. What it only recommends has no row."""

    SHAPES: ClassVar[Shapes] = {"name": WORD, "models": WORD, "argument": ARGUMENT, "architectures": WORD}

    name: str
    models: tuple[str, ...]
    setting: str
    values: tuple[str, ...]  # any of which meets it
    argument: str = ""  # of the kernel, that gives the first of them
    architectures: tuple[str, ...] = ()  # for which it is stated, if not for all

    def checks(self, shipped: Tables, amended: Tables) -> Checks:
        return {"models": among({row.name for row in amended["models"]}), "setting": among(host_settings.NAMES)}


@dataclass(frozen=True, kw_only=True)
class DeviceSettings:
    """The settings of one card or port, which are compared with those of the one in its `place` on like nodes."""

    check: str
    device: str
    place: str
    values: Mapping[str, str | None]  # None for one that is not readable here
    summary: str  # of the values
    next_step: str  # for one that differs; it may hold {name} and {value}
    problem: str = ""  # what kept a tool from reading them
    remedy: str = ""  # for that problem
    pending: Mapping[str, str] = field(default_factory=dict)  # the values of the next boot, where they differ


def described(values: Mapping[str, str | None]) -> str:
    """Return settings as one line, which also names those that could not be read."""
    return "; ".join(f"{name}: {value or 'not readable here'}" for name, value in values.items())


class Unverifiable(NamedTuple):
    """A check that cannot pass, since the host has none of the vendor's software that runs it."""

    check: str
    summary: str
    next_step: str


@dataclass(frozen=True)
class Cause:
    """One reason for which a node or a pod has no device."""

    name: str
    found: str
    fix: str

    def __str__(self) -> str:
        return f"{self.name}: {self.found.rstrip('.')}.\n  Fix: {self.fix.rstrip('.')}."


class FixRule(NamedTuple):
    """The cause and the fix of the faults that match."""

    check: str  # a regular expression for the whole name of the check
    message: str  # one for any part of the fault's message
    name: str  # of the cause
    fix: str  # in which {own} is the remedy with which the fault's message ends


class AuditSupport(ABC):
    """A vendor's part in both playbooks. What would pass a node by being left out is abstract."""

    # The audit

    runtime = ""  # its key in audit_images
    state_variables: tuple[str, ...] = ()  # how those start that say what a node should be, beside its versions

    @abstractmethod
    def rating(self, settings: Settings, observed: Observation) -> Rating | None:
        """Rate the installed stack. Return None where there is none to rate."""

    @abstractmethod
    def serves(self, settings: Settings, observed: Observation, version: str) -> Rating:
        """Rate the node's driver for an image that has this version of the runtime."""

    def stack(self, observed: Observation) -> dict[str, str]:
        """Return the keys of the stack that `Vendor.installed` tells only once the collection manages them."""
        return {}

    def firmware(self, observed: Observation) -> list[Firmware]:
        """List the firmware of each device."""
        return []

    def requirements(self, settings: Settings) -> Sequence[Requirement]:
        """List the host settings that it requires, for any of its models."""
        return ()

    def device_settings(self, observed: Observation) -> list[DeviceSettings]:
        """List the settings of each device that has some."""
        return []

    def stale(self, observed: Observation) -> list[str]:
        """Say how what runs differs from what is installed, where the modules do not show it."""
        return []

    def foreign_modules(self, observed: Observation) -> list[str]:
        """List the modules that an operator's container may have loaded, in place of those on disk."""
        return []

    def mismatches(self, settings: Settings, observed: Observation) -> list[str]:
        """Describe the installed parts that do not belong together."""
        return []

    def handlers(self, observed: Observation) -> list[str]:
        """List the containerd handlers that its installed software is useless without, whoever installed it."""
        return []

    def unverifiable(self, observed: Observation) -> Unverifiable | None:
        """Return the check, if any, that the audit only warns of and that its proposal waives."""
        return None

    def declarations(self, settings: Settings, observed: Observation) -> list[list[Variables]]:
        """List for each component the variables that may describe it. The first that the planner takes is proposed."""
        return []

    # The diagnosis

    module = ""  # of the kernel, that drives its accelerators and that DKMS builds under this name
    pod_handler = ""  # of containerd, which puts the driver's libraries into a container
    plugin_words: tuple[str, ...] = ()  # that mark a device plugin's image as its own, beyond `is_plugin`
    independent_checks: tuple[str, ...] = ()  # how those start that do not depend on the accelerators' driver
    fix_rules: tuple[FixRule, ...] = ()  # the first that matches wins, and they come before the general ones
    file_texts: tuple[str, ...] = ()  # keys of its observation that hold a file's text, which no archive may have

    def is_mismatch(self, fault: Fault) -> bool:
        """Tell whether a fault says that the driver which runs is not the installed one."""
        return fault.kind is FaultKind.DRIVER and "mismatch" in fault.message

    def driver_cause(self, observed: Observation) -> Cause | None:
        """Say why an installed driver serves no device. That hides the faults which follow from it."""
        return None

    def redundant(self, faults: Sequence[Fault]) -> list[Fault]:
        """List the faults that another of them explains."""
        return []

    def access_cause(self, settings: Settings, observed: Observation) -> Cause | None:
        """Say why pods cannot open the device nodes, where no check of its health does."""
        return None
