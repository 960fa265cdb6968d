"""Whom a TLS connection trusts, and who it says that it is, by Go's rules."""

import ssl

import certifi

from dra_conformance import scratch


def client_context(authority: bytes | None = None) -> ssl.SSLContext:
    """Trusts `authority`, in PEM, or else the public ones. Raises SSLError."""
    # Not the default context: from Python 3.13 that refuses authorities that Go accepts, such as older ones of EKS.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    if authority is None:
        # The system's may hold a company's own, and Python on a Mac comes with none.
        context.load_default_certs()
        context.load_verify_locations(certifi.where())
    else:
        context.load_verify_locations(cadata=authority.decode("ascii", "ignore") or "none")
    return context


def present(context: ssl.SSLContext, certificate_and_key: bytes) -> None:
    """Raises SSLError."""
    # The library takes a key only from a file. The official client would keep that until the process exits.
    with scratch.folder() as folder:
        (file := folder / "client.pem").write_bytes(certificate_and_key)
        context.load_cert_chain(file, password="")
