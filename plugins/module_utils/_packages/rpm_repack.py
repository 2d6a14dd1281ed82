"""Make a package file of an installed package, for when no repository has it any more.

Nodes have no rpmbuild. The installed header already holds the scripts, triggers and dependencies, so it is kept, and
only what describes the files and the payload is brought up to date. The format is that of rpm's docs/manual/format_v4.
"""

from __future__ import annotations

import gzip
import hashlib
import os
import shutil
import stat
import struct
import tempfile
from pathlib import Path
from typing import IO, Any, Dict, Iterator, List, Tuple

from .._errors import Refusal
from .._system.commands import check
from .rpm import Rpm

Header = Dict[int, Tuple[int, List[Any]]]  # by tag: the type and the values

_MAGIC = b"\x8e\xad\xe8\x01\0\0\0\0"
_INT32, _INT64, _STRING, _BINARY, _STRINGS = 4, 5, 6, 7, 8
_NUMBERS = {1: "B", 2: "B", 3: "H", _INT32: "I", _INT64: "Q", _BINARY: "B"}
_SIGNATURE_REGION, _REGION, _LANGUAGES = 62, 63, 100
_NAME, _VERSION, _RELEASE, _ARCH = 1000, 1001, 1002, 1022
_SIZES, _STATES, _MODES, _DIGESTS, _FLAGS, _INODES = 1028, 1029, 1030, 1035, 1037, 1096
_DIRECTORY_INDEXES, _BASE_NAMES, _DIRECTORIES = 1116, 1117, 1118
_COMPRESSOR, _LEVEL, _LONG_SIZES, _DIGEST_KIND = 1125, 1126, 5008, 5011
_PAYLOAD_DIGEST, _PAYLOAD_DIGEST_KIND = 5092, 5093
# Added at installation, or true only of the original payload and its files.
_STALE = (1008, _STATES, 1046, 1127, 1128, 5090, 5091, 5097, 5112, 5113, *range(5121, 5125))
_ALGORITHMS = {1: "md5", 2: "sha1", 8: "sha256", 9: "sha384", 10: "sha512"}
_GHOST = 64


def _parse(stream: IO[bytes]) -> Iterator[Header]:
    while stream.read(len(_MAGIC)) == _MAGIC:
        count, size = struct.unpack(">II", stream.read(8))
        index, data = stream.read(16 * count), stream.read(size)
        header: Header = {}
        for tag, kind, offset, number in struct.iter_unpack(">IIiI", index):
            if kind in _NUMBERS:
                header[tag] = kind, list(struct.unpack_from(f">{number}{_NUMBERS[kind]}", data, offset))
            else:
                header[tag] = kind, data[offset:].split(b"\0", number)[:number]
        yield header


def _serialize(header: Header, region: int) -> bytes:
    index, data = b"", b""
    for tag, (kind, values) in sorted(header.items()):
        if kind in _NUMBERS:
            data += b"\0" * (-len(data) % struct.calcsize(_NUMBERS[kind]))
            body = struct.pack(f">{len(values)}{_NUMBERS[kind]}", *values)
        else:
            body = b"".join(value + b"\0" for value in values)
        index += struct.pack(">IIiI", tag, kind, len(data), len(values))
        data += body
    count = len(header) + 1
    first, trailer = (struct.pack(">IIiI", region, _BINARY, offset, 16) for offset in (len(data), -16 * count))
    return _MAGIC + struct.pack(">II", count, len(data) + 16) + first + index + data + trailer


def _installed_header(package: Rpm, scratch: Path) -> Header:
    wanted = [text.encode() for text in (package.name, *package.version.rpartition(":")[2].split("-"), package.arch)]
    export = scratch / "headers"
    check(["sh", "-c", 'rpmdb --exportdb | cat >"$0"', str(export)], timeout=600)  # SELinux lets rpmdb write to no file
    with open(export, "rb") as stream:
        for header in _parse(stream):
            found = [header.get(tag, (0, [b""]))[1][0] for tag in (_NAME, _VERSION, _RELEASE, _ARCH)]
            if found == wanted and _LONG_SIZES not in header:
                return header
    raise Refusal(
        f"No repository has {package.spec}, and it cannot be packed from the installed files",
        "a copy of it for a rollback",
        "Put it in your mirror",
    )


