"""Fingerprints of a repository key. Minimal nodes have gpgv but no gpg."""

from __future__ import annotations

import base64
import hashlib
import re
from typing import Iterator

_PUBLIC_KEY = 6


def dearmour(data: bytes) -> bytes:
    """Return the binary form of a keyring that is in either form."""
    blocks = re.findall(rb"-----BEGIN PGP PUBLIC KEY BLOCK-----(.*?)-----END", data, re.DOTALL)
    if not blocks:
        return data
    return b"".join(
        base64.b64decode(b"".join(line for line in block.splitlines() if b":" not in line and line[:1] != b"="))
        for block in blocks
    )


def armour(keyring: bytes) -> str:
    """Return a keyring as text, the only form in which rpm imports keys."""
    checksum = 0xB704CE
    for byte in keyring:
        checksum ^= byte << 16
        for _ in range(8):
            checksum = checksum << 1 ^ (0x1864CFB if checksum & 0x800000 else 0)
    body = "\n".join(re.findall(".{1,64}", base64.b64encode(keyring).decode()))
    tail = base64.b64encode(checksum.to_bytes(3, "big")).decode()
    return f"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n{body}\n={tail}\n-----END PGP PUBLIC KEY BLOCK-----\n"


def _packets(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the tag and the body of each packet, as in RFC 9580, section 4.2."""
    at = 0
    while at < len(data):
        head, first = data[at], data[at + 1]
        if not head & 0x80:
            raise ValueError("not an OpenPGP packet")
        if not head & 0x40:
            tag, start = head >> 2 & 0x0F, at + 1 + (1 << (head & 3))
            size = int.from_bytes(data[at + 1 : start], "big")
        elif first < 192:
            tag, start, size = head & 0x3F, at + 2, first
        elif first < 224:
            tag, start, size = head & 0x3F, at + 3, (first - 192 << 8) + data[at + 2] + 192
        elif first == 255:
            tag, start, size = head & 0x3F, at + 6, int.from_bytes(data[at + 2 : at + 6], "big")
        else:
            raise ValueError("a key has no partial packets")
        at = start + size
        if at > len(data):
            raise ValueError("truncated packet")
        yield tag, data[start:at]


def fingerprints(keyring: bytes) -> list[str]:
    """Return the fingerprint of every primary key; none when the data is not a keyring."""
    try:
        return [
            hashlib.sha1(b"\x99" + len(body).to_bytes(2, "big") + body).hexdigest().upper()
            for tag, body in _packets(keyring)
            if tag == _PUBLIC_KEY
        ]
    except (ValueError, IndexError, OverflowError):
        return []
