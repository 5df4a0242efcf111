import asyncio
import json
import os
import subprocess
import sys
from hashlib import sha256

import pytest
from a2a import types

from tests.support.a2a import (
    State,
    fetch,
    message,
    rpc,
    sdk_client,
    sdk_server,
    sending,
    tour,
    until,
)
from tests.support.network import PRESERVING
from tests.support.relays import certify, serve

CARD = "/.well-known/agent-card.json"


def test_an_unmodified_client_and_server_talk_across_a_bridge(agents):
    here, there = agents("here"), agents("there")

    async def main(agent, url):
        async with sdk_client(url, "the agent's own") as client:
            await tour(client, agent)
            assert agent.headers["authorization"] == "Bearer the agent's own"
            card = await client.get_extended_agent_card(types.GetExtendedAgentCardRequest())
            assert [one.url for one in card.supported_interfaces] == [f"{url}rpc"]
            streams = [client.send_message(sending(f"n{n}")) for n in range(12)]
            ends = await asyncio.gather(*(until(s, State.TASK_STATE_COMPLETED) for s in streams))
            echoes = [events[-2]["artifactUpdate"]["artifact"]["parts"] for events in ends]
            assert echoes == [[{"text": f"n{n}"}] for n in range(12)]

    with sdk_server() as agent:
        exposing = there.start("a2a", "expose", "--to", agent.url, "--json")
        local = here.start(
            "a2a", "connect", f"`{exposing.json()['ticket'].upper()}`", "--json"
        ).json()
        asyncio.run(main(agent, local["token_url"]))
        url, token = local["url"], local["token"]
        assert fetch(url + CARD).status == 401
        assert fetch(url + CARD, gossip_token=token, origin="null").status == 403
        assert fetch(url + "/rpc", " " * (13 << 20), gossip_token=token).status == 413
        assert (
            json.loads(fetch(url + "/rpc", "{", gossip_token=token).data)["error"]["code"] == -32700
        )
        assert "result" in rpc(url + "/rpc", token, "SendMessage", message=message("hi"))
        assert token not in repr(agent.headers)
        there.run("stop"), there.run("create")
        assert "result" in rpc(url + "/rpc", token, "SendMessage", message=message("again"))
    assert "nothing answers" in rpc(url + "/rpc", token, "GetTask", id="1")["error"]["message"]
    assert [gossip["name"] for gossip in there.call("status")["gossips"]] == ["gossip"]


@pytest.mark.system
def test_a_listed_ticket_with_a_password_needs_it(agents):
    there = agents("there")
    here = agents("here", beside=there)
    (here.cwd / "password").write_text("sesame\n")
    secret, directory = ("--password-file", "password"), agents.folder.name
    with sdk_server() as agent:
        flags = ("--name", "echo", f"--advertise={directory}", *secret)
        exposing = there.start("a2a", "expose", "--to", agent.url, *flags)
        ticket = exposing.line().strip()
        found = here.json("a2a", "discover", "--directory", directory, "--wait", 30)
        assert found == {"bridges": [{"name": "echo", "password": True, "ticket": ticket}]}
        assert "has a password" in here.refused("a2a", "connect", ticket)
        assert "wrong password" in here.refused("a2a", "connect", ticket, "--password", stdin="no")
        assert "damaged" in here.refused("a2a", "connect", ticket[:-1])
        url = here.start("a2a", "connect", ticket, "--no-token", *secret).line().strip()
        assert json.loads(fetch(url + CARD).data)["supportedInterfaces"][0]["url"] == f"{url}/rpc"
        exposing.end()
        assert "still running" in here.refused("a2a", "connect", ticket, *secret, "--wait", 0.1)


@pytest.mark.system
def test_a_bridge_reaches_an_https_origin_only_if_its_certificate_is_trusted(agents):
    there = agents("there")
    tls = certify(agents.folder, "127.0.0.1")

    def bridged(**env):
        exposing = there.start("a2a", "expose", "--to", agent.url, env=there.env | env)
        return there.start("a2a", "connect", exposing.line()).line().strip()

    async def main(url):
        async with sdk_client(url) as client:
            await tour(client, agent)

    with sdk_server(tls=tls) as agent:
        asyncio.run(main(bridged(SSL_CERT_FILE=str(tls[0]))))
        refused = fetch(bridged() + CARD)
    assert refused.status == 502 and b"SSL_CERT_FILE" in refused.data


@pytest.mark.system
@pytest.mark.parametrize("by", ["dht", "relay"])
def test_a_bridge_crosses_two_nats(network, agents, by):
    internet = network.bridge()
    near, far = (network.behind(PRESERVING, internet) for _ in range(2))
    here, there = agents("here", prefix=near.prefix), agents("there", prefix=far.prefix)
    if by == "dht":
        config = network.dht(internet).config
    else:
        host = network.host(internet)
        _, relay = serve(agents("relay", prefix=host.prefix), f"{host.ip}:7447")
        config = f'relays = ["{relay}"]'
        near.block_udp(), far.block_udp()
    here.configure(config), there.configure(config)
    (agents.folder / "bulk").write_bytes(bulk := os.urandom(8 << 20))
    files = "-um", "http.server", "-b", "127.0.0.1", "-d", agents.folder, 8000
    far.start(sys.executable, *files, stderr=subprocess.DEVNULL).line()
    ticket = there.start("a2a", "expose", "--to", "http://127.0.0.1:8000", f"--{by}").line()
    url = here.start("a2a", "connect", ticket, "--wait", 50).line().strip()
    script = (
        "import hashlib, sys, urllib.request as r; o = r.build_opener(r.ProxyHandler({}));"
        "print(hashlib.sha256(o.open(sys.argv[1]).read()).hexdigest())"
    )
    assert near.run(sys.executable, "-c", script, f"{url}/bulk").strip() == sha256(bulk).hexdigest()
