"""Each parser that we wrote, as a function of bytes that may raise only what it promises to."""

import io
import json
import os
import random
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import cbor2
import h11
from attrs import asdict, evolve
from fastbencode import bdecode, bencode

from gossip.actors.a2a_http import endpoint, http, server
from gossip.actors.control import server as control
from gossip.actors.worker.drivers import a2a
from gossip.cli.harnesses.install.ledger import Ledger
from gossip.cli.harnesses.install.settings import SettingsFile
from gossip.protocol import codec, pasted, tags
from gossip.protocol.cipher import digest
from gossip.protocol.dht import krpc
from gossip.protocol.dht.node import Dht
from gossip.protocol.dht.server import Server
from gossip.protocol.dht.table import Table
from gossip.protocol.errors import Refusal
from gossip.protocol.interop import bridge, card, rpc
from gossip.protocol.keys import contacts, invites
from gossip.protocol.keys.hash import GossipHash, Terms
from gossip.protocol.keys.identity import Identity
from gossip.protocol.logs import depot
from gossip.protocol.logs.log import START, Batch, Header, Log
from gossip.protocol.mesh import relay
from gossip.protocol.quic import frames
from gossip.protocol.quic.endpoint import Endpoint
from gossip.protocol.quic.packets import Level
from gossip.protocol.quic.tls import Handshake
from gossip.protocol.quic.wire import Violation
from gossip.protocol.shared.document import Documents, Write
from gossip.protocol.shared.patches import dump
from gossip.protocol.work import plan
from tests.fuzz.mutation import ODD, ODD_BYTES, reshaped, scrambled
from tests.support.quic import CLIENT, Pair, realm

AUTHOR, GOSSIP = Identity("a", bytes(32)), b"g" * 16
_NAME, _KEY = bytes(16), b"k" * 20
_ROUTER = ("7.0.0.1", 1)
_QUERIES = (rpc.ListQuery, rpc.TaskQuery, rpc.PushQuery, rpc.DocumentQuery)
_NEXT = b"\xfe\xfe"  # between the packets of one input


def quic_packets(data):
    ours = Endpoint(os.urandom)
    ours.realms.add(realm(b"s"))
    for connection in ours.handle_datagrams([(data, CLIENT)], 0.0)[0]:
        connection.poll_transmit(0.0)


def quic_handshake(data):
    """As the payload of an authentic packet. The first byte picks its sender, level and moment."""
    pair, choice = Pair(), sum(data[:1])
    pair.run(seconds=0.005 + 0.01 * (choice % 3))  # one way takes 10 ms
    sender, receiver = pair.client, pair.server
    if choice & 4 and receiver.connection:
        sender, receiver = receiver, sender
    is_later = choice & 8 and sender.connection.tls.secrets
    level = Level.HANDSHAKE if is_later else Level.INITIAL
    receiver.hear(sender.seal(data[1:], level), sender.address, pair.now)
    pair.run(seconds=0.1)


def quic_frames(data):
    """As the payloads of authentic packets, on a connection with data in flight."""
    pair = Pair().connect()
    streams = pair.server.connection.streams
    streams.write(streams.open(), bytes(5000), fin=True)
    pair.run(seconds=0)
    for number, payload in enumerate(data.split(_NEXT), 100):
        source = ("10.0.0.9", 9) if number % 4 == 3 else CLIENT
        pair.server.hear(pair.client.seal(payload, number=number), source, pair.now)
        pair.run(seconds=0.001)
    pair.run(seconds=0.1)


def tls(data):
    """As a change to one flight of a real handshake: which, where, how much goes and what comes."""
    which, high, low, cut = data[:4].ljust(4, b"\0")
    client = Handshake(realm(b"c").credentials, is_client=True)
    sides = [Handshake(realm(b"s").credentials, is_client=False), client]
    flights = [(0, *flight) for flight in client.handle_data(Level.INITIAL, b"")]
    with suppress(Violation):
        for number, (to, level, flight) in enumerate(flights):
            if number == which % 10:
                at = (256 * high + low) % len(flight)
                flight = flight[:at] + data[4:] + flight[at + cut % 16 :]
            if level is Level.INITIAL or sides[to].secrets:  # or it could not open the packet
                flights += [(1 - to, *reply) for reply in sides[to].handle_data(level, flight)]


