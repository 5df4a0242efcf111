"""Files and long texts in the supervisor's store."""

from typing import TypedDict


class StoredBlob(TypedDict):
    blob: str


class BlobProgress(TypedDict):
    here: bool
    received: int
    size: int
