"""The chips' own RoCE ports: /etc/hccn.conf, what the chips have taken from it, and their links."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ....module_utils._vendors.ascend import HCCN_CONF
from ..._core.model import Change, Diff, Disruption, Fault
from ..._core.operations import RunCommands, WriteFile
from ..._core.plans import Situation
from ..._core.text import counted
from ..._tools import ascend_files, hccn_tool
from ..._tools._report import ToolReport, clean
from ..port_rates import losses
from . import catalogue, state

_OURS = re.compile(r"\s*((?:address|netmask|gateway|netdetect)_(\d+))\s*=.*")
_SPEED = re.compile(r"^Speed: (\d{1,9}) Mb/s", re.MULTILINE)  # hicann/driver@ef377e9, hccn_product_ext/tool_ext.c


def edited(text: str, ports: Mapping[str, Mapping[str, str]]) -> str:
    """Return the text of hccn.conf with the declared ports.

    Other ports and other keys, such as those for TLS and priorities, stay where they are.
    """
    pending = {f"{key}_{port}": value for port in sorted(ports, key=int) for key, value in ports[port].items()}
    lines = []
    for line in text.splitlines():
        found = _OURS.fullmatch(line)
        if not found or found[2] not in ports:
            lines.append(line)
        elif found[1] in pending:
            lines.append(f"{found[1]}={pending.pop(found[1])}")
    return "".join(f"{line}\n" for line in (*lines, *(f"{key}={value}" for key, value in pending.items())))


def _asked(observed: Observation, topic: str, port: str) -> ToolReport:
    """Return hccn_tool's parsed answer on one port."""
    return hccn_tool.parse(clean(state.of(observed)["hccn"].get(f"{topic} {port}", "")))


def _lacks_address(observed: Observation, port: str, settings: Mapping[str, str]) -> bool:
    """Tell whether the port is known to have another address, or none. A query that failed does not show that."""
    answer, has = state.of(observed)["hccn"].get(f"ip {port}", ""), _asked(observed, "ip", port).facts
    if has:
        return has != {key: settings.get(key) for key in ("address", "netmask")}
    return not answer.strip() or hccn_tool.NO_ADDRESS in answer


def apply(observed: Observation) -> Change:
    """Return the change that makes the chips read hccn.conf again."""
    commands = [[state.of(observed)["hccn_tool"], "-a", "-cfg", "recovery"]]
    return Change(state.ROLE, f"give the chips {HCCN_CONF}", Disruption.RESTART, RunCommands(commands))


def changes(situation: Situation, *, is_live: bool) -> list[Change]:
    """Return the changes that give the ports their addresses.

    Without `is_live`, the driver reads the file at the coming boot.
    """
    observed, ports = situation.observed, situation.settings.cann_hccn_ports
    if not ports:
        return []
    has_ports = state.family(observed) not in catalogue.portless(situation.settings)
    count = sum(state.on_the_bus(observed).values()) if has_ports else 0
    if len(ports) > count:
        found = f"cann_hccn_ports has {counted(len(ports), 'port')}"
        raise Refusal(found, f"at most the {count} that this node's chips have", "Correct it")
    old = state.of(observed)["hccn_conf"]
    new, result = edited(old, ports), []
    if new.splitlines() != old.splitlines():
        diff = Diff(HCCN_CONF, old, new)
        result.append(Change(state.ROLE, f"write {HCCN_CONF}", operation=WriteFile(HCCN_CONF, new), diff=diff))
    unapplied = situation.interrupted(state.ROLE) or any(_lacks_address(observed, *each) for each in ports.items())
    return [*result, apply(observed)] if is_live and (result or unapplied) else result


def active(observed: Observation) -> dict[str, float]:
    """Return the rate in Gb/s of each port whose link is up."""
    answers, rates = state.of(observed)["hccn"], {}
    for port in (query.removeprefix("link ") for query in answers if query.startswith("link ")):
        if not _asked(observed, "link", port).faults:
            speed = _SPEED.search(answers.get(f"speed {port}", ""))
            rates[port] = int(speed[1]) / 1000 if speed else 0.0
    return rates


def faults(observed: Observation) -> list[Fault]:
    """Judge each port that has an address, whoever wrote it, and each that was up at the last pass."""
    found = []
    for port, settings in ascend_files.parse_hccn(state.of(observed)["hccn_conf"]).devices.items():
        # Without an address to probe, a port's health is never anything but Init.
        topics = ("link",) if settings.get("netdetect", "0.0.0.0") == "0.0.0.0" else ("link", "net_health")
        messages = [fault.message for topic in topics for fault in _asked(observed, topic, port).faults]
        if "address" in settings and _lacks_address(observed, port, settings):
            messages.append(f"the chip does not have {settings['address']} from {HCCN_CONF}")
        elif "address" in settings:
            messages += [fault.message for fault in _asked(observed, "ip", port).faults]
        found += [Fault("hccn", message, f"port {port}") for message in messages[:1]]
    named = {fault.device for fault in found}
    remedy = "check the cable and switch, or run once with hccn in accel_verify_waive if that is meant"
    return found + [
        Fault("hccn", f"{loss}; {remedy}", f"port {port}")
        for port, loss in losses(active(observed), observed["journal"]["ports"].get("ascend", {})).items()
        if f"port {port}" not in named
    ]
