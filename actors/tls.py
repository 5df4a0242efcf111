"""The client's side of TLS over TCP, for relays and A2A agents alike."""

import ssl
from functools import cache

import trio
lazy import truststore


@cache
def _trusted() -> ssl.SSLContext:
    """The system's own authorities, which python.org's Python for macOS does not know."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN | ssl.VERIFY_X509_STRICT
    context.load_default_certs()  # for SSL_CERT_FILE
    return context


def secure[S: trio.abc.Stream](stream: S, host: str) -> trio.SSLStream[S]:
    return trio.SSLStream(stream, _trusted(), server_hostname=host, https_compatible=True)


def distrust(error: ssl.SSLCertVerificationError) -> str:
    return f"its certificate is not trusted ({error.verify_message}); see SSL_CERT_FILE"
