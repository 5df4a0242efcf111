"""Lookups: actors that turn a gossip's secret into addresses. Each announces `Found`."""
