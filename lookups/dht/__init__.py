"""Finding members anywhere, through the BitTorrent DHT."""
