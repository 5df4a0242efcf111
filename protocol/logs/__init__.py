"""Signed logs: their format, their exchange between neighbours, receipts, blobs and depots."""
