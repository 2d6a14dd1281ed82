"""The verdict on a node's adapters. Only the fabric's ports are judged."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._hardware.rdma_ports import PortState, is_active, label
from ....module_utils._observation import Observation
from ..._core.model import Fault, Health
from ..._core.settings import Settings
from ..._tools import kernel_log
from ..._tools._report import Advisory, verdict
from . import host, kubernetes, stack, state

LINK, DEVICES = "rdma_link", "rdma_devices"
_ERROR_THRESHOLD = 10  # rdma-core's infiniband-diags/etc/error_thresholds
_LINK_DOWNED_CEILING = 255


def _declared(settings: Settings, observed: Observation) -> Iterator[Fault]:
    """Fault a name in mofed_fabric_ports that means no port, or one that manages the NVSwitches."""
    # Names depend on the stack, so an absent one means a lost adapter only once that is in place.
    in_place = settings.mofed_version and stack.installed(observed).get(stack.ROLE) == settings.mofed_version
    check = "count" if in_place and not host.unloaded(observed) and not observed["journal"]["change"] else DEVICES
    have = ", ".join(f"{label(port)} ({port['netdev']})" for port in state.all_ports(observed)) or "none"
    for name in settings.mofed_fabric_ports:
        if not (found := state.named(observed, name)):
            yield Fault(check, f"mofed_fabric_ports names it, and the node has {have}", name)
        elif found[0]["management"]:
            yield Fault(DEVICES, "it manages the NVSwitches; take it out of mofed_fabric_ports", name)


def _state(port: PortState) -> str:
    return f"{port['state'] or 'unreadable'} ({port['physical_state']})"


def _count(settings: Settings, observed: Observation) -> Iterator[Fault]:
    """Fault too few active ports, and warn of those that may be unused or broken."""
    active = [port for port in state.members(settings, observed) if is_active(port)]
    count, named = settings.mofed_fabric_port_count, settings.mofed_fabric_ports
    unused = ", ".join(f"{label(p)} is {_state(p)}" for p in state.candidates(settings, observed) if not is_active(p))
    if len(active) < (count or (0 if named else 1)):
        found = "1 fabric port is" if len(active) == 1 else f"{len(active)} fabric ports are"
        yield Fault(LINK, f"{found} active, expected {count or 'some'}; {unused or 'no other'}")
    elif unused and not named and not count:
        yield Advisory(LINK, f"{unused}; set mofed_fabric_ports or mofed_fabric_port_count to tell unused from broken")


def _rates(settings: Settings, members: list[PortState]) -> Iterator[Fault]:
    """Fault a fabric port that is down or slow. A slow one only warns where the inventory declares nothing."""
    rate = settings.mofed_fabric_rate or max((port["rate_gbps"] for port in members if is_active(port)), default=0)
    is_declared = settings.mofed_fabric_ports or settings.mofed_fabric_port_count or settings.mofed_fabric_rate
    slow = Fault if is_declared else Advisory
    for port in members:
        if not is_active(port):
            cause = "subnet manager" if port["state"] in ("INIT", "ARMED") else "cable and switch"
            yield Fault(LINK, f"the port is {_state(port)}, expected active; check the {cause}", label(port))
        elif not port["rate_gbps"]:
            yield Fault(LINK, "the port's rate cannot be read", label(port))
        elif port["rate_gbps"] < rate:
            yield slow(LINK, f"{port['rate_gbps']:g} Gb/s, expected {rate:g}; check the cable", label(port))


def _errors(port: PortState) -> Iterator[Fault]:
    """Judge a port's error counters.

    Counters add up from the boot, so they only warn, unless one can no longer show an increase.
    """
    if port["unreadable"]:
        yield Advisory("rdma_errors", f"cannot read {', '.join(port['unreadable'])}", label(port))
    if port["errors"].get("link_downed") == _LINK_DOWNED_CEILING:
        message = "link_downed has stopped at 255, so the link flaps; repair it and reset the counters"
        yield Fault("rdma_errors", message, label(port))
    elif high := [f"{name} {value}" for name, value in port["errors"].items() if value > _ERROR_THRESHOLD]:
        yield Advisory("rdma_errors", ", ".join(high), label(port))


def _pcie(observed: Observation, port: PortState) -> Iterator[Fault]:
    """Judge the adapter's PCIe link, which is a fault only where it is slower than the port."""
    for adapter in (each for each in observed["rdma_adapters"] if each["pci_address"] == port["pci_address"]):
        speed, width, top_speed, top_width = (
            adapter[f"{which}_link_{what}"] for which in ("current", "max") for what in ("speed", "width")
        )
        if speed and width and top_speed and top_width and speed * width < top_speed * top_width:
            finding = Fault if speed * width < port["rate_gbps"] else Advisory
            found = f"{speed:g} GT/s x{width} of {top_speed:g} GT/s x{top_width}"
            yield finding("pcie", f"{found}, for a port of {port['rate_gbps']:g} Gb/s; check the slot", label(port))