def batches(data):
    """As a header that its author has really signed."""
    with suppress(Refusal):
        header = Batch(data, AUTHOR.sign("batch", data), b"payload").verify(GOSSIP)
        assert len(header.log.entry_ids(header.epoch, header.after, header.count)) == header.count


def documents(data):
    """As the fields of writes that their author has really signed."""
    ours, theirs, taken = Documents(GOSSIP, _NAME, []), Documents(GOSSIP, _NAME, []), []
    with suppress(Refusal):
        for fields in codec.decode(list[list[Any]], data):
            body = cbor2.dumps([AUTHOR.key, _NAME, *fields])
            write = Write.read(AUTHOR.sign("write", GOSSIP + body) + body)
            write.verify(GOSSIP)
            ours.handle_write(write, 0)
            taken.append(write)
    for write in reversed(taken):
        theirs.handle_write(write, 0)
    is_swept = any(not write.path for write in taken)  # then only another exchange evens them
    assert dump(ours.value("state")) == dump(theirs.value("state")) or is_swept


def pasted_words(data):
    """As the contents of a word whose checksum is right, and as the text itself."""
    marks = [b"a2a\1", *(_NAME + bytes([kind]) for kind in range(1, 5))]
    words = [pasted.write(mark + data) for mark in marks]
    for parse in (invites.parse, contacts.ContactInvite.parse, bridge.Ticket.parse):
        for word in (*words, data.decode(errors="replace")):
            with suppress(Refusal):
                str(parse(word))


def _words():
    hash = GossipHash(_NAME, Terms("n", ("dht",), creator=AUTHOR.key))
    invite = invites.Invite.mint(AUTHOR, hash, bytes(32), (0, 1), 1, os.urandom)
    contact = contacts.ContactInvite(_NAME, _NAME, _NAME, "n", 1, contacts.Ways(("dht",)))
    words = [pasted.read(str(word), "")[17:] for word in (hash, invite, contact)]
    return [*words, codec.encode(bridge.Ticket(hash, _NAME))]


def dht(data):
    """As a stranger's message, and as the answer to each query of a walk."""
    node = Dht(False, bytes(32), random.Random(1).randbytes)
    node.handle_starts([], [_ROUTER, ("7.0.0.2", 1)])
    node.handle_wanted({_KEY: True})
    for now in (0, 1, 2, 5):
        for to, datagram in node.poll_transmit(now):
            id = krpc.decode(datagram).t
            node.handle_datagram(data.replace(b"1:t1:a", b"1:t" + bencode(id)), to, now)
        node.poll_sightings()


def _krpc():
    peer = krpc.pack_address(("7.0.0.3", 1))
    query = krpc.Message(b"a", krpc.QUERY, krpc.GET_PEERS, krpc.Body(info_hash=_KEY))
    answer = Server(Table(_KEY), random.Random(1).randbytes(32)).answer(query, _ROUTER, 0)
    asked = krpc.Body(_KEY, _KEY, _KEY, 1, token=answer.r.token)
    found = krpc.Body(_KEY, token=b"x", nodes=bytes(20) + peer, values=(peer,))
    methods = (krpc.PING, krpc.FIND_NODE, krpc.GET_PEERS, krpc.ANNOUNCE)
    queries = [krpc.Message(b"a", krpc.QUERY, method, asked) for method in methods]
    return list(map(krpc.encode, [*queries, krpc.Message(b"a", krpc.RESPONSE, r=found, ip=peer)]))


def relay_messages(data):
    with suppress(Refusal):
        relay.decode(data)


def control_requests(data):
    with suppress(Refusal):
        control.parse_request(data)


