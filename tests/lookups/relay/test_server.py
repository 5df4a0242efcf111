"""The relay as any client sees it, well behaved or not."""

import os
from contextlib import asynccontextmanager
from functools import partial

import pytest
import trio
from trio_websocket import ConnectionClosed, wrap_client_stream

from gossip.lookups.relay.connect import open_wire
from gossip.lookups.relay.connection import probe
from gossip.protocol.logs.depot import (
    MAX_LIFE,
    DepotDelete,
    DepotFetch,
    DepotNotice,
    DepotPut,
    Envelope,
    lock_of,
)
from gossip.protocol.mesh.relay import (
    Channel,
    Join,
    Packets,
    Ping,
    Present,
    Refused,
    Welcome,
    decode,
)
from gossip.protocol.tags import encode
from tests.support.relays import relays_fixture  # noqa: F401

BOX, TOKEN = b"b" * 16, b"t" * 16


def seed(text):
    return text.encode().ljust(32)


@asynccontextmanager
async def guest(relay, name, room="room", shelf="shelf"):
    async with open_wire(relay.url) as wire:
        wire.send(Join(*(wire.channel.prove(seed(text)) for text in (room, shelf, name))))
        assert isinstance(await wire.receive(), Welcome)
        yield wire


@asynccontextmanager
async def bare_socket(relay, headers=None):
    stream = await trio.open_tcp_stream("127.0.0.1", relay.port)
    async with stream, trio.open_nursery() as nursery:
        yield await wrap_client_stream(nursery, stream, "relay", "/", extra_headers=headers)
        nursery.cancel_scope.cancel()


async def ask(wire, request):
    wire.send(request)
    return await wire.receive()


def put(body, slot=None, life=60):
    return DepotPut(BOX, Envelope(slot or os.urandom(16), lock_of(TOKEN), life, body))


async def bodies(wire):
    return [kept.body for kept in (await ask(wire, DepotFetch(BOX))).kept]


async def http(relay, request):
    async with await trio.open_tcp_stream("127.0.0.1", relay.port) as stream:
        await stream.send_all(request)
        return b"".join([data async for data in stream])


