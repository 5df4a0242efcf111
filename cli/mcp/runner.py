"""Running tools: each call is a command in a thread, on a supervisor connection that is reused."""

from contextlib import suppress

import trio

from gossip.cli.client import Client
from gossip.cli.command import Usage
from gossip.cli.context import FAILED, Context
from gossip.cli.mcp.arguments import Invocation
from gossip.cli.mcp.context import ToolContext
from gossip.cli.mcp.tools import MAX_WAIT, Json, Tool
from gossip.protocol.errors import Refusal

_TIME_LIMIT = MAX_WAIT + 10
_OUTPUT_CAP = 60_000  # characters; harnesses refuse or cut much more
_IDLE_CONNECTIONS = 4


class _Abandoned(Exception):
    """Not a `Refusal`, so that no command mistakes it for a restart and tries again."""


class _Connection(Client):
    abandoned = False

    def abandon(self) -> None:
        """From another thread. The supervisor ends the wait, and any loan of mail."""
        self.abandoned = True
        self.interrupt()

    def _send(self, body: bytes) -> bool:
        self._check()
        return super()._send(body)

    def _connect(self) -> None:
        self._check()
        super()._connect()

    def _check(self) -> None:
        if self.abandoned:
            self.close()
            raise _Abandoned


class Runner:
    def __init__(self, home: str, workspace: str) -> None:
        self._home, self._workspace = home, workspace
        self._idle: list[Client] = []
        self._unconfirmed: dict[object, ToolContext] = {}  # by request
        self._confirming = trio.Lock()

    async def run(self, request: object, tool: Tool, call: Invocation, caller: Json) -> str:
        """The command's output. Any mail in it stays lent until `settle`."""
        if self._confirming.locked():
            async with self._confirming:  # or this call could see as unread what the last showed
                pass
        client = self._idle.pop() if self._idle else _Connection(self._home, caller)
        assert isinstance(client, _Connection)
        client.caller, client.timeout = caller, _TIME_LIMIT
        workspace = None if tool.routine else self._workspace
        context = ToolContext(client, call.command, call.args.json, call.inline, workspace)
        try:
            with trio.fail_after(_TIME_LIMIT):
                output = await trio.to_thread.run_sync(_run, context, call, abandon_on_cancel=True)
            # A request cancelled as its thread ended gets no response, and so no `settle`.
            await trio.lowlevel.checkpoint_if_cancelled()
        except Refusal, Usage:
            client.close()
            raise
        except trio.TooSlowError:
            client.abandon()
            raise Refusal(
                f"no answer in {_TIME_LIMIT:.0f} s; before sending again, see what history holds"
            ) from None
        except BaseException:
            client.abandon()
            raise
        if context.loan:
            self._unconfirmed[request] = context
        else:
            self._release(client)
        return output

    @property
    def has_loans(self) -> bool:
        return bool(self._unconfirmed)

    async def settle(self, request: object, delivered: bool) -> None:
        """A request's response has been written. Only now is its mail read."""
        if context := self._unconfirmed.pop(request, None):
            # The client may hang up as soon as it has the response.
            with trio.CancelScope(shield=True), suppress(Refusal):
                if delivered:
                    async with self._confirming:
                        await trio.to_thread.run_sync(Context.confirm, context)
            if context.loan:
                context.client.close()
            self._release(context.client)

    def _release(self, client: Client) -> None:
        if len(self._idle) < _IDLE_CONNECTIONS:
            self._idle.append(client)
        else:
            client.close()


def _run(context: ToolContext, call: Invocation) -> str:
    try:
        if (result := call.command.run(context, call.args)) is not None:
            context.emit(result)
    except OSError as error:
        raise Refusal(f"{error.filename or 'failed'}: {error.strerror or error}") from None
    output = "".join(context.output).removesuffix("\n")
    # The inbox has a cap of its own, and JSON is for programs.
    if len(output) > _OUTPUT_CAP and call.command.name != "inbox" and not context.as_json:
        context.loan = []  # what was cut has not been read
        context.client.close()
        left = len(output) - _OUTPUT_CAP
        output = f"{output[:_OUTPUT_CAP]}\n{left} more characters: save it with the `files` tool"
    if context.status == FAILED:
        raise Refusal(output)
    return output
