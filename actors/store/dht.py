"""The DHT nodes that last answered."""

from gossip.actors.store.database import Db

type Row = tuple[bytes, tuple[str, int]]


def remember(db: Db, network: str, nodes: list[Row]) -> None:
    db.execute("DELETE FROM dht_nodes")
    for id, address in nodes:
        db.execute("INSERT INTO dht_nodes VALUES (?, ?, ?, ?)", (network, id, *address))


def remembered(db: Db, network: str) -> list[Row]:
    rows = db.execute("SELECT id, host, port FROM dht_nodes WHERE network = ?", (network,))
    return [(id, (host, port)) for id, host, port in rows]
