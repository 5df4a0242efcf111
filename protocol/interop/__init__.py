"""Agent Cards, bridge tickets and A2A's JSON-RPC, for programs other than gossip."""
