"""Files and long texts in the supervisor's store."""

from typing import TypedDict


class StoredBlob(TypedDict):
    blob: str


class BlobProgress(TypedDict):
    here: bool
    received: int
    size: int
    problem: str | None  # why it is not here, if that is known
