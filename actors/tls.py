"""The client's side of TLS over TCP, for relays and A2A agents alike."""

import ssl
from functools import cache

import trio


@cache
def _trusted() -> ssl.SSLContext:
    return ssl.create_default_context()


def secure[S: trio.abc.Stream](stream: S, host: str) -> trio.SSLStream[S]:
    return trio.SSLStream(stream, _trusted(), server_hostname=host, https_compatible=True)


def distrust(error: ssl.SSLCertVerificationError) -> str:
    return f"its certificate is not trusted ({error.verify_message}); see SSL_CERT_FILE"
