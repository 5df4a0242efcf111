"""TLS 1.3 for QUIC, on the standard library's `ssl`.

`ssl` speaks TLS records, while QUIC wants bare handshake messages and the traffic secrets. So the
handshake runs over memory buffers with the key log pointed at a pipe. The secrets in that log let
us open the records `ssl` writes, and wrap the peer's messages in records that `ssl` will accept.
The pipes never leave this process, so no secret touches a disk.
"""

import os
import ssl
import weakref
from contextlib import suppress

from gossip.protocol.quic.packets import TAG_SIZE, Level
from gossip.protocol.quic.protection import SUITES, Key, Suite
from gossip.protocol.quic.wire import Code, Violation

ALPN = "gossip/1"  # also fixes the transport parameters, which `ssl` cannot send
SERVER_NAME = "gossip"
_HANDSHAKE, _ENCRYPTED = 22, 23  # record types
_MAX_RECORD = 2**14
_LABELS = frozendict(
    {
        "CLIENT_HANDSHAKE_TRAFFIC_SECRET": (Level.HANDSHAKE, True),
        "SERVER_HANDSHAKE_TRAFFIC_SECRET": (Level.HANDSHAKE, False),
        "CLIENT_TRAFFIC_SECRET_0": (Level.APPLICATION, True),
        "SERVER_TRAFFIC_SECRET_0": (Level.APPLICATION, False),
    }
)


class Credentials:
    """Our certificate, and the one authority that a peer's certificate must come from. All PEM."""

    def __init__(self, authority: bytes, certificate: bytes, key: bytes) -> None:
        self._log, writer = os.pipe()
        os.set_blocking(self._log, False)
        weakref.finalize(self, os.close, self._log)
        try:
            self.client = _context(ssl.PROTOCOL_TLS_CLIENT, authority, certificate, key, writer)
            self.server = _context(ssl.PROTOCOL_TLS_SERVER, authority, certificate, key, writer)
        finally:
            os.close(writer)
        self.server.num_tickets = 0

    def drain_key_log(self) -> list[str]:
        """The lines logged since the last call. Drained after each step, they are that step's."""
        try:
            return os.read(self._log, 65536).decode().splitlines()
        except BlockingIOError:
            return []


def _context(side: int, authority: bytes, cert: bytes, key: bytes, log: int) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.options &= ~ssl.OP_ENABLE_MIDDLEBOX_COMPAT
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols([ALPN])
    context.keylog_filename = f"/dev/fd/{log}"
    pipes = [_filled_pipe(cert), _filled_pipe(key)]
    try:
        context.load_cert_chain(*(f"/dev/fd/{pipe}" for pipe in pipes))
    finally:
        for pipe in pipes:
            os.close(pipe)
    context.load_verify_locations(cadata=authority.decode())
    return context


def _filled_pipe(content: bytes) -> int:
    reader, writer = os.pipe()
    os.write(writer, content)
    os.close(writer)
    return reader


class Handshake:
    """One side of a handshake: CRYPTO bytes in, CRYPTO bytes and traffic secrets out."""

    def __init__(self, credentials: Credentials, is_client: bool) -> None:
        self._credentials, self._is_client = credentials, is_client
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = (credentials.client if is_client else credentials.server).wrap_bio(
            self._incoming, self._outgoing, not is_client, SERVER_NAME if is_client else None
        )
        self._server_hello = b""
        self._records_in = self._records_out = 0
        self.secrets: dict[tuple[Level, bool], bytes] = {}  # by level and whether it is ours
        self.key_log: list[str] = []
        self.peer_certificate: bytes | None = None  # DER, once the handshake is complete

    @property
    def suite(self) -> Suite:
        at = 39 + self._server_hello[38]  # past the header, version, random and session id
        if suite := SUITES.get(int.from_bytes(self._server_hello[at : at + 2])):
            return suite
        # Some systems enable AES-CCM as well, and `ssl` cannot turn it off.
        raise Violation(Code.HANDSHAKE_FAILURE, "TLS chose a cipher suite that we do not have")

    def handle_data(self, level: Level, data: bytes) -> list[tuple[Level, bytes]]:
        """Feed the peer's bytes (none, to start a client) and return ours."""
        if self.peer_certificate is not None:
            return []
        if level is Level.INITIAL and self._is_client:
            self._server_hello += data
        for at in range(0, len(data), _MAX_RECORD):
            self._incoming.write(self._wrap(level, data[at : at + _MAX_RECORD]))
        try:
            with suppress(ssl.SSLWantReadError):
                self._tls.do_handshake()
                if self._tls.selected_alpn_protocol() != ALPN:
                    raise Violation(Code.HANDSHAKE_FAILURE, "the peer speaks another protocol")
                self.peer_certificate = self._tls.getpeercert(True)
        except ssl.SSLError as error:
            raise Violation(Code.HANDSHAKE_FAILURE, f"TLS: {error.reason}") from None
        finally:
            self._learn_secrets()
        return self._unwrap(self._outgoing.read())

    def _learn_secrets(self) -> None:
        for line in self._credentials.drain_key_log():
            label, _, rest = line.partition(" ")
            if label in _LABELS:
                level, clients = _LABELS[label]
                self.secrets[level, clients == self._is_client] = bytes.fromhex(rest.split()[1])
                self.key_log.append(line)

    def _record_key(self, ours: bool) -> Key:
        return Key(self.suite, self.secrets[Level.HANDSHAKE, ours], prefix=b"")

    def _wrap(self, level: Level, data: bytes) -> bytes:
        if level is Level.INITIAL:
            return _record_header(_HANDSHAKE, len(data)) + data
        header = _record_header(_ENCRYPTED, len(data) + 1 + TAG_SIZE)
        sealed = self._record_key(False).seal(self._records_in, header, data + bytes([_HANDSHAKE]))
        self._records_in += 1
        return header + sealed

    def _unwrap(self, records: bytes) -> list[tuple[Level, bytes]]:
        messages = []
        while records:
            end = 5 + int.from_bytes(records[3:5])
            header, body, records = records[:5], records[5:end], records[end:]
            if header[0] == _HANDSHAKE:
                messages.append((Level.INITIAL, body))
                if not self._is_client:
                    self._server_hello += body
            elif header[0] == _ENCRYPTED:
                plain = self._record_key(True).open(self._records_out, header, body)
                self._records_out += 1
                if plain is not None:
                    messages.append((Level.HANDSHAKE, plain.rstrip(b"\0")[:-1]))
        return messages


def _record_header(kind: int, size: int) -> bytes:
    return bytes([kind, 3, 3]) + size.to_bytes(2)
