"""Each parser that we wrote, as a function of bytes that may raise only what it promises to."""

import json
import os
from contextlib import suppress
from functools import cache

import cbor2

from gossip.actors import control
from gossip.protocol import a2a_rpc, bridge, codec, contacts, depot, invites, pasted, plan, relay
from gossip.protocol.cipher import digest
from gossip.protocol.dht import krpc
from gossip.protocol.dht.node import Dht
from gossip.protocol.errors import Refusal
from gossip.protocol.hash import GossipHash, Terms
from gossip.protocol.identity import Identity
from gossip.protocol.log import START, Batch, Header, Log
from gossip.protocol.quic import frames, packets, protection
from gossip.protocol.quic.endpoint import Endpoint
from gossip.protocol.quic.packets import Level
from gossip.protocol.quic.tls import Handshake
from gossip.protocol.quic.wire import Violation
from tests.fuzz.mutation import ODD, reshaped, scrambled
from tests.support.quic import CLIENT, Pair, realm

AUTHOR, GOSSIP = Identity("a", bytes(32)), b"g" * 16
_realm = cache(realm)


def quic_packets(data):
    endpoint = Endpoint(os.urandom)
    endpoint.realms.add(_realm(b"s"))
    for connection in endpoint.handle_datagrams([(data, CLIENT)], 0.0)[0]:
        connection.poll_transmit(0.0)


def quic_frames(data):
    """As the payload of an authentic packet on an open connection."""
    pair = Pair().connect()
    client = pair.client.connection
    sealer = protection.Sealer(client.tls.suite, client.tls.secrets[Level.APPLICATION, True])
    header = packets.short_header(client.peer_id, 0)
    pair.server.hear(sealer.protect(header, 100, [data]), CLIENT, pair.now)
    pair.run(seconds=0.1)


def tls(data):
    with suppress(Violation):
        server = Handshake(_realm(b"s").credentials, is_client=False)
        server.handle_data(Level.INITIAL, data)
        if server.secrets:  # until then a connection can open no Handshake packet
            server.handle_data(Level.HANDSHAKE, data[::-1])
    with suppress(Violation):
        client = Handshake(_realm(b"c").credentials, is_client=True)
        client.handle_data(Level.INITIAL, b"")
        client.handle_data(Level.INITIAL, data)


def _hellos():
    [(_, hello)] = Handshake(_realm(b"c").credentials, True).handle_data(Level.INITIAL, b"")
    answer = Handshake(_realm(b"s").credentials, False).handle_data(Level.INITIAL, hello)
    return [hello, answer[0][1]]


def batches(data):
    """As a header that its author has really signed."""
    with suppress(Refusal):
        header = Batch(data, AUTHOR.sign("batch", data), b"payload").verify(GOSSIP)
        assert len(header.log.entry_ids(header.epoch, header.after, header.count)) == header.count


def pasted_words(data):
    """As the contents of a word whose checksum is right."""
    for parse in (invites.parse, contacts.ContactInvite.parse, bridge.Ticket.parse):
        for kind in range(1, 5):
            with suppress(Refusal):
                str(parse(pasted.write(bytes(16) + bytes([kind]) + data)))
        with suppress(Refusal):
            parse(data.decode(errors="replace"))


def _words():
    hash = GossipHash(bytes(16), Terms("n", ("dht",), creator=AUTHOR.key))
    invite = invites.Invite.mint(AUTHOR, hash, bytes(32), (0, 1), 1, os.urandom)
    return [pasted.read(str(word), "")[17:] for word in (hash, invite)]


def dht(data):
    node = Dht(False, bytes(32), os.urandom)
    node.handle_datagram(data, ("10.0.0.1", 6881), 0.0)
    node.poll_transmit(0.0)
    with suppress(Refusal):
        message = krpc.decode(data)
        krpc.unpack_contacts(message.r, ipv6=False)


def relay_messages(data):
    with suppress(Refusal):
        relay.decode(data)


def control_requests(data):
    with suppress(Refusal):
        control.parse_request(data)


def json_rpc(data):
    try:
        params = json.loads(data)
    except (ValueError, RecursionError):
        return
    for kind in (a2a_rpc.Send, a2a_rpc.ListQuery, a2a_rpc.TaskQuery, a2a_rpc.PushConfig):
        with suppress(Refusal):
            codec.encode(a2a_rpc.read(kind, params))


def plans(data):
    with suppress(Refusal):
        plan.read(data.decode(errors="replace"))


def _as_cbor(data, random):
    return cbor2.dumps(reshaped(cbor2.loads(data), random))


def _as_json(data, random):
    return json.dumps(reshaped(json.loads(data), random, ODD)).encode()


_SOME_FRAMES = [
    frames.Stream(0, 0, b"data", True),
    frames.Ack([(0, 0)], 1),
    frames.ResetStream(4, 0, 9),
    frames.StopSending(0, 0),
    frames.MaxStreamData(0, 99),
    frames.PathChallenge(bytes(8)),
    frames.Datagram(b"x"),
    frames.Close(0, "bye", True),
]
_HEADER = Header(Log(GOSSIP, AUTHOR.key, bytes(16)), START, 1, 1, 0, digest(b"payload"))
_ID = b"2:id20:" + bytes(20)
_MESSAGE = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "t"}, {"data": {"a": 1}}]}
_SUBTASKS = [{"id": "a", "brief": "b"}, {"id": "c", "brief": "d", "after": ["a"], "attempts": 2}]

# For each: how to damage an input without breaking its syntax, and the inputs to start from.
TARGETS = {
    quic_packets: (scrambled, [datagram for _, _, datagram in Pair().connect().capture]),
    quic_frames: (scrambled, [frame.encode() for frame in _SOME_FRAMES]),
    tls: (scrambled, _hellos()),
    batches: (_as_cbor, [codec.encode(_HEADER)]),
    pasted_words: (_as_cbor, _words()),
    dht: (
        scrambled,
        [
            b"d1:ad" + _ID + b"9:info_hash20:" + bytes(20) + b"e1:q9:get_peers1:t1:a1:y1:qe",
            b"d1:ad" + _ID + b"4:porti1e5:token1:xe1:q13:announce_peer1:t1:a1:y1:qe",
            b"d1:rd" + _ID + b"5:nodes26:" + bytes(26) + b"6:valuesl6:aaaaaaee1:t1:a1:y1:re",
        ],
    ),
    relay_messages: (
        _as_cbor,
        [
            relay.encode(relay.Present(b"peer", b"beacon")),
            cbor2.dumps([relay.Packets.__name__, {"peer": b"p", "datagrams": [b"d"]}]),
            cbor2.dumps([depot.DepotPut.__name__, {"envelopes": [{"box": b"b"}]}]),
        ],
    ),
    control_requests: (
        _as_json,
        [b'{"op": "status", "args": {}, "caller": {"name": "a"}, "version": "0.1.0"}'],
    ),
    json_rpc: (
        _as_json,
        [json.dumps({"id": "t", "message": _MESSAGE, "pageSize": "3", "url": "u"}).encode()],
    ),
    plans: (_as_json, [json.dumps({"goal": "g", "subtasks": _SUBTASKS}).encode()]),
}
