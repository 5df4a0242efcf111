import base64
from functools import partial

import pytest
import trio

from gossip.actors.confinement.hosts import Endpoint
from gossip.actors.confinement.proxy import Proxy
from gossip.actors.confinement.widening import Widening
from gossip.protocol.errors import Refusal


async def recorder(nursery, heard):
    """The port of a server that notes what it hears, and says OK to each head."""

    async def record(stream):
        async for chunk in stream:
            heard.append(chunk.decode())
            await stream.send_all(b"HTTP/1.1 200 OK\r\n\r\n")

    [listener] = await nursery.start(partial(trio.serve_tcp, record, 0, host="127.0.0.1"))
    return listener.socket.getsockname()[1]


async def ask(nursery, proxy, *requests):
    """The answer to the last of the requests, which go over one connection."""
    [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    nursery.start_soon(proxy.serve, listener)
    async with await trio.open_tcp_stream(*listener.socket.getsockname()) as stream:
        for request in requests:
            await stream.send_all(request.encode())
            answer = await stream.receive_some()
        return answer.decode()


def head(method, target, *headers):
    return "\r\n".join([f"{method} {target} HTTP/1.1", "Host: ignored", *headers, "", ""])


def proxy_to(*hosts, password="", **environment):
    return Proxy([Endpoint.parse(host) for host in hosts], environment, password)


async def test_only_listed_hosts_and_ports_are_reached(nursery):
    heard = []
    port, other = await recorder(nursery, heard), await recorder(nursery, heard)
    proxy = proxy_to(f"127.0.0.1:{port}")
    assert "200 OK" in await ask(nursery, proxy, head("CONNECT", f"127.0.0.1:{port}"), "inside")
    assert f"--net 127.0.0.1:{other}" in await ask(
        nursery, proxy, head("CONNECT", f"127.0.0.1:{other}")
    )
    assert "403" in await ask(nursery, proxy, head("GET", f"http://a@127.0.0.1:{other}/"))
    assert "403" in await ask(nursery, proxy_to("*:*"), head("CONNECT", f"127.0.0.1:{port}"))
    assert heard == ["inside"] and proxy.refused == [Endpoint("127.0.0.1", other)]


async def test_the_users_proxy_carries_what_is_allowed_and_no_more(nursery):
    heard = []
    url = f"http://me:p%40ss@127.0.0.1:{await recorder(nursery, heard)}"
    proxy = proxy_to("model.invalid", HTTPS_PROXY=url, http_proxy=url)
    assert "200 OK" in await ask(nursery, proxy, head("CONNECT", "model.invalid:443"), "inside")
    assert heard[0].startswith("CONNECT model.invalid:443") and heard[1] == "inside"
    assert base64.b64encode(b"me:p@ss").decode() in heard[0]
    smuggled = head("GET", "http://model.invalid/a?b") + head("GET", "http://other.invalid/")
    assert "200 OK" in await ask(nursery, proxy, smuggled)
    assert heard[2].startswith("GET http://model.invalid:80/a?b") and "other" not in str(heard)
    assert "403" in await ask(nursery, proxy, head("CONNECT", "model.invalid:22"))


async def test_on_a_shared_loopback_the_proxy_needs_its_password(nursery):
    target = f"127.0.0.1:{await recorder(nursery, [])}"
    proxy, login = proxy_to(target, password="pw"), base64.b64encode(b"gossip:pw").decode()
    assert "407" in await ask(nursery, proxy, head("CONNECT", target))
    known = head("CONNECT", target, f"Proxy-Authorization: Basic {login}")
    assert "200" in await ask(nursery, proxy, known)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('net = "example.com"', "expected a list"),
        ('net = ["localhost"]', "name the port too"),
        ('net = ["a b"]', "is no host"),
        ('env = ["KEY=value"]', "name alone"),
        ('read = ["data"]', "start 'data' with /"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, line, cause):
    (tmp_path / "config.toml").write_text(line)
    with pytest.raises(Refusal, match=cause):
        Widening().with_config(tmp_path)
