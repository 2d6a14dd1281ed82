"""A BMC's certificate: one that a site's CA has issued, or one as it leaves the factory."""

from __future__ import annotations

import ipaddress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .. import host

_FACTORY_NAME = "bmc-factory.invalid"


@dataclass(frozen=True)
class Certificate:
    file: Path
    key_file: Path
    ca_file: Path  # a self-signed certificate is its own CA, and its name still does not match
    fingerprint: str  # SHA-256, as 64 hexadecimal digits in lower case


def create(directory: Path, address: str, *, self_signed: bool = False) -> Certificate:
    """Write a new key and its certificate for an IP address. A self-signed one is for another name."""
    key, ca_key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    if self_signed:
        own = ca = _sign(_FACTORY_NAME, key, _FACTORY_NAME, key, x509.DNSName(_FACTORY_NAME))
    else:
        ca = _sign("Lab BMC CA", ca_key, "Lab BMC CA", ca_key, None)
        own = _sign("Lab BMC", key, "Lab BMC CA", ca_key, x509.IPAddress(ipaddress.ip_address(address)))
    files = Certificate(
        directory / "bmc.crt", directory / "bmc.key", directory / "ca.crt", own.fingerprint(hashes.SHA256()).hex()
    )
    pem = serialization.Encoding.PEM
    host.write(files.file, own.public_bytes(pem))
    host.write(files.ca_file, ca.public_bytes(pem))
    host.write(
        files.key_file, key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()), 0o600
    )
    return files


def _sign(
    subject: str,
    key: ec.EllipticCurvePrivateKey,
    issuer: str,
    issuer_key: ec.EllipticCurvePrivateKey,
    valid_for: x509.GeneralName | None,
) -> x509.Certificate:
    """Return a server's certificate, or without `valid_for` a CA's. Python 3.13 insists on these extensions."""
    now = datetime.now(timezone.utc)
    builder = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={subject}"))
        .issuer_name(x509.Name.from_rfc4514_string(f"CN={issuer}"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=30))
        .add_extension(x509.BasicConstraints(ca=valid_for is None, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), critical=False)
    )
    if valid_for is not None:
        builder = builder.add_extension(x509.SubjectAlternativeName([valid_for]), critical=False)
    else:
        usage = x509.KeyUsage(
            digital_signature=False,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            key_cert_sign=True,
            crl_sign=True,
            encipher_only=False,
            decipher_only=False,
        )
        builder = builder.add_extension(usage, critical=True)
    return builder.sign(issuer_key, hashes.SHA256())
