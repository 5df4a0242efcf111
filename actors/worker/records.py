"""What a worker's machine keeps of each task: its turns' transcripts, and the harness's session."""

import hashlib
import json
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen

from gossip.actors import files
from gossip.actors.worker.driver import Job
from gossip.protocol import codec
from gossip.protocol.errors import Malformed

FOLDER = "transcripts"  # in the home
_MAX_EVENT = 64 << 10
_MAX_TURN = 8 << 20
_MAX_ALL = 512 << 20
_MAX_AGE = 30 * 86400.0
_IN_USE = 3600.0  # a task that was written to since may still be running


def transcript_path(folder: Path, job: Job) -> Path:
    return folder / f"{job.task}-{job.turn}.jsonl"


class Transcript:
    """One JSON object to a line. A full disk loses the transcript, and never the turn."""

    def __init__(self, job: Job) -> None:
        self._path = transcript_path(job.kept, job) if job.kept else None

    def add(self, line: bytes) -> None:
        if len(line) > _MAX_EVENT:
            self.add_text("cut", line.decode(errors="replace"))
        else:
            self._append(line.rstrip())

    def add_text(self, kind: str, text: str) -> None:
        self._append(json.dumps({"type": f"gossip.{kind}", "text": text[:_MAX_EVENT]}).encode())

    def _append(self, line: bytes) -> None:
        if self._path is None:
            return
        with suppress(OSError), open(self._path, "ab") as file:
            if file.tell() > _MAX_TURN:
                self._path, line = None, b'{"type": "gossip.full", "text": "the rest is not kept"}'
            file.write(line + b"\n")


@frozen
class Session:
    harness: str
    id: str
    folder: str  # its conversation names paths in there, so it resumes nowhere else
    task: str
    turn: int  # the latest that its model has heard
    was_halted: bool = False  # by a limit or a budget


def load_session(folder: Path) -> Session | None:
    with suppress(OSError, ValueError, Malformed):
        return codec.parse(Session, json.loads((folder / "session.json").read_bytes()))
    return None


def save_session(folder: Path, session: Session) -> None:
    with suppress(OSError):  # the next turn then starts afresh
        files.replace(folder / "session.json", [json.dumps(codec.plain(session)).encode()])


def mark_halted(folder: Path) -> None:
    if session := load_session(folder):
        save_session(folder, evolve(session, was_halted=True))


def folder_for(home: Path, peer: str, subject: str) -> Path:
    """The peer is part of its name, so that nobody can ask for another's session."""
    name = hashlib.sha256(f"{peer} {subject}".encode(errors="replace")).hexdigest()[:24]
    (home / FOLDER).mkdir(mode=0o700, exist_ok=True)
    (folder := home / FOLDER / name).mkdir(exist_ok=True)
    os.utime(folder)
    return folder


def sweep(home: Path) -> None:
    """Forget the oldest tasks, until the rest are within the bounds."""
    tasks = []
    for folder in (home / FOLDER).glob("*/"):
        with suppress(OSError):  # another worker is sweeping too
            stats = [path.lstat() for path in (folder, *folder.rglob("*"))]
            tasks.append((max(s.st_mtime for s in stats), sum(s.st_size for s in stats), folder))
    kept = 0
    for written, size, folder in sorted(tasks, reverse=True):
        kept, age = kept + size, time.time() - written
        if age > _MAX_AGE or (kept > _MAX_ALL and age > _IN_USE):
            shutil.rmtree(folder, ignore_errors=True)
