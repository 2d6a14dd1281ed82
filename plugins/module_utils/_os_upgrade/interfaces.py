"""Network interfaces that a newer udev or kernel would rename, which cuts the node off at its next boot."""

from __future__ import annotations

import re
from pathlib import Path

from .._errors import Refusal
from .._system.commands import check, read_value

REMEDY = "Pin each name with a file in /etc/systemd/network, as systemd.link(5) shows"
NET = Path("/sys/class/net")
_UP = 0x1
_POLICY = ("ID_NET_NAME_ONBOARD", "ID_NET_NAME_SLOT", "ID_NET_NAME_PATH")  # in the order of 99-default.link


def _properties(*arguments: str) -> dict[str, str]:
    return dict(re.findall(r"^(\w+)=(.*)$", check(["udevadm", *arguments]), re.MULTILINE))


def _named_by_udev(net: Path) -> list[Path]:
    """List the physical interfaces that are up, and whose names follow from udev's default policy."""
    physical = [each for each in sorted(net.glob("*")) if re.match(r"(en|ib)[ospP]\d", each.name)]
    up = [each for each in physical if (each / "device").exists() and int(read_value(each / "flags") or "0", 16) & _UP]
    files = {each: _properties("info", "--query=property", str(each)).get("ID_NET_LINK_FILE", "") for each in up}
    return [each for each, file in files.items() if file.endswith("/99-default.link")]


def at_risk(net: Path = NET) -> list[str]:
    """Describe each interface that has one of the two causes which Debian 13's release notes name."""
    found = []
    for interface in _named_by_udev(net):
        device = (interface / "device").resolve()
        if (device / "driver").resolve().name == "i40e" and not re.search(r"np\d+", interface.name):
            found.append(f"{interface.name} (newer kernels add the port's name for i40e)")
        elif interface.name[2] in "pP" and any(_has_slot(each) for each in (device, *device.parents)):
            found.append(f"{interface.name} (udev 257 names it by the firmware's slot number)")
    return found


def _has_slot(device: Path) -> bool:
    return read_value(device / "firmware_node/sun") not in ("", "0")


def require_same_names(net: Path = NET) -> None:
    """Refuse if the udev that is installed now would give an interface another name."""
    renamed = []
    for interface in _named_by_udev(net):
        names = _properties("test-builtin", "net_id", str(interface))
        if (name := next((names[key] for key in _POLICY if key in names), interface.name)) != interface.name:
            renamed.append(f"{interface.name} to {name}")
    if renamed:
        raise Refusal(f"The next boot would rename {', '.join(renamed)}", "", REMEDY)
