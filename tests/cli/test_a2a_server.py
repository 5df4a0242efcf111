"""Slow and vanished clients and agents, on a mock clock."""

from contextlib import asynccontextmanager

import pytest
import trio
from trio.testing import lockstep_stream_pair, memory_stream_pair

from gossip.cli.a2a import proxy, server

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
