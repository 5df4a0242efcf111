"""opencode 2 runs sessions, and so their hooks, in a server. Its clients are other processes.

The shared server outlives them all, so a session counts as live only while its client does.
Woken later, it would take a turn with nobody watching.
"""

from collections.abc import Collection
from contextlib import suppress

lazy import psutil

from gossip.actors.sessions import processes
from gossip.actors.store.sessions import Host

_SHARED, _PRIVATE = "--service", "--stdio"  # the flags of `opencode serve`


def client_of(server: Host, folder: str, taken: Collection[Host]) -> Host:
    """The shared server does not say, so it is the newest in the folder that has no session."""
    flags = processes.arguments(server)
    with suppress(psutil.Error):
        if _PRIVATE in flags:
            return processes.host_of(psutil.Process(psutil.Process(server.pid).ppid()))
    if _SHARED not in flags:
        return server
    found = [
        host
        for _, host in processes.named("opencode", folder)
        if not {"serve", "--standalone"} & set(processes.arguments(host))
    ]
    if free := [host for host in found if not any(map(host.is_, taken))]:
        return max(free, key=lambda host: host.born)
    return found[0] if len(found) == 1 else server


def is_unwatched(host: Host) -> bool:
    return is_shared(host) or processes.arguments(host)[1:2] == ["run"]


def is_shared(host: Host) -> bool:
    return _SHARED in processes.arguments(host)
