"""A private mainline DHT of libtorrent nodes.

Usage: libtorrent_dht.py HOST. It prints their ports, then for each key in hex that it reads,
prints the peers that libtorrent's own lookup finds. It ends when stdin closes.
"""

import json
import sys
import time

import libtorrent

_OFF = (
    "enable_lsd enable_upnp enable_natpmp dht_restrict_routing_ips dht_restrict_search_ips"
    " dht_ignore_dark_internet dht_enforce_node_id dht_prefer_verified_node_ids"
)
PORTS = range(6881, 6886)


def _alerts(session, kind):
    while True:
        session.wait_for_alert(1000)
        yield from (alert for alert in session.pop_alerts() if isinstance(alert, kind))


def _known(session):
    session.post_dht_stats()
    stats = next(_alerts(session, libtorrent.dht_stats_alert))
    return sum(bucket["num_nodes"] for bucket in stats.routing_table)


def main(host):
    settings = dict.fromkeys(_OFF.split(), False) | {
        "dht_bootstrap_nodes": "",
        "dht_block_ratelimit": 100_000,
        "dht_upload_rate_limit": 10_000_000,
        "alert_mask": libtorrent.alert_category.dht_operation,
    }
    name = f"[{host}]" if ":" in host else host
    sessions = [
        libtorrent.session(settings | {"listen_interfaces": f"{name}:{port}"}) for port in PORTS
    ]
    for session in sessions:
        while _known(session) < len(PORTS) - 1:
            for port in PORTS:
                session.add_dht_node((host, port))
            time.sleep(0.05)
    print(json.dumps([f"{name}:{port}" for port in PORTS]), flush=True)
    for line in sys.stdin:
        sessions[0].dht_get_peers(libtorrent.sha1_hash(bytes.fromhex(line)))
        reply = next(_alerts(sessions[0], libtorrent.dht_get_peers_reply_alert))
        print(json.dumps(reply.peers()), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
