"""What a git run's brief says of its repository. These field names are keys on the wire."""

import hashlib

from attrs import frozen

from gossip.protocol.work.record import Branch

PATCH = "change.patch"  # the name of the file that carries a worker's edits


@frozen
class Source:
    commit: str
    run: str = ""
    subtask: str = ""
    folder: str = ""
    setup: str = ""
    project: str = ""  # the same for every run of one repository, and says nothing of it
    # The rest is only for a worker of the same home.
    repository: str = ""
    checkout: str = ""
    start: str = ""
    copy: tuple[str, ...] = ()

    @classmethod
    def of(cls, branch: Branch, run: str, subtask: str, local: bool) -> Source:
        project = hashlib.sha256(branch.repository.encode(errors="replace")).hexdigest()[:16]
        shared = branch.tip, run, subtask, branch.folder, branch.setup, project
        if not local:
            return cls(*shared)
        return cls(*shared, branch.repository, branch.checkout, branch.start, branch.copy)
