"""Running tools: each call is a command in a thread, on a supervisor connection that is reused."""

from contextlib import suppress

import trio

from gossip.actors.client.blocking import Client
from gossip.actors.client.dialer import Interrupted
from gossip.cli.context import FAILED, Context
from gossip.cli.mcp.arguments import Invocation
from gossip.cli.mcp.context import ToolContext, ToolPermissions
from gossip.cli.mcp.tools import MAX_WAIT, Tool
from gossip.cli.output import cap
from gossip.protocol.control.caller import Caller
from gossip.protocol.errors import Refusal, Usage

_TIME_LIMIT = MAX_WAIT + 10
_IDLE_CONNECTIONS = 4


class Runner:
    def __init__(self, home: str) -> None:
        self._home = home
        self._idle: list[Client] = []
        self._unconfirmed: dict[object, ToolContext] = {}  # by request
        self._confirming = trio.Lock()

    async def run(
        self, request: object, tool: Tool, call: Invocation, caller: Caller, workspace: str
    ) -> str:
        """The command's output. Any mail in it stays lent until `settle`."""
        if self._confirming.locked():
            async with self._confirming:  # or this call could see as unread what the last showed
                pass
        client = self._idle.pop() if self._idle else Client(self._home)
        client.caller, client.timeout = caller, _TIME_LIMIT
        permissions = ToolPermissions(self._home, None if tool.routine else workspace, call.inline)
        render = None if call.args.json else call.command.render
        context = ToolContext(client, call.command.name, render, permissions)
        try:
            with trio.fail_after(_TIME_LIMIT):
                output = await trio.to_thread.run_sync(_run, context, call, abandon_on_cancel=True)
            # A request cancelled as its thread ended gets no response, and so no `settle`.
            await trio.lowlevel.checkpoint_if_cancelled()
        except Refusal, Usage:
            client.close()
            raise
        except trio.TooSlowError:
            client.dialer.interrupt()
            raise Refusal(
                f"no answer in {_TIME_LIMIT:.0f} s; before sending again, see what history holds"
            ) from None
        except BaseException:
            client.dialer.interrupt()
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
            context.conclude(result)
    except Interrupted:
        context.client.close()
        raise
    except OSError as error:
        raise Refusal(f"{error.filename or 'failed'}: {error.strerror or error}") from None
    whole = "".join(context.output).removesuffix("\n")
    if (output := cap.cut(whole, context.room)) != whole:
        context.loan = []  # what was cut has not been read
        context.client.close()
    if context.status == FAILED:
        raise Refusal(output)
    return output