def _driver(settings: Settings, observed: Observation) -> Iterator[Fault]:
    """Fault a loaded mlx5_core that is not the installed OFED's.

    Modules that were built for another kernel leave the distribution's in charge, and the ports still come up.
    """
    series, loaded = stack.series(observed["packages"]["versions"]), observed["modules"]["mlx5_core"]["loaded"] or ""
    if settings.mofed_version and series and not loaded.startswith(f"{series}-"):
        found = loaded.partition("/")[0] or "the distribution's, or none"
        yield Fault("rdma_driver", f"the loaded mlx5_core is {found}, expected that of OFED {series}")


def _plugin(settings: Settings, observed: Observation) -> Iterator[Fault]:
    """Judge whether the device plugin can run, and whether its selectors give pods the right devices."""
    chosen = kubernetes.selectors(settings, observed)
    shared = kubernetes.shared(observed, chosen)
    if missing := [name for name in host.unloaded(observed) if name != "ib_ipoib" or not shared]:
        yield Fault(DEVICES, f"the device plugin needs {', '.join(missing)} loaded; mofed_version sees to that")
    elif not shared:
        yield Fault(DEVICES, f"the device plugin's selector {kubernetes.unmatched(observed, chosen)}")
    if state.host(observed)["netns_mode"] == "exclusive":
        yield Fault(DEVICES, "the namespace mode is exclusive, in which the device plugin exits")
    if not shared:
        return
    for extra in settings.device_plugins_rdma_extra_resources.values():
        if not (more := kubernetes.shared(observed, extra)):
            yield Fault(DEVICES, f"the device plugin's selector {kubernetes.unmatched(observed, extra)}")
        shared += more
    for port in state.all_ports(observed):
        if port["management"] and port["pci_address"] in shared:
            yield Advisory(DEVICES, "the selectors give pods this NVSwitch management device", label(port))
    for port in state.members(settings, observed):
        if port["pci_address"] not in shared:
            yield Advisory(DEVICES, "the selectors keep this fabric port from pods", label(port))


def _settings(settings: Settings, observed: Observation) -> Iterator[Fault]:
    """Judge ACS, the limit on locked memory and the kernel log."""
    setup = state.host(observed)
    if redirecting := [address for address, redirects in setup["acs"].items() if redirects]:
        message = f"ACS on {', '.join(redirecting)} sends GPUDirect traffic through the CPU"
        if settings.mofed_disable_acs and host.ACS_UNIT in observed["files"]:
            yield Fault("acs", message)
        elif settings.mofed_disable_acs is not False and not setup["acs_obstacle"]:
            yield Advisory("acs", f"{message}; see mofed_disable_acs")
    if settings.mofed_disable_acs is not False and (unread := host.unread_bridges(observed)):
        yield (Fault if settings.mofed_disable_acs else Advisory)("acs", f"ACS on {unread} cannot be read")
    if host.wants_memlock(settings):
        if setup["memlock"] is None:
            yield Advisory("memlock", "there is no containerd.service; lift LimitMEMLOCK in the runtime's own unit")
        elif not setup["memlock"]["running"]:
            yield Advisory(
                "memlock", "containerd runs with a limit on locked memory, so only root with IPC_LOCK is free"
            )
    yield from kernel_log.adapter_findings(setup["kernel_log"])


def judge(settings: Settings, observed: Observation) -> Health:
    """Return the verdict on the adapters of a node whose inventory asks for RDMA."""
    active = [port for port in state.members(settings, observed) if is_active(port)]
    findings = [
        *_declared(settings, observed),
        *_driver(settings, observed),
        *_count(settings, observed),
        *_rates(settings, state.members(settings, observed)),
        *(finding for port in active for finding in (*_errors(port), *_pcie(observed, port))),
        *(_plugin(settings, observed) if kubernetes.runs(settings, observed) else ()),
        *_settings(settings, observed),
    ]
    return verdict(findings)
