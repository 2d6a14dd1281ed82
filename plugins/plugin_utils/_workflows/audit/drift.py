"""Drift in what runs now, what is installed, and what the next boot gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....module_utils._boot.kernel_args import lacking
from ....module_utils._errors import Refusal
from ..._components import registry
from ..._core.text import some
from ..._plan import drivers, forward, kernel_args, packages
from ..._reports.model import Status
from .case import Case, Finding, refused

_CONVERGE = "Run rolling_upgrade.yml, or change the inventory to what the node has"
_REBOOT = "Drain and reboot the node; rolling_upgrade.yml does so for a declared driver"
_REBUILD = "Run rolling_upgrade.yml with the driver declared, which builds and boots it"
_PIN = "Run node_setup.yml with kernel_version set, which makes that kernel the boot default"


def _replaced_args(case: Case) -> list[Sequence[str]]:
    """Return the owned arguments that the declared ones would replace. Another boot loader's are never owned."""
    return [] if case.observed["boot"]["obstacle"] else [case.observed["journal"]["owned"]["kernel_args"]]


def _out_of_order(case: Case, subject: str, args: Sequence[str]) -> Finding:
    """Return the finding for kernel arguments that are there, but not as declared."""
    found = f"{subject} lacks {' '.join(args)} in this order and number"
    if kernel_args.were_set_unordered(case.observed, case.expected_args):
        return Finding(found, "0.2.0 set them. The next change of kernel, driver or kernel_args puts them right")
    return Finding(found, _CONVERGE)


def running(case: Case) -> Iterator[Finding]:
    """Compare the running kernel, its arguments and the loaded drivers with what is expected and installed."""
    observed = case.observed
    kernel = case.unmet_kernel or case.expected.get("kernel", observed["kernel"])
    if observed["kernel"] != kernel:
        yield Finding(f"Kernel {observed['kernel']} runs instead of {kernel}", _CONVERGE)
    if missing := [arg for arg in case.expected_args if arg not in observed["cmdline"]]:
        yield Finding(f"The kernel runs without {' '.join(missing)}", _CONVERGE)
    if misplaced := kernel_args.misplaced(observed, case.expected_args, _replaced_args(case)):
        yield _out_of_order(case, "The kernel", misplaced)
    present = registry.audits_of(observed)
    yield from (Finding(found, _REBOOT) for vendor in present for found in vendor.stale(observed))
    yield from (Finding(found, _REBUILD) for found in drivers.unlike_installed(observed))
    foreign = {name for vendor in present for name in vendor.foreign_modules(observed)}
    for name, module in observed["modules"].items():
        if module["loaded"] and module["loaded"] != module["on_disk"]:
            evidence = f"loaded:    {module['loaded']}\ninstalled: {module['on_disk'] or 'none'}"
            if name in foreign:
                found = f"The loaded {name} comes from elsewhere, such as an operator's container"
                yield Finding(found, "If nothing of that kind runs here, reboot", Status.WARN, evidence=evidence)
            else:
                yield Finding(f"The loaded {name} is not the installed one", _REBOOT, evidence=evidence)


def installed(case: Case) -> Iterator[Finding]:
    """Compare the installed packages with the expected stack."""
    database = case.observed["packages"]
    differing = {
        name: want for name, want in case.expected.items() if name != "kernel" and case.whole_stack.get(name) != want
    }
    for name, want in differing.items():
        found = case.whole_stack.get(name)
        yield Finding(
            f"{name} {found} is installed instead of {want}" if found else f"{name} {want} is missing", _CONVERGE
        )
    if not differing and (names := packages.moving(case.situation)):
        yield Finding(f"Missing, or of another release: {some(names, 6)}", _CONVERGE)
    for vendor in registry.audits_of(case.observed):
        yield from (
            Finding(mix, "Install one release throughout") for mix in vendor.mismatches(case.settings, case.observed)
        )
    if error := case.observed.get("dkms_error"):
        yield refused(Refusal(*error), Status.FAIL)
    if database["interrupted"]:
        step = "Finish it on a drained node; rolling_upgrade.yml does so for a declared stack"
        yield Finding("A package transaction was interrupted", step, evidence=" ".join(database["broken"]))


def next_boot(case: Case) -> Iterator[Finding]:
    """Check that the next boot gives the expected kernel, with its arguments and modules."""
    observed, boot = case.observed, case.observed["boot"]
    kernel = case.expected.get("kernel", observed["kernel"])
    following = boot["next_kernel"]
    if following is None:
        why = boot["obstacle"] or "the default entry names no kernel"
        yield Finding(f"The next kernel is not known: {why}", "Check the boot loader yourself", Status.WARN)
        return
    built = {build["name"] for build in observed["dkms"] if build["kernel"] == following}
    skipped = case.settings.kernel_skip_modules
    unbuilt = ", ".join(name for name in forward.modules_in_use(observed) if name not in built and name not in skipped)
    if following != kernel:
        without = f", and {unbuilt} is not built for it" if unbuilt else ""
        yield Finding(f"The next boot takes kernel {following} instead of {kernel}{without}", _PIN)
    elif unbuilt:
        yield Finding(f"{unbuilt} is not built for {following}, which the next boot takes", _CONVERGE)
    if missing := [arg for arg in case.expected_args if arg not in boot["next_args"]]:
        yield Finding(f"The next boot lacks {' '.join(missing)}", _CONVERGE)
    elif misplaced := lacking(boot["next_args"], case.expected_args):
        yield _out_of_order(case, "The next boot", misplaced)
    if boot["in_transition"]:
        yield Finding("The boot menu still has the entries of a kernel change", "Run node_setup.yml to finish it")
    elif "kernel" in case.expected and following == kernel and not boot["pinned"]:
        yield Finding("The boot default is not pinned, so a newer kernel would take its place", _PIN)