def json_rpc(data):
    headers = [("host", "localhost"), ("content-type", "application/json")]
    exchange = server.Exchange(None, h11.Request(method="POST", target="/", headers=headers))
    with suppress(Refusal):
        _, params = endpoint._request(exchange, data, "")
        for kind in (rpc.Send, rpc.PushConfig, *_QUERIES):
            with suppress(Refusal):
                codec.encode(rpc.read(kind, params))


def agent_answers(data):
    """As an outside agent's card, and as its stream of events."""
    with suppress(Refusal):
        given = a2a._json(data)
        card.checked(codec.plain(rpc.read(card.Claims, given)))
        for interface in rpc.read(a2a._Card, given).supported_interfaces:
            http.Url.parse(interface.url)
    stream = io.BytesIO(b"data: " + data + b"\n\n")

    async def chunk():
        return stream.read(61)

    async def listen():
        events = http.Events(SimpleNamespace(chunk=chunk))
        while event := await events.next():
            codec.encode(rpc.read(a2a._Response, a2a._result(event)))

    with suppress(Refusal, StopIteration):
        listen().send(None)  # it never waits


def settings(data):
    """As a harness's settings. What can be plugged can be plugged again, and unplugged."""
    for path in ("settings.json", "config.toml"):
        file = SettingsFile(path, ["gossip"], "claude", {}, Ledger(force=True))
        file.server("servers")
        if path.endswith(".json"):
            file.hook(("hooks", "Stop"), "stop")
        try:
            plugged = file.plugged(data.decode())
        except ValueError, RecursionError:
            continue
        assert file.plugged(plugged) == plugged != file.unplugged(plugged)


def plans(data):
    with suppress(Refusal):
        plan.read(data.decode(errors="replace"))


def _as_cbor(data, random):
    return cbor2.dumps(reshaped(cbor2.loads(data), random))


def _as_json(data, random):
    return json.dumps(reshaped(json.loads(data), random, ODD)).encode()


def _as_bencode(data, random):
    return bencode(reshaped(bdecode(data), random, [*ODD_BYTES, 0, -1, 2**70, [], [1], {}]))


def _as_frames(data, random):
    """One more frame, whose numbers are at the edges, in the last packet or in a new one."""
    frame = random.choice(_SOME_FRAMES)
    numbers = [name for name, value in asdict(frame).items() if type(value) is int]
    changes = {name: random.choice(_EDGES) for name in numbers if random.random() < 0.6}
    return data + random.choice([b"", _NEXT]) + evolve(frame, **changes).encode()


def _as_lines(data, random):
    lines = data.splitlines(keepends=True)
    other = random.choice(random.choice(_SETTINGS).splitlines(keepends=True))
    at = random.randrange(len(lines) + 1)
    return b"".join([*lines[:at], other, *lines[at + random.randrange(2) :]])


