import base64
import shutil
import subprocess
from pathlib import Path

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._packages.openpgp import dearmour, fingerprints

KEYRINGS = sorted(Path("/usr/share/keyrings").glob("*-archive-keyring.gpg"))
BODY = b"\x04" + bytes(199)  # a synthetic key


@pytest.mark.skipif(not KEYRINGS or not shutil.which("gpg"), reason="needs gpg and a distribution's keyring")
def test_primary_fingerprints_are_those_that_gpg_shows(tmp_path):
    argv = ["gpg", "--homedir", str(tmp_path), "--no-autostart", "--with-colons", "--show-keys", str(KEYRINGS[0])]
    rows = [line.split(":") for line in subprocess.check_output(argv, text=True).splitlines()]
    expected = [rows[index + 1 :] for index, row in enumerate(rows) if row[0] == "pub"]
    expected = [next(row[9] for row in rest if row[0] == "fpr") for rest in expected]
    assert expected
    assert fingerprints(KEYRINGS[0].read_bytes()) == expected


@pytest.mark.parametrize("header", [b"\x98\xc8", b"\x99\x00\xc8", b"\xc6\xc0\x08", b"\xc6\xff\x00\x00\x00\xc8"])
def test_each_length_encoding_gives_the_same_fingerprint(header):
    assert fingerprints(header + BODY) == ["76E7EDB0D62FB47C853DD1C9AF06843B763E4487"]


def test_every_armoured_block_is_read():
    key = b"\x98\xc8" + BODY
    block = b"-----BEGIN PGP PUBLIC KEY BLOCK-----\nComment: x\n\n%s=AAAA\n-----END PGP PUBLIC KEY BLOCK-----\n"
    assert dearmour((block % base64.encodebytes(key)).replace(b"\n", b"\r\n") * 2) == key * 2


@pytest.mark.parametrize("data", [b"", b"<html>Sign in</html>", b"\x98", b"\x98\xc8" + BODY[:-1]])
def test_anything_else_holds_no_key(data):
    assert fingerprints(dearmour(data)) == []
