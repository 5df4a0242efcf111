"""Which folder the tools work in.

Some harnesses start a user-level server in the home folder, whatever project is open. There `join`
would enter the wrong gossip, and `files` could send anything of the user's.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote, urlsplit
lazy from typing import Any

import trio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

from gossip.actors.client.caller import folder_of
from gossip.cli.mcp.context import is_within

_CURSORS = "WORKSPACE_FOLDER_PATHS"
_PATIENCE = 3.0
_ROOTS = "roots"


class _Roots(types.Result):
    """Looser than the specification's, since Cursor sends paths in place of URIs."""

    roots: list[dict[str, object]]


class Workspace:
    """`folder` is empty while there is none. The process stays in it: sessions go by folder."""

    def __init__(self, given: str) -> None:
        self._offered = (
            [given] if given else [*os.environ.get(_CURSORS, "").split(","), os.getcwd()]
        )
        self._choose(())
        is_project = self.folder and os.path.lexists(f"{(top := folder_of(self.folder))}/.git")
        self._is_settled = bool(given or (is_project and _is_fit(top)))
        self._has_asked = False

    async def update(
        self, request: ServerRequestContext[Any], params: types.CallToolRequestParams, anew: bool
    ) -> types.InputRequiredResult | None:
        """Take the client's roots. Since 2026 they are asked for in a result, returned here."""
        able = request.session.client_capabilities
        if self._is_settled or not able or able.roots is None:
            return None
        if answer := (params.input_responses or {}).get(_ROOTS):
            self._choose(_paths(answer.model_dump(mode="json").get("roots") or ()))
        elif anew or not self._has_asked:
            self._has_asked = True
            if not request.session.can_send_request:
                return types.InputRequiredResult(input_requests={_ROOTS: types.ListRootsRequest()})
            with trio.move_on_after(_PATIENCE), suppress(MCPError, ValueError):
                listed = await request.session.send_request(types.ListRootsRequest(), _Roots)
                self._choose(_paths(listed.roots))
        return None

    def _choose(self, roots: Iterable[str]) -> None:
        """What was offered at the start, unless the client's roots are elsewhere."""
        fit = list(filter(_is_fit, roots))
        offered = filter(_is_fit, self._offered)
        agreed = [each for each in offered if not fit or any(is_within(each, root) for root in fit)]
        self.folder = next(map(os.path.realpath, [*agreed, *fit]), "")
        if self.folder:
            os.chdir(self.folder)


def _paths(roots: Iterable[dict[str, object]]) -> list[str]:
    uris = (str(root.get("uri")) for root in roots)
    return [unquote(urlsplit(uri).path) if uri.startswith("file:") else uri for uri in uris]


def _is_fit(folder: str) -> bool:
    """Neither the home folder, nor one that holds it."""
    is_folder = os.path.isabs(folder) and os.path.isdir(folder)
    return is_folder and not is_within(os.path.realpath(os.path.expanduser("~")), folder)
