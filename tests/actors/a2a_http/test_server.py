"""Slow and vanished clients and agents, on a mock clock."""

import io
import resource
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
import trio
from trio.testing import lockstep_stream_pair, memory_stream_pair

from gossip.actors.a2a_http import http, proxy, server
from gossip.actors.worker.drivers import a2a
from gossip.protocol.errors import Refusal

HEAD = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n"


async def converse(nursery, handler):
    """Returns the client's end, and an event for the end of the server's."""
    client, ours = lockstep_stream_pair()
    ended = trio.Event()

    async def serve():
        async with ours:
            await server.converse(ours, handler)
        ended.set()

    nursery.start_soon(serve)
    return client, ended


async def echo(exchange):
    await exchange.reply(200, [], await exchange.body())


@pytest.mark.parametrize(
    ("sent", "status", "seconds"),
    [(HEAD[:20], b"408", 10), (HEAD + b"{", b"408", 30), (b"\x16\x03\x01\r\n\r\n", b"400", 0)],
)
async def test_a_request_that_stalls_or_is_no_http_is_answered_in_time(
    autojump_clock, nursery, sent, status, seconds
):
    slow, ended = await converse(nursery, echo)
    await slow.send_all(sent)
    other, _ = await converse(nursery, echo)
    for _ in range(2):
        await other.send_all(HEAD + b"{}")
        assert (await other.receive_some()).endswith(b"{}") and trio.current_time() == 0
    assert (await slow.receive_some()).split()[1] == status
    assert trio.current_time() == seconds
    await ended.wait()


@pytest.mark.parametrize(("vanishes", "seconds"), [(True, 2), (False, 32)])
async def test_work_ends_for_a_client_that_has_gone_or_stopped_reading(
    autojump_clock, nursery, vanishes, seconds
):
    async def endless(exchange):
        await exchange.body()
        await exchange.begin(200, [])
        if not vanishes:
            await exchange.write(b"event")
        await trio.sleep_forever()

    client, ended = await converse(nursery, endless)
    await client.send_all(HEAD + b"{}")
    await client.receive_some()
    if vanishes:
        await client.aclose()
    await ended.wait()
    assert trio.current_time() <= seconds + 2


SSE = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    ("said", "wanted", "seconds"),
    [(None, b" 504 ", 30), (b"", b" 502 ", 0), (SSE + b"9\r\ndata: 1\n\n\r\n", b"data: 1", 0)],
)
async def test_an_agent_that_hangs_or_dies_behind_a_bridge_gives_an_error(
    autojump_clock, nursery, said, wanted, seconds
):
    @asynccontextmanager
    async def dial():
        ours, agent = memory_stream_pair()
        if said is not None:
            await agent.send_all(said)
            await agent.send_eof()
        yield ours

    client, _ = await converse(nursery, lambda e: proxy.forward(e, dial, "agent", "/", "http://b"))
    body, answer = b'{"id": 5, "method": "GetTask"}', b""
    await client.send_all(HEAD.replace(b"2", b"%d" % len(body)) + body)
    while b'"id": 5, "error": {"code": -32603' not in answer:
        answer += await client.receive_some()
    assert wanted in answer and trio.current_time() == seconds


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 99])
async def test_events_are_read_however_their_lines_end_and_are_cut(newline, size):
    body = b"\xef\xbb\xbfdata:[1,\ndata: 2]\n\n: hi\n\ndata:\n\nid: 1\ndata: 3\n\ndata: cut\n"
    body = io.BytesIO(body.replace(b"\n", newline))

    async def chunk():
        return body.read(size)

    events = http.Events(SimpleNamespace(chunk=chunk))
    assert [await events.next() for _ in range(3)] == [b"[1,\n2]", b"3", None]


def test_a_server_makes_room_for_its_clients_under_the_file_limit_of_macos():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)

    async def main():
        raise Refusal(resource.getrlimit(resource.RLIMIT_NOFILE)[0])

    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        with pytest.raises(Refusal) as refusal:
            server.run(main)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert refusal.value.args[0] > 2 * server.MAX_CLIENTS


async def test_an_agent_of_another_major_version_is_not_taken_as_a_worker(nursery):
    async def give_card(exchange):
        interface = b'{"url": "http://a/", "protocolBinding": "JSONRPC", "protocolVersion": "2.0"}'
        await exchange.reply(200, [], b'{"supportedInterfaces": [%s]}' % interface)

    listener = await server.listen(0)
    nursery.start_soon(server.serve, listener, give_card)
    with pytest.raises(Refusal, match="no JSONRPC interface"):
        await a2a.start(server.address_of(listener), "", None)
