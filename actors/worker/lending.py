"""What of the owner's machine one turn is lent."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gossip.actors.client import caller
from gossip.actors.confinement import own_folder
from gossip.actors.confinement.policy import Policy
from gossip.actors.worker.driver import Job


def policy(job: Job, write: bool, variables: Mapping[str, str]) -> Policy:
    if job.workspace:
        return job.workspace.policy(variables)
    folder, top = job.folder, project(job)[0]
    return Policy(
        folder,
        read=(top, *attachments(job), *(own_folder.settings_in(folder) if write else ())),
        write=own_folder.writable(folder) * write,
        variables=variables,
        project=top,
    )


def project(job: Job) -> tuple[Path, ...]:
    """The folders from the top of the job's checkout down to its own. A home is no checkout."""
    top = job.workspace.root if job.workspace else Path(caller.folder_of(str(job.folder)))
    top = job.folder if job.sandbox.user.home.resolve().is_relative_to(top) else top
    between = [folder for folder in reversed(job.folder.parents) if folder.is_relative_to(top)]
    return *between, job.folder


def attachments(job: Job) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(file.parent for file in job.files))


@contextmanager
def guarded(job: Job, write: bool) -> Iterator[list[str]]:
    """The notes to add to the result. In a workspace, new settings are changes like any other."""
    if write and job.sandbox.is_on and not job.workspace:
        with own_folder.guarded(job.folder) as notes:
            yield notes
    else:
        yield []
