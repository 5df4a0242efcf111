"""A node of the BitTorrent mainline DHT: BEP 5, with BEP 32 (IPv6) and BEP 42 (node ids)."""