_EDGES = [0, 1, 2, 4, 5, 9, 508, 512, 4 << 20, 32 << 20, 2**62 - 1]
_SOME_FRAMES = [
    frames.Stream(0, 0, b"data", True),
    frames.Ack([(0, 0)], 1),
    frames.ResetStream(4, 0, 9),
    frames.StopSending(0, 0),
    frames.MaxStreamData(0, 99),
    frames.PathChallenge(bytes(8)),
    frames.Datagram(b"x"),
    frames.Close(0, "bye", True),
    frames.Stream(1, 9, b"later", False),
    frames.Ack([(0, 0), (4, 5)], 1),
    frames.MaxData(2**40),
    frames.MaxStreams(200),
    frames.PathResponse(bytes(8)),
]
_PAYLOADS = [frame.encode() for frame in _SOME_FRAMES]
_EARLY = frames.Ack([(0, 0)], 1).encode() + frames.Crypto(0, b"\1\0\0\2hi").encode()
_PROOF = relay.Proof(bytes(32), bytes(64))
_RELAYED = [
    relay.Join(_PROOF, _PROOF, _PROOF),
    relay.Welcome(_NAME, _NAME, "host"),
    relay.Present(_NAME, b"beacon"),
    relay.Packets(_NAME, [b"d"]),
    depot.DepotPut(_NAME, depot.Envelope(_NAME, _NAME, 1, b"body"), 1),
    depot.DepotFetch(_NAME, 1),
    depot.DepotDelete(_NAME, [_NAME]),
    depot.DepotAnswer(1, [depot.Kept(1, 1, b"body")]),
]
_WRITES = [
    [1, 0, ["state", "a", "b"], b"[1]"],
    [2, 0, ["state", "a", None], b""],
    [3, 0, ["state", "a"], b'"x"'],
    [4, 0, ["state", "a", "x"], b""],
]
_SWEEP = [5, 0, [], cbor2.dumps({"seen": {AUTHOR.key + _NAME: 3}, "kept": [bytes(8)]})]
_HEADER = Header(Log(GOSSIP, AUTHOR.key, bytes(16)), START, 1, 1, 0, digest(b"payload"))
_MESSAGE = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "t"}, {"data": {"a": 1}}]}
_PARAMS = {"id": "t", "message": _MESSAGE, "pageSize": "3", "url": "u", "name": "meta"}
_CALL = {"jsonrpc": "2.0", "id": 1, "method": "M", "params": _PARAMS | {"configuration": {}}}
_STATUS = {"state": "TASK_STATE_WORKING", "message": _MESSAGE}
_ARTIFACT = {"artifactId": "a", "parts": [{"raw": "eA"}], "metadata": {"a": 1}}
_ANSWERS = [
    {"result": {"task": {"id": "t", "status": _STATUS, "artifacts": [_ARTIFACT]}}},
    {"result": {"artifactUpdate": {"taskId": "t", "artifact": _ARTIFACT, "append": True}}},
    {"supportedInterfaces": [{"url": "http://[::1]:1/a"}], "skills": [{"id": "a", "name": "b"}]},
]
_SETTINGS = [
    b'// a\n{"hooks": {"Stop": [{"hooks": []},], /* b */},\n "servers": {"x": 1} // c\n}',
    b'a = 1 # b\n\n[servers.x]\nc = "d"\n\n# e\n[f]\ng = [1]\n',
    b"servers = { x = { y = 1 } }\n",
    b'servers.gossip.command = "old"\nservers.x.y = 1\n',
    b'[servers.gossip.env]\nk = """\n[servers.gossip]\n"""\n[[g]]\n[servers.gossip]\nargs = []\n',
    b'{\n"hooks": {\n"Stop": [\n{"hooks": [1]} // a\n,\n/* b\n*/\n]\n},\n"servers": {}\n}\n',
]
_SUBTASKS = [{"id": "a", "brief": "b"}, {"id": "c", "brief": "d", "after": ["a"], "attempts": 2}]

# For each: how to damage an input without breaking its syntax, and the inputs to start from.
TARGETS = {
    quic_packets: (scrambled, [datagram for _, _, datagram in Pair().connect().capture]),
    quic_handshake: (scrambled, [bytes([choice]) + _EARLY for choice in range(24)]),
    quic_frames: (_as_frames, [*_PAYLOADS, _NEXT.join(_PAYLOADS[:7] + _PAYLOADS[8:])]),
    tls: (scrambled, [bytes([which, 0, 9 * which, 1, 1]) for which in range(10)]),
    batches: (_as_cbor, [codec.encode(_HEADER)]),
    documents: (_as_cbor, [cbor2.dumps(_WRITES), cbor2.dumps([*_WRITES, _SWEEP])]),
    pasted_words: (_as_cbor, _words()),
    dht: (_as_bencode, _krpc()),
    relay_messages: (_as_cbor, list(map(tags.encode, _RELAYED))),
    control_requests: (
        _as_json,
        [b'{"op": "status", "args": {}, "caller": {"name": "a"}, "version": "0.1.0"}'],
    ),
    json_rpc: (_as_json, [json.dumps(_CALL).encode()]),
    agent_answers: (_as_json, [json.dumps(answer).encode() for answer in _ANSWERS]),
    settings: (_as_lines, _SETTINGS),
    plans: (_as_json, [json.dumps({"goal": "g", "subtasks": _SUBTASKS}).encode()]),
}