def _digest(stream: IO[bytes], algorithm: str) -> bytes:
    digest = hashlib.new(algorithm)
    for block in iter(lambda: stream.read(1 << 20), b""):
        digest.update(block)
    return digest.hexdigest().encode()


def _member(archive: gzip.GzipFile, name: bytes, inode: int, mode: int, size: int) -> None:
    fields = (inode, mode, 0, 0, 1, 0, size, 0, 0, 0, 0, len(name) + 1, 0)
    archive.write(b"\0" * (-archive.tell() % 4) + b"070701" + b"".join(b"%08x" % n for n in fields) + name + b"\0")
    archive.write(b"\0" * (-archive.tell() % 4))


def _pack(header: Header, archive: gzip.GzipFile) -> None:
    """Write the files as they are now. One that is gone is listed as a ghost, and hard links become copies."""

    def values(tag: int) -> list[Any]:
        return header.get(tag, (0, []))[1]

    algorithm = _ALGORITHMS[(values(_DIGEST_KIND) or [1])[0]]
    for at, base in enumerate(values(_BASE_NAMES)):
        name, mode = values(_DIRECTORIES)[values(_DIRECTORY_INDEXES)[at]] + base, values(_MODES)[at]
        values(_INODES)[at] = at + 1
        if values(_FLAGS)[at] & _GHOST or values(_STATES)[at] or (stat.S_ISREG(mode) and not os.path.isfile(name)):
            values(_FLAGS)[at] |= _GHOST
        elif stat.S_ISREG(mode):
            with open(name, "rb") as stream:
                values(_DIGESTS)[at], values(_SIZES)[at] = _digest(stream, algorithm), stream.tell()
                _member(archive, b"." + name, at + 1, mode, stream.tell())
                stream.seek(0)
                shutil.copyfileobj(stream, archive)
        else:
            target = values(1036)[at]  # of a symbolic link
            _member(archive, b"." + name, at + 1, mode, len(target))
            archive.write(target)
    _member(archive, b"TRAILER!!!", 0, 0, 0)


def repack(package: Rpm, target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch, open(Path(scratch, "payload"), "w+b") as payload:
        header = _installed_header(package, Path(scratch))
        with gzip.GzipFile(fileobj=payload, mode="wb", compresslevel=1) as archive:
            _pack(header, archive)
        payload.seek(0)
        header = {
            tag: entry for tag, entry in header.items() if tag == _LANGUAGES or (tag >= _NAME and tag not in _STALE)
        }
        header[_COMPRESSOR], header[_LEVEL] = (_STRING, [b"gzip"]), (_STRING, [b"1"])
        header[_PAYLOAD_DIGEST], header[_PAYLOAD_DIGEST_KIND] = (_STRINGS, [_digest(payload, "sha256")]), (_INT32, [8])
        body = _serialize(header, _REGION)
        checks: Header = {
            270: (_INT64, [len(body) + payload.tell()]),
            273: (_STRING, [hashlib.sha256(body).hexdigest().encode()]),
        }
        signature = _serialize(checks, _SIGNATURE_REGION)
        lead = struct.pack(">4sBBHH66sHH16x", b"\xed\xab\xee\xdb", 3, 0, 0, 0, package.spec.encode()[:65], 1, 5)
        payload.seek(0)
        with open(target, "wb") as file:
            file.write(lead + signature + b"\0" * (-len(signature) % 8) + body)
            shutil.copyfileobj(payload, file)
    check(["rpmkeys", "--checksig", "--nosignature", str(target)], timeout=3600)
