"""PCI functions with any id, for QEMU's `x-pci-proxy-dev`.

QEMU's emulated devices have fixed ids. Its proxy device forwards configuration-space accesses to another
process instead. `python pci.py ID CLASS COUNT QEMU...` forks that process and becomes QEMU. Each function is
alone behind a bridge, on buses 1 to COUNT, and has no BARs and no interrupts.
"""

from __future__ import annotations

import os
import socket
import struct
import sys
import threading

# From QEMU's include/hw/remote/mpqemu-link.h.
_HEADER = struct.Struct("<i4xQ")
_ACCESS = struct.Struct("<IIi")
_RETURN, _CONFIG_WRITE, _CONFIG_READ, _RESET = 1, 2, 3, 7

_EXPRESS = 0x40
_LINK_32GT_X16 = 5 | 16 << 4


def config_space(pci_id: str, pci_class: str) -> bytes:
    """Return the configuration space of a PCI Express endpoint whose link is up at 32 GT/s x16."""
    vendor, device = (int(part, 16) for part in pci_id.split(":"))
    space = bytearray(256)
    struct.pack_into("<HHHHI", space, 0, vendor, device, 0, 0x10, int(pci_class, 16) << 8)  # 0x10: has capabilities
    struct.pack_into("<HH", space, 0x2C, vendor, device)
    space[0x34] = _EXPRESS
    struct.pack_into("<BBH", space, _EXPRESS, 0x10, 0, 2)  # capability id, end of list, version 2 endpoint
    struct.pack_into("<I2xH", space, _EXPRESS + 0x0C, _LINK_32GT_X16, _LINK_32GT_X16)  # link capability, status
    struct.pack_into("<I", space, _EXPRESS + 0x2C, 0b111110)  # supported speeds, 2.5 to 32 GT/s
    return bytes(space)


def serve(link: socket.socket, space: bytes) -> None:
    """Answer QEMU until it hangs up. Writes are acknowledged and dropped, so every BAR sizes as absent."""
    with link:
        while header := link.recv(_HEADER.size, socket.MSG_WAITALL):
            command, size = _HEADER.unpack(header)
            body = link.recv(size, socket.MSG_WAITALL) if size else b""
            value = 0
            if command == _CONFIG_READ:
                address, _, length = _ACCESS.unpack(body)
                value = int.from_bytes(space[address : address + length], "little")
            if command in (_CONFIG_READ, _CONFIG_WRITE, _RESET):
                link.sendall(_HEADER.pack(_RETURN, 8) + struct.pack("<Q", value))


def main(pci_id: str, pci_class: str, count: str, *qemu: str) -> None:
    links = [socket.socketpair() for _ in range(int(count))]
    if os.fork() == 0:
        for ours, theirs in links:
            theirs.close()
            threading.Thread(target=serve, args=(ours, config_space(pci_id, pci_class))).start()
        return  # the process ends with its threads
    argv = list(qemu)
    for bus, (_, theirs) in enumerate(links, 1):
        theirs.set_inheritable(True)
        argv += ["-device", f"pci-bridge,id=bus{bus},chassis_nr={bus},shpc=off"]
        argv += ["-device", f"x-pci-proxy-dev,id=function{bus},bus=bus{bus},addr=0,fd={theirs.fileno()}"]
    os.execvp(argv[0], argv)


if __name__ == "__main__":
    main(*sys.argv[1:])
