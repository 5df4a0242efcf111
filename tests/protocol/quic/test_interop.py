"""Against independent implementations: aioquic as a peer, and tshark as a reader."""

import random
import struct
import subprocess

import pytest
from aioquic import tls
from aioquic.buffer import BufferWriter
from aioquic.quic import events as theirs
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection
from aioquic.quic.packet import QuicTransportParameters, push_quic_transport_parameters

from gossip.protocol.quic import events, parameters
from gossip.protocol.quic.tls import ALPN, SERVER_NAME
from tests.support.quic import CLIENT, SERVER, Pair, Side, certificate, realm

DATA = random.Random(1).randbytes(10_000_000)


class Aioquic(QuicConnection):
    """Supplies the transport parameters that our ALPN id stands for."""

    def _parse_transport_parameters(self, extensions, **options):
        agreed = QuicTransportParameters(
            initial_source_connection_id=self._remote_initial_source_connection_id,
            max_idle_timeout=int(parameters.IDLE_TIMEOUT * 1000),
            initial_max_data=parameters.CONNECTION_WINDOW,
            initial_max_stream_data_bidi_local=parameters.STREAM_WINDOW,
            initial_max_stream_data_bidi_remote=parameters.STREAM_WINDOW,
            initial_max_streams_bidi=parameters.MAX_STREAMS,
            max_datagram_frame_size=parameters.MAX_DATAGRAM_FRAME,
        )
        if self._is_client:
            agreed.original_destination_connection_id = self._original_destination_connection_id
        buffer = BufferWriter()
        push_quic_transport_parameters(buffer, agreed)
        extension = (tls.ExtensionType.QUIC_TRANSPORT_PARAMETERS, bytes(buffer))
        return super()._parse_transport_parameters([extension], **options)


def configuration(is_client, tmp_path):
    issued = certificate(b"a")
    (tmp_path / "node.pem").write_bytes(issued.certificate + issued.key)
    config = QuicConfiguration(
        is_client=is_client,
        alpn_protocols=[ALPN],
        server_name=SERVER_NAME,
        cadata=issued.authority,
        max_data=parameters.CONNECTION_WINDOW,
        max_stream_data=parameters.STREAM_WINDOW,
        max_datagram_frame_size=parameters.MAX_DATAGRAM_FRAME,
    )
    config.load_cert_chain(tmp_path / "node.pem")
    return config


@pytest.mark.parametrize("we_dial", [True, False], ids=["as client", "as server"])
def test_ten_megabytes_each_way_with_aioquic(we_dial, tmp_path):
    now, ours = 0.0, Side(CLIENT, realm(b"o"), random.Random(0).randbytes)
    config = configuration(not we_dial, tmp_path)
    if we_dial:
        ours.connection = ours.endpoint.connect(ours.realm, SERVER, now)
        original_id = ours.connection.original_id
        peer = Aioquic(configuration=config, original_destination_connection_id=original_id)
    else:
        peer = Aioquic(configuration=config)
        peer._peer_token = ours.realm.token(peer.original_destination_connection_id)
        peer.connect(CLIENT, now)
    got, datagrams, stream, done = bytearray(), [], None, False
    while not (done and ours.finished):
        now += 0.001
        assert now < 30 and not ours.saw(events.Closed), ours.events
        ours.hear([datagram for datagram, _ in peer.datagrams_to_send(now)], SERVER, now)
        ours.connection.handle_timer(now)
        ours.collect()
        if stream is None and ours.saw(events.Established):
            stream = ours.connection.streams.open()
            ours.connection.streams.write(stream, DATA, fin=True)
            ours.connection.send_datagram(b"hello")
        if len(got) > len(DATA) // 2 and not ours.connection.key_generation:
            ours.connection.update_keys()
        for _, batch in ours.connection.poll_transmit(now):
            for datagram in batch:
                peer.receive_datagram(datagram, CLIENT, now)
        if now >= peer.get_timer():
            peer.handle_timer(now)
        while event := peer.next_event():
            assert not isinstance(event, theirs.ConnectionTerminated), event
            if isinstance(event, theirs.DatagramFrameReceived):
                datagrams.append(event.data)
            elif isinstance(event, theirs.StreamDataReceived):
                got += event.data
                if done := event.end_stream:
                    peer.send_stream_data(event.stream_id, DATA[::-1], end_stream=True)
    assert got == DATA
    assert ours.received[stream] == DATA[::-1]
    assert datagrams == [b"hello"]
    assert ours.connection.key_generation >= 1


def pcap(capture):
    out = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101)  # raw IP
    for second, (source, destination, payload) in enumerate(capture):
        hosts = b"".join(bytes(map(int, host.split("."))) for host, _ in (source, destination))
        udp = struct.pack(">HHHH", 4430 + source[1], 4430 + destination[1], 8 + len(payload), 0)
        packet = struct.pack(">BBHIBBH", 0x45, 0, 28 + len(payload), 0, 64, 17, 0) + hosts + udp
        size = len(packet + payload)
        out += struct.pack("<IIII", second, 0, size, size) + packet + payload
    return out


@pytest.mark.system
def test_tshark_decodes_every_packet(tmp_path):
    pair = Pair().connect()
    pair.transfer(pair.client, pair.server, DATA[:100_000])
    pair.client.connection.update_keys()
    pair.client.connection.send_datagram(b"hello")
    pair.transfer(pair.server, pair.client, DATA[:100_000])
    pair.client.connection.close("done", pair.now)
    pair.run(seconds=1)
    (tmp_path / "quic.pcap").write_bytes(pcap(pair.capture))
    (tmp_path / "keys").write_text("\n".join(pair.client.connection.tls.key_log) + "\n")

    def matching(display_filter):
        command = ["tshark", "-n", "-r", "quic.pcap", "-o", "tls.keylog_file:keys"]
        command += ["-d", "udp.port==4432,quic", "-Y"]
        listing = subprocess.check_output([*command, display_filter], cwd=tmp_path, text=True)
        return len(listing.splitlines())

    assert matching("quic.frame_type") == len(pair.capture)
    assert matching("_ws.malformed || quic.decryption_failed || quic.remaining_payload") == 0