async def test_health_is_answered_and_rubbish_harms_nothing(relays, caplog):
    relay = await relays()
    assert await http(relay, b"\x16\x03\x01 not http\r\n\r\n") == b""
    assert await http(relay, b"GET / HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\n\r\n") is not None
    assert (await http(relay, b"GET /x HTTP/1.1\r\nHost: x\r\n\r\n")).startswith(b"HTTP/1.1 404")
    answer = await http(relay, b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n")
    assert answer.startswith(b"HTTP/1.1 200 OK") and answer.endswith(b"\r\n\r\nok\n")
    assert not caplog.records


async def test_packets_stay_in_their_room_and_name_their_true_sender(relays):
    relay = await relays()
    async with guest(relay, "a") as a, guest(relay, "b") as b, guest(relay, "c", "other") as c:
        a.send(Present(b"", b"a's beacon"))
        at_a = (await b.receive()).peer
        b.send(Present(at_a, b"b's beacon"))
        at_b = (await a.receive()).peer
        assert at_a != at_b
        c.send(Packets(at_a, [b"from outside"]))
        assert await ask(c, Ping()) == Ping()
        b.send(Packets(at_a, [b"from inside"]))
        assert await a.receive() == Packets(at_b, [b"from inside"])


async def test_an_envelope_is_replaced_only_by_its_sender_and_deleted_only_by_its_token(relays):
    relay, slot = await relays(), b"s" * 16
    async with guest(relay, "a") as a, guest(relay, "b") as b, guest(relay, "reader") as reader:
        for wire, body in ((a, b"first"), (a, b"second"), (b, b"not a's")):
            await ask(wire, put(body, slot))
        await ask(b, DepotDelete(BOX, [b"a guess", lock_of(TOKEN)]))
        async with guest(relay, "invited", shelf="no content key") as outsider:
            assert await bodies(outsider) == []
            await ask(outsider, DepotDelete(BOX, [TOKEN]))
        assert await bodies(reader) == [b"second", b"not a's"]
        await ask(reader, DepotDelete(BOX, [TOKEN]))
        assert await bodies(reader) == []
        await ask(a, put(b"third"))
        assert await reader.receive() == DepotNotice(BOX)


async def test_nothing_is_kept_past_seven_days(relays):
    relay = await relays()
    async with guest(relay, "a") as a, guest(relay, "b") as b:
        await ask(a, put(b"brief"))
        await ask(a, put(b"for ever", life=100 * MAX_LIFE))
        relay.skew = 100 * MAX_LIFE  # a wrong clock, which is then set right
        assert await bodies(b) == [b"brief", b"for ever"]
        relay.skew = 0
        relay.age(MAX_LIFE - 100)
        assert await bodies(b) == [b"for ever"]
        relay.age(101)
        assert await bodies(b) == []


async def test_fresh_keys_do_not_get_round_the_quota_and_deleting_frees_it(relays):
    relay, refusals = await relays(disk=1 << 20), []
    for name in "abcde":
        async with guest(relay, name, name, name) as wire:
            refusals.append((await ask(wire, put(bytes(30_000)))).refusal)
    assert refusals == [""] * 4 + ["the depot is full: this address's share is 0.125 MiB"]
    async with guest(relay, "a", "a", "a") as wire:
        assert "sender's share" in (await ask(wire, put(bytes(5000)))).refusal
        await ask(wire, DepotDelete(BOX, [TOKEN]))
        assert not (await ask(wire, put(bytes(30_000)))).refusal


async def test_one_address_has_a_share_of_the_connections(relays):
    relay = await relays(connections=16)
    async with guest(relay, "a"), guest(relay, "b"):
        assert await probe(relay.url, 30) == "the relay takes 2 connections from one address"


async def test_a_relay_behind_a_proxy_needs_the_forwarded_address(relays):
    relay = await relays(behind_proxy=True)
    assert await probe(relay.url, 30) == "the proxy must send X-Forwarded-For"
    headers = [(b"X-Forwarded-For", b"192.0.2.1, 198.51.100.7")]
    async with bare_socket(relay, headers) as socket:
        channel = await greet(socket)
        await socket.send_message(seal(channel, Join(*[channel.prove(seed("a"))] * 3)))
        assert (await hear(socket, channel)).host == "198.51.100.7"


def seal(channel, message):
    return channel.seal([encode(message)])


async def hear(socket, channel):
    [encoded] = channel.open(await socket.get_message())
    return decode(encoded)


async def greet(socket):
    channel = Channel(os.urandom)
    await socket.send_message(channel.greeting)
    channel.handle_greeting(await socket.get_message())
    return channel


async def test_neither_a_request_nor_a_proof_can_be_replayed(relays):
    relay = await relays()
    async with bare_socket(relay) as socket:
        channel = await greet(socket)
        join = Join(*[channel.prove(seed("a"))] * 3)
        frames = [seal(channel, join), seal(channel, put(b"once"))]
        answers = []
        for frame in [*frames, frames[1]]:
            await socket.send_message(frame)
            answers.append(await hear(socket, channel))
        assert not answers[1].refusal and isinstance(answers[2], Refused)

    async with bare_socket(relay) as socket:  # the recording, played again
        await socket.send_message(channel.greeting)
        await socket.send_message(frames[0])
        await socket.get_message()
        with pytest.raises(ConnectionClosed):
            await socket.get_message()

    async with open_wire(relay.url) as wire:  # a relay passes on the proofs that it was shown
        assert await ask(wire, join) == Refused("the signature does not match")


@pytest.mark.parametrize(
    ("reply", "trouble"),
    [
        (b"", "it closed the connection"),
        (b"SSH-2.0-OpenSSH\r\n\r\n", "it closed the connection"),
        (
            b"HTTP/1.1 502 Bad\r\nContent-Length: 2\r\n\r\nno",
            "it answered HTTP 502, not as a relay",
        ),
    ],
)
async def test_what_is_not_a_relay_is_explained(nursery, reply, trouble):
    async def answer(stream):
        await stream.receive_some()
        await stream.send_all(reply)

    [listener] = await nursery.start(partial(trio.serve_tcp, answer, 0, host="127.0.0.1"))
    assert await probe(f"ws://127.0.0.1:{listener.socket.getsockname()[1]}", 30) == trouble
